"use strict";

// A review that was refused comes back filled in, with the reason. A fresh page has neither.
const KEPT = "#refused, .review textarea, .review input:not([type=hidden])";

// Changes only what differs, so that focus, selection, typed text and open menus survive an update.
function update(shown, fresh) {
  if (shown.isEqualNode(fresh) || shown.contains(document.activeElement) && shown.nodeName === "SELECT") return;
  if (shown.matches?.(KEPT) && fresh.matches?.(KEPT)) return;
  if (shown.nodeName !== fresh.nodeName || shown.nodeType !== Node.ELEMENT_NODE) return shown.replaceWith(fresh);
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || shown.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) shown.setAttribute(name, fresh.getAttribute(name));
    else shown.removeAttribute(name);
  }
  const before = [...shown.childNodes], after = [...fresh.childNodes];
  after.forEach((node, place) => place < before.length ? update(before[place], node) : shown.append(node));
  before.slice(after.length).forEach(node => node.remove());
}

const NO_ANSWER = "Not updating: the viewer has stopped. If it was started again, open the new address that it printed.";
const NEW_TOKEN = "Not updating: the viewer was started again, with a new token. Open the new address that it printed.";

// Loads the page again while it shows a live run, and whenever the folder or a review changes. Returns what is wrong.
async function refresh() {
  const { version, versionUrl } = document.getElementById("page").dataset;
  const latest = await fetch(versionUrl);
  if (!latest.ok) return latest.status === 403 ? NEW_TOKEN : NO_ANSWER;
  if (await latest.text() === version && !document.querySelector("[data-live]")) return "";
  const response = await fetch(location.href);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  update(document.querySelector("main"), page.querySelector("main"));
  return "";
}

async function follow() {
  const connection = document.getElementById("connection");
  while (connection.textContent !== NEW_TOKEN) {
    await new Promise(resume => setTimeout(resume, 1000));
    if (!document.hidden) connection.textContent = await refresh().catch(() => NO_ANSWER);
  }
}

document.addEventListener("click", async ({ target }) => {
  const menu = document.querySelector(".menu[open]");
  if (menu && !target.closest(".menu summary")) menu.open = false;
  if (target.dataset.copy && target.textContent !== "Copied") {
    const label = target.textContent;
    await navigator.clipboard.writeText(document.getElementById(target.dataset.copy).textContent);
    target.textContent = "Copied";
    setTimeout(() => target.textContent = label, 1500);
  }
});

document.addEventListener("submit", event => {
  if (event.target.dataset.confirm && !confirm(event.target.dataset.confirm)) event.preventDefault();
});

document.addEventListener("keydown", event => {
  if (event.key === "Escape") document.querySelector(".menu[open]")?.removeAttribute("open");
  if (event.altKey || event.ctrlKey || event.metaKey || event.target.matches("input, select, textarea")) return;
  const rel = { j: "next", k: "prev" }[event.key];
  if (rel) document.querySelector(`a[rel=${rel}]`)?.click();
});

follow();
