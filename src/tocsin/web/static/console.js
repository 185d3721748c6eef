// Every page works without this. It adds live updates, search as you type and the live preview.
"use strict";

const POLL_MS = 3000;
const LONGEST_POLL_MS = 60000;
const TYPING_MS = 200;
const TOAST_MS = 6000;

/** A reply's HTML, or null if there is none to show: the page then stays as it is. */
async function read(url, options) {
  try {
    const reply = await fetch(url, { redirect: "error", ...options });
    return reply.ok ? new DOMParser().parseFromString(await reply.text(), "text/html") : null;
  } catch {
    return null;
  }
}

/** Changes only what differs, so that focus and selection stay where they are. */
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const wanted = [...fresh.childNodes];
  const isSame = (a, b) => a.nodeName === b.nodeName && a.id === b.id;
  wanted.forEach((child, place) => {
    const rest = [...old.childNodes].slice(place);
    const kept = child.id ? rest.findIndex((each) => isSame(each, child)) : rest[0] && isSame(rest[0], child) ? 0 : -1;
    if (kept < 0) return void old.insertBefore(child, rest[0] ?? null);
    rest.slice(0, kept).forEach((gone) => gone.remove());
    update(rest[kept], child);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

function announce(fire) {
  const toast = document.createElement("p");
  toast.textContent = fire.querySelector("p").textContent;
  document.getElementById("toasts").append(toast);
  setTimeout(() => toast.remove(), TOAST_MS);
  fire.classList.add("fresh");
}

function keepLive(source) {
  const fires = () => [...document.querySelectorAll("[data-fire]")];
  let wait = POLL_MS;
  async function poll() {
    if (!document.hidden) {
      const page = await read(source);
      const seen = new Set(fires().map((fire) => fire.id));
      for (const part of document.querySelectorAll("[data-live]")) {
        const fresh = page?.getElementById(part.id);
        if (fresh) update(part, fresh);
      }
      fires().filter((fire) => !seen.has(fire.id)).slice(0, 3).forEach(announce);
      wait = page ? POLL_MS : Math.min(2 * wait, LONGEST_POLL_MS);
    }
    setTimeout(poll, wait);
  }
  setTimeout(poll, wait);
}

/** Fills `target` from `ask` once typing pauses. A late answer to an earlier question is dropped. */
function asYouType(form, target, ask) {
  let latest;
  form.addEventListener("input", () => {
    clearTimeout(latest);
    const mine = (latest = setTimeout(async () => {
      const page = await ask(new URLSearchParams(new FormData(form)));
      if (mine === latest) target.replaceChildren(...(page?.body.childNodes ?? []));
    }, TYPING_MS));
  });
}

function suggest(form) {
  const list = form.querySelector(".suggested");
  asYouType(form, list, (typed) => (typed.get("q").trim() ? read(`${form.dataset.suggest}?${typed}`) : null));
  form.addEventListener("keydown", (event) => {
    const stops = [form.elements.q, ...list.querySelectorAll("a")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      stops.at((stops.indexOf(document.activeElement) + step) % stops.length).focus();
    } else if (event.key === "Escape") {
      form.elements.q.focus();
      list.replaceChildren();
    }
  });
}

function preview(form) {
  const target = document.querySelector("#preview > div");
  asYouType(form, target, (body) => read(form.dataset.preview, { method: "POST", body }));
  form.elements.preview.hidden = true;
}

const { source } = document.querySelector("main").dataset;
if (source) keepLive(source);
document.querySelectorAll("[data-suggest]").forEach(suggest);
document.querySelectorAll("[data-preview]").forEach(preview);
