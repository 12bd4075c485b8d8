// Keeps a page up to date. Without any script, links, forms and the slider work a page at a time.

import "./forms.js";
import { $, adoptLatestRoot, localise, root, show, watchParts } from "./page.js";

const RETRY_MS = 1500;
const SILENCE_MS = 25000; // The server speaks at least every ten seconds.
const SLIDER_MS = 80;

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
  failed(reply);
}

function failed(reply) {
  const isSignedOut = reply?.status === 401 && (localStorage.getItem("root") ?? root) === root;
  connection(isSignedOut ? "signed-out" : "lost");
  if (!isSignedOut) timer = setTimeout(retry, RETRY_MS);
}

// Going to another point of the same track

let visits = 0;
let wanted = null; // The query of a point that has yet to be shown.
async function visit(query) {
  const mine = ++visits;
  wanted = query;
  hangUp();
  adoptLatestRoot();
  const address = location.pathname + query.replace(/^\?$/, "");
  const reply = await fetch(address).catch(() => null);
  const html = await reply?.text().catch(() => null);
  if (mine !== visits) return;
  if (!reply?.ok || !html) return failed(reply);
  await show(html);
  if (mine !== visits) return;
  wanted = null;
  history.replaceState(null, "", address);
  cursor = "";
  follow();
}

let sliding;
document.addEventListener("input", ({ target }) => {
  if (target.type !== "range") return;
  visits++;
  hangUp();
  clearTimeout(sliding);
  const query = target.value === target.max ? "?" : `?at=${target.value}`;
  sliding = setTimeout(visit, SLIDER_MS, query);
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
  visit(link.search || "?");
});

// A page that is signed out asks nothing more until another tab has signed in, or it is looked at.
const retry = () => (wanted ? visit(wanted) : follow());
addEventListener("storage", ({ key }) => key === "opened" && document.documentElement.dataset.connection !== "live" && retry());
document.addEventListener("visibilitychange", retry);
localStorage.setItem("root", root);
localStorage.setItem("opened", Date.now());
localise(document);
watchParts(document);
follow();
