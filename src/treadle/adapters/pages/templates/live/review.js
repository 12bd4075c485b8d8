// Comments on lines, and files ticked off as seen. The browser keeps both until the review is sent.

import { $, $$, make, recall, remember, steadily } from "./page.js";

const LINE_HEIGHT = 19.5;
const NUMBER_WIDTH = 60;

const review = $("#review");
const form = $("#send form");
const COMMENTS = `comments ${review.dataset.track}`;
const SEEN = `seen ${review.dataset.track}`;
const files = $$(".changed");

// Comments. Each is known by its place, and storage has the truth, since tabs share it.

const comments = () => recall(COMMENTS) ?? {};
const idOf = ({ file, line, removed, code }) => JSON.stringify([file, line, removed, code]);
const editors = () => $$(".comment", review);

function placeOf(node) {
  const { file } = node.closest(".changed").dataset;
  if (!node.dataset.line) return { file, line: 0, removed: false, code: "" };
  const code = node.textContent.slice(0, 300).toWellFormed();
  return { file, line: Number(node.dataset.line), removed: node.matches(".removed"), code };
}

function save(place, text, from) {
  const all = { ...comments(), [idOf(place)]: { ...place, text } };
  if (!text.trim()) delete all[idOf(place)];
  remember(COMMENTS, all);
  refresh(from);
}

function editor(place) {
  const where = place.line ? `${place.file}, line ${place.line}` : place.file;
  const text = make("textarea", { rows: 2, value: comments()[idOf(place)]?.text ?? "" });
  const remove = make("button", { type: "button", ariaLabel: `Delete the comment on ${where}` }, "Delete");
  const node = make("div", { className: "comment" }, make("label", {}, make("span", {}, where), text), remove);
  const close = () => {
    node.closest(".lines")?.focus({ preventScroll: true });
    for (const one of editors()) if (one.dataset.id === idOf(place)) one.remove();
    save(place, "");
  };
  node.dataset.id = idOf(place);
  text.oninput = () => save(place, text.value, node);
  text.onkeydown = ({ key }) => {
    if (key === "Escape" && !text.value.trim()) close();
    else if (key === "Escape") node.closest(".lines")?.focus();
  };
  remove.onclick = close;
  return node;
}

function editorAfter(node) {
  if (!node.nextElementSibling?.matches(".comment")) node.after(editor(placeOf(node)));
  return node.nextElementSibling;
}

function comment(node) {
  if (form && node) steadily(() => $("textarea", editorAfter(node)).focus());
}

// The form lists them all, also those on lines that this page does not show.
function refresh(from) {
  const all = comments();
  const list = $("#comments");
  for (const item of [...list.children]) if (!all[item.firstChild?.dataset.id] && !item.contains(from)) item.remove();
  for (const [id, one] of Object.entries(all)) {
    if (!$$(".comment", list).some((node) => node.dataset.id === id)) list.append(make("li", {}, editor(one)));
  }
  for (const node of editors()) if (node !== from) $("textarea", node).value = all[node.dataset.id]?.text ?? "";
  form.elements.comments.value = JSON.stringify(Object.values(all));
  const count = Object.keys(all).length;
  $("#to-send").textContent = count ? `Send ${count} comment${count > 1 ? "s" : ""}` : "Send a review";
}

function showComments(file) {
  for (const one of Object.values(comments()).filter((each) => each.file === file.dataset.file)) {
    const places = $$(one.line ? `[data-line="${one.line}"]` : ".tools", file);
    const node = places.find((each) => idOf(placeOf(each)) === idOf(one));
    if (node) editorAfter(node);
  }
}

// Choosing a line

function point(line) {
  if (!line) return;
  $(".current")?.classList.remove("current");
  line.classList.add("current");
  line.scrollIntoView({ block: "nearest" });
}

review.addEventListener("click", (event) => {
  const line = event.target.closest("[data-line]");
  const isOnNumber = line && event.clientX - line.getBoundingClientRect().left < NUMBER_WIDTH;
  if (isOnNumber || (line && event.pointerType === "touch")) comment(line);
});

review.addEventListener("keydown", (event) => {
  if (!event.target.matches(".lines")) return;
  const lines = $$("[data-line]", event.target);
  const index = lines.findIndex((line) => line.matches(".current"));
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 20, PageUp: -20 }[event.key];
  if (step) point(lines[Math.min(Math.max(index + step, 0), lines.length - 1)]);
  else if (event.key === "Enter") comment(lines[Math.max(index, 0)]);
  else return;
  event.preventDefault();
});

// Seen files. One that has changed since is unseen again.

function countSeen() {
  const count = $$(".tools input:checked").length;
  if (count || $("#seen")?.textContent) $("#seen").textContent = `${count} of ${files.length} seen`;
}

function addTools(file, seen) {
  const { digest, file: name } = file.dataset;
  const details = $("details", file);
  const tick = make("input", { type: "checkbox", checked: digest in seen, ariaLabel: `Seen: ${name}` });
  const tools = make("div", { className: "tools" }, make("label", { className: "tick" }, tick, "Seen"));
  const onFile = () => comment(tools);
  if (form) tools.prepend(make("button", { className: "link", onclick: onFile, ariaLabel: `Comment on ${name}` }, "Comment"));
  if (tick.checked) details.open = false;
  tick.onchange = () => {
    const all = { ...recall(SEEN), [digest]: true };
    if (!tick.checked) delete all[digest];
    remember(SEEN, all);
    details.open = !tick.checked;
    countSeen();
  };
  file.prepend(tools);
}

const seen = recall(SEEN) ?? {};
for (const file of files) {
  const lines = $(".lines", file);
  addTools(file, seen);
  if (form && lines.firstElementChild) Object.assign(lines, { tabIndex: 0, role: "group", ariaLabel: `Lines of ${file.dataset.file}` });
  // It takes the room that it will need, so that the page does not move as it comes.
  if (lines.dataset.rows && $("details", file).open) lines.style.minHeight = `${lines.dataset.rows * LINE_HEIGHT}px`;
}
countSeen();

// The list of files repeats their headings, once it is open.
function listFiles() {
  const list = $("#file-list[open] ol:empty");
  const entry = (file) => make("a", { href: `#${file.id}` }, ...$("summary", file).cloneNode(true).childNodes);
  list?.append(...files.map((file) => make("li", {}, entry(file))));
}
$("#file-list")?.addEventListener("toggle", listFiles);
listFiles();

if (form) {
  let sent = {};
  const commented = new Set(Object.values(comments()).map(({ file }) => file));
  files.filter((file) => commented.has(file.dataset.file)).forEach(showComments);
  review.addEventListener("shown", ({ target }) => showComments(target.closest(".changed")));
  addEventListener("storage", ({ key }) => key === COMMENTS && refresh());
  form.addEventListener("submit", () => {
    refresh();
    if (!form.hasAttribute("aria-busy")) sent = comments();
  });
  form.addEventListener("sent", () => {
    const unsent = Object.entries(comments()).filter(([id, { text }]) => sent[id]?.text !== text);
    remember(COMMENTS, Object.fromEntries(unsent));
  });
  refresh();
}
