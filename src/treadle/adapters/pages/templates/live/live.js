// Keeps a page up to date. The server renders everything; this only puts it in place.
// Without it, links, forms and the slider still work, a page at a time.

const RETRY_MS = 1500;
const SILENCE_MS = 25000; // The server speaks at least every ten seconds.
const SLIDER_MS = 80;
const OURS = ["open", "aria-busy"]; // Attributes on which the server has only the first word.

const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
const parsed = (html) => new DOMParser().parseFromString(html, "text/html");

// Changing the page in place

const isEdited = (field) =>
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
    else node.remove();
  }
}

function insert(parent, after, node) {
  return parent.insertBefore(node, after ? after.nextSibling : parent.firstChild);
}

function localise(root) {
  for (const time of $$("time[datetime]", root)) {
    const date = new Date(time.dateTime);
    const today = date.toDateString() === new Date().toDateString();
    if (!isNaN(date)) time.textContent = today ? date.toLocaleTimeString() : date.toLocaleString();
  }
}

function show(html) {
  const page = parsed(html);
  for (const fallback of $$("noscript", page)) fallback.remove(); // A DOMParser runs no script.
  localise(page);
  document.title = page.title;
  merge($("main"), $("main", page));
  loadOpened();
}

// What is dear to make, such as a diff, is fetched when it is opened and when its address changes.
const loaded = new WeakMap();
function loadOpened() {
  for (const place of $$("details[open] > [data-load]")) load(place, place.dataset.load);
}

async function load(place, address) {
  if (loaded.get(place) === address) return;
  loaded.set(place, address);
  try {
    const part = $("main", parsed(await (await fetch(address)).text()));
    if (loaded.get(place) === address) mergeChildren(place, $("#part", part) ?? part);
  } catch {
    loaded.delete(place);
    place.textContent = "This could not be fetched.";
  }
}

// The secret path that every address starts with

let root = $("main").dataset.root;

// A server that is started again has another, which a sign-in in any tab leaves in local storage.
function adoptLatestRoot() {
  const latest = localStorage.getItem("root") ?? root;
  if (latest === root) return;
  for (const name of ["href", "action"]) {
    for (const node of $$(`[${name}^="${root}/"]`)) {
      node.setAttribute(name, node.getAttribute(name).replace(root, latest));
    }
  }
  history.replaceState(null, "", location.href.replace(root, latest));
  root = latest;
}

// Following the log

let stream, timer;
let cursor = "";

function connection(state) {
  document.documentElement.dataset.connection = state;
}

function hangUp() {
  stream?.close();
  clearTimeout(timer);
}

function follow() {
  hangUp();
  adoptLatestRoot();
  const address = $("main").dataset.follow;
  if (!address) return connection("still");
  if (document.hidden) return; // A browser has only six connections to a host.
  let parts = [];
  const heard = () => {
    connection("live");
    clearTimeout(timer);
    timer = setTimeout(lost, SILENCE_MS);
  };
  const url = new URL(root + address, location);
  url.searchParams.set("cursor", cursor);
  stream = new EventSource(url);
  timer = setTimeout(lost, SILENCE_MS);
  stream.onerror = lost;
  stream.addEventListener("same", heard);
  stream.addEventListener("page", (event) => {
    parts = JSON.parse(event.data).map((part) => (typeof part === "number" ? parts[part] : part));
    cursor = event.lastEventId;
    show(parts.join(""));
    heard();
  });
}

// An EventSource does not say why it failed, so a plain request asks.
async function lost() {
  hangUp();
  const broken = stream;
  if (document.documentElement.dataset.connection !== "signed-out") connection("lost");
  const signal = AbortSignal.timeout(SILENCE_MS);
  const reply = await fetch(`${root}/live.js`, { method: "HEAD", cache: "no-store", signal }).catch(() => null);
  if (stream !== broken || !$("main").dataset.follow) return;
  connection(reply?.status === 401 ? "signed-out" : "lost");
  timer = setTimeout(follow, RETRY_MS);
}

// Going to another point of the same track

let visits = 0;
async function visit(address) {
  const mine = ++visits;
  hangUp();
  const reply = await fetch(address).catch(() => null);
  const html = await reply?.text();
  if (mine !== visits) return;
  if (!reply?.ok) return connection(reply?.status === 401 ? "signed-out" : "lost");
  show(html);
  history.replaceState(null, "", address);
  cursor = "";
  follow();
}

let sliding;
document.addEventListener("input", ({ target }) => {
  if (target.type !== "range") return;
  hangUp();
  clearTimeout(sliding);
  const query = target.value === target.max ? "" : `?at=${target.value}`;
  sliding = setTimeout(() => visit(location.pathname + query), SLIDER_MS);
});

// A slider that has been moved no longer follows its attribute by itself.
new MutationObserver(() => {
  const slider = $("input[type=range]");
  if (slider && $("main").dataset.follow) slider.value = slider.max;
}).observe($("main"), { subtree: true, attributeFilter: ["max", "data-follow"] });

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-in-place]");
  if (!link || event.metaKey || event.ctrlKey) return;
  event.preventDefault();
  visit(link.href);
});

// Sending a form without leaving the page, so that a refusal loses nothing

const keys = new WeakMap(); // Kept until the server has agreed, so that trying again acts once.

async function send(form) {
  if (!keys.has(form)) keys.set(form, crypto.getRandomValues(new Uint32Array(3)).join("-"));
  const body = new URLSearchParams(new FormData(form));
  body.set("key", keys.get(form));
  const headers = { Accept: "application/json" };
  try {
    return await (await fetch(form.action, { method: "POST", body, headers })).json();
  } catch {
    return { error: "The server did not answer, so this may not have been done. It is safe to try again." };
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.hasAttribute("data-plain")) return;
  event.preventDefault();
  if (form.hasAttribute("aria-busy")) return;
  form.setAttribute("aria-busy", "true");
  for (const earlier of $$("output")) earlier.textContent = "";
  const typed = () => JSON.stringify($$("textarea, input", form).filter(isEdited).map((one) => one.value));
  const sent = typed();
  const { error, warnings, location: next } = await send(form);
  form.removeAttribute("aria-busy");
  const output = $("output", form);
  if (!error) keys.delete(form);
  // What was typed while the answer was on its way has not been sent, so it stays.
  if (!error && typed() === sent) {
    form.reset();
    form.closest(".outdated")?.remove();
  }
  output.className = error ? "bad" : "warning";
  output.textContent = error ?? warnings.join("\n");
  if (error || !form.hasAttribute("data-leaves")) return;
  if (!warnings.length) return location.assign(next);
  output.append("\n", Object.assign(document.createElement("a"), { href: next, text: "It has started." }));
});

document.addEventListener("toggle", loadOpened, true);
document.addEventListener("visibilitychange", follow);
localStorage.setItem("root", root);
localise(document);
loadOpened();
follow();
