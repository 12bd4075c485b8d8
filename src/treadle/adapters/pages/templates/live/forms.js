// Sends a form without leaving the page. What is typed is kept until it has been sent, and what the
// server says is kept until it is dismissed.

import { $, $$, adoptLatestRoot, make, parsed, recall, remember, rest, root } from "./page.js";

// Messages

const messages = () => recall("messages", sessionStorage) ?? [];

function setMessages(all) {
  remember("messages", all, sessionStorage);
  const place = $("#messages");
  for (const node of [...place.children]) if (!all.some(({ id }) => id === node.id)) node.remove();
  for (const { id, tone, text } of all.filter(({ id }) => !document.getElementById(id))) {
    const dismiss = make("button", { onclick: () => setMessages(messages().filter((one) => one.id !== id)) }, "Dismiss");
    place.append(make("div", { id, className: `banner ${tone}` }, make("p", { className: tone === "bad" ? "sentence" : "" }, text), dismiss));
    rest(dismiss); // It may have come up under a finger.
  }
  // So that the end of the page can be scrolled clear of them.
  document.documentElement.style.setProperty("--messages", `${place.offsetHeight}px`);
}

// A form's earlier refusal is answered by sending it again.
function tell(form, tone, texts) {
  const kept = messages().filter((one) => one.form !== form.id || one.tone !== "bad");
  setMessages([...kept, ...texts.map((text) => ({ id: `m${unique()}`, form: form.id, tone, text }))]);
}

const unique = () => crypto.getRandomValues(new Uint32Array(3)).join("-");

// Drafts

const fieldsOf = (form) => $$("textarea[name], select[name], input[name]:not([type=hidden])", form);
const valueOf = (field) => (field.type === "checkbox" ? field.checked : field.value);
const draftKey = (form) => `draft ${form.dataset.draft ?? form.id}`;
const restored = new WeakSet();

function restoreDrafts() {
  for (const form of $$("main form[method=post]:not([data-plain])").filter((one) => !restored.has(one))) {
    restored.add(form);
    const draft = recall(draftKey(form)) ?? {};
    for (const field of fieldsOf(form).filter(({ name }) => name in draft)) {
      field[field.type === "checkbox" ? "checked" : "value"] = draft[field.name];
      if (draft[field.name]) field.closest("details")?.setAttribute("open", "");
    }
  }
}

document.addEventListener("input", ({ target }) => {
  if (!restored.has(target.form) || !target.name) return;
  const key = draftKey(target.form);
  remember(key, { ...recall(key), [target.name]: valueOf(target) });
});

// Sending

const keys = new WeakMap(); // Kept until the server has agreed, so that trying again acts once.

async function post(form, csrf) {
  const body = new URLSearchParams(new FormData(form));
  body.set("key", keys.get(form));
  if (csrf) body.set("csrf", csrf);
  return fetch(form.getAttribute("action"), { method: "POST", body, headers: { Accept: "application/json" } });
}

async function send(form) {
  if (!keys.has(form)) keys.set(form, unique());
  adoptLatestRoot();
  try {
    let reply = await post(form);
    if (reply.status === 403) {
      // The form may be from before the latest sign-in.
      const page = parsed(await (await fetch(`${root}/open`)).text());
      reply = await post(form, $("[name=csrf]", page)?.value);
    }
    return await reply.json();
  } catch {
    return { error: "The server did not answer, so this may not have been done. It is safe to try again." };
  }
}

function confirmed(question) {
  const dialog = $("#confirm");
  $("#question").textContent = question;
  dialog.returnValue = "";
  dialog.showModal();
  rest($("[value=yes]", dialog));
  return new Promise((answer) => (dialog.onclose = () => answer(dialog.returnValue === "yes")));
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.id === "sign-out") localStorage.clear();
  if (form.hasAttribute("data-plain")) return;
  event.preventDefault();
  if (form.hasAttribute("aria-busy") || (form.dataset.ask && !(await confirmed(form.dataset.ask)))) return;
  form.setAttribute("aria-busy", "true");
  const typed = () => JSON.stringify(fieldsOf(form).map(valueOf));
  const [sent, key] = [typed(), draftKey(form)];
  const { error, warnings, location: next } = await send(form);
  form.removeAttribute("aria-busy");
  tell(form, error ? "bad" : "warning", error ? [error] : warnings);
  if (error) return;
  keys.delete(form);
  for (const button of $$("button", form)) rest(button);
  form.dispatchEvent(new Event("sent"));
  // What was typed while the answer was on its way has not been sent, so it stays.
  if (typed() === sent) {
    localStorage.removeItem(key);
    form.reset();
    form.closest(".outdated")?.remove();
  }
  if (form.hasAttribute("data-leaves")) location.assign(next);
});

// Another tab has sent this draft.
addEventListener("storage", ({ key, newValue }) => {
  for (const form of $$("main form[method=post]")) if (key && !newValue && key === draftKey(form)) form.reset();
});

document.addEventListener("shown", restoreDrafts);
restoreDrafts();
setMessages(messages());
