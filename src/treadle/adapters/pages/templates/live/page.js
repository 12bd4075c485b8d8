// Changes a page in place, and keeps it steady under the hand. The server renders everything.

const OURS = ["open", "aria-busy", "aria-disabled"]; // The server has only the first word on these.
const PRESS_MS = 700; // After a press, longer than a double tap takes.
const MOVED_MS = 400; // After a button has moved, longer than a finger that was on its way needs.
const NEAR = "1500px"; // From the screen, within which a part is fetched.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
export const parsed = (html) => new DOMParser().parseFromString(html, "text/html");
export const make = (tag, properties, ...children) => {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
};

// What the browser keeps, through reloads and restarts of the server

export const recall = (key, store = localStorage) => JSON.parse(store.getItem(key));
export function remember(key, value, store = localStorage) {
  if (Object.keys(value).length) store.setItem(key, JSON.stringify(value));
  else store.removeItem(key);
}

// The secret path that every address starts with

export let root = $("main").dataset.root;

// A server that is started again has another, which a sign-in in any tab leaves in local storage.
export function adoptLatestRoot() {
  const latest = localStorage.getItem("root") ?? root;
  if (latest === root) return;
  for (const name of ["href", "action", "data-load"]) {
    for (const node of $$(`[${name}^="${root}/"]`)) {
      node.setAttribute(name, node.getAttribute(name).replace(root, latest));
    }
  }
  history.replaceState(null, "", location.href.replace(root, latest));
  root = latest;
}

// Merging

export const isEdited = (field) =>
  field.value !== field.defaultValue && !["hidden", "range", "checkbox"].includes(field.type);
const holdsDraft = (node) => node.querySelectorAll && $$("textarea, input", node).some(isEdited);
const isLike = (old, fresh) => old.nodeName === fresh.nodeName && old.id === fresh.id;

// Nodes are changed, never replaced, so focus, selection, scrolling and typed text all stay.
function merge(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep") || old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OURS.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (!old.hasAttribute("data-load")) mergeChildren(old, fresh);
}

function mergeChildren(old, fresh) {
  const staying = new Set([...fresh.children].map((child) => child.id).filter(Boolean));
  const passed = [];
  let spare = [...old.childNodes];
  let last = null;
  // Only a node with an id is worth passing over others for.
  const blocks = (node, child) =>
    !child.id && (staying.has(node.id) || child.nodeType !== Node.ELEMENT_NODE);
  for (const child of [...fresh.childNodes]) {
    const found = spare.findIndex((node) => isLike(node, child) || blocks(node, child));
    if (found < 0 || !isLike(spare[found], child)) {
      last = insert(old, last, child);
      continue;
    }
    passed.push(...spare.slice(0, found));
    [last, ...spare] = spare.slice(found);
    merge(last, child);
  }
  for (const node of [...passed, ...spare]) {
    if (holdsDraft(node)) node.classList.add("outdated");
    else if (node.matches?.(".item:hover")) leaveGhost(node);
    else node.remove();
  }
}

function insert(parent, after, node) {
  return parent.insertBefore(node, after ? after.nextSibling : parent.firstChild);
}

export function localise(root) {
  for (const time of $$("time[datetime]", root)) {
    const date = new Date(time.dateTime);
    const today = date.toDateString() === new Date().toDateString();
    if (!isNaN(date)) time.textContent = today ? date.toLocaleTimeString() : date.toLocaleString();
  }
}

// A card keeps its place for as long as it is pointed at, so that the next does not slide there.
function leaveGhost(card) {
  card.classList.add("ghost");
  for (const button of $$("button", card)) button.disabled = true;
  card.onmouseleave = () => whenStill(card, () => card.remove());
}

// Steadiness

let pointer = null;
let stillAt = 0;
let waking;
const waiting = new Map();

// Make a change once no press is under way. A later one with the same key takes its place.
function whenStill(key, change) {
  waiting.set(key, change);
  makeChanges();
}

function makeChanges() {
  clearTimeout(waking);
  const left = stillAt - performance.now();
  if (left > 0) return void (waking = setTimeout(makeChanges, left));
  const changes = [...waiting.values()];
  waiting.clear();
  for (const change of changes) steadily(change);
}

// The page scrolls so that what is pointed at stays. A button that still moves rests for a moment.
export function steadily(change) {
  const place = (node) => node.getBoundingClientRect();
  const anchor = pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest("main *");
  const top = anchor && place(anchor).top;
  const before = new Map($$("main button").map((button) => [button, place(button)]));
  change();
  const isOnIt = anchor?.isConnected && anchor.matches("button, a, summary, label, label *, .lines *");
  if (isOnIt) scrollBy(0, place(anchor).top - top);
  for (const button of $$("main form button")) {
    const [old, now] = [before.get(button), place(button)];
    const hasMoved = !old || Math.hypot(old.x - now.x, old.y - now.y) > 4;
    if (hasMoved && now.bottom > 0 && now.top < innerHeight) rest(button, MOVED_MS);
  }
}

const resting = new WeakMap();
export function rest(button, ms = PRESS_MS) {
  clearTimeout(resting.get(button));
  button.setAttribute("aria-disabled", "true");
  resting.set(button, setTimeout(() => button.removeAttribute("aria-disabled"), ms));
}

addEventListener("pointermove", (event) => (pointer = event.pointerType === "mouse" ? event : null));
document.documentElement.addEventListener("pointerleave", () => (pointer = null));
addEventListener("pointerdown", ({ target }) => {
  if (target.closest("button, a, summary")) stillAt = performance.now() + PRESS_MS;
});
addEventListener(
  "click",
  (event) => {
    // A key goes to the button that has the focus, wherever that is.
    if (!event.detail || !event.target.closest("[aria-disabled]")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);

export function show(html) {
  const page = parsed(html);
  for (const fallback of $$("noscript", page)) fallback.remove(); // A DOMParser runs no script.
  localise(page);
  return new Promise((shown) =>
    whenStill("page", () => {
      document.title = page.title;
      merge($("main"), $("main", page));
      announce($("main"));
      shown();
    }),
  );
}

// What is dear to make is fetched when it is open and near, and again when its address changes.

const loaded = new WeakMap();
const nearness = new IntersectionObserver(
  (entries) => entries.forEach((one) => one.isIntersecting && load(one.target)),
  { rootMargin: NEAR },
);

function announce(within) {
  watchParts(within);
  within.dispatchEvent(new Event("shown", { bubbles: true }));
}

export function watchParts(within) {
  for (const place of $$("details[open] > [data-load]", within)) {
    nearness.unobserve(place);
    nearness.observe(place);
  }
}

async function load(place) {
  adoptLatestRoot();
  const address = place.dataset.load;
  if (!place.parentNode.open || loaded.get(place) === address.replace(root, "")) return;
  loaded.set(place, address.replace(root, ""));
  const reply = await fetch(address).catch(() => null);
  const part = reply && $("main", parsed(await reply.text()));
  if (place.dataset.load !== address) return;
  if (!reply?.ok) loaded.delete(place);
  whenStill(place, () => {
    place.style.removeProperty("min-height");
    if (reply?.ok) mergeChildren(place, $("#part", part));
    else place.textContent = `${part?.textContent.trim() ?? "This could not be fetched."} To try again, fold and open it.`;
    announce(place);
  });
}

document.addEventListener("toggle", ({ target }) => target.open && watchParts(target), true);
