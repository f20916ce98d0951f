"use strict";

// Changes only what differs, so that focus, selection, typed text and open menus survive an update.
function update(shown, fresh) {
  if (shown.isEqualNode(fresh) || shown.contains(document.activeElement) && shown.nodeName === "SELECT") return;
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

async function follow() {
  const connection = document.getElementById("connection");
  while (document.querySelector("[data-live]")) {
    await new Promise(resume => setTimeout(resume, 1000));
    if (document.hidden) continue;
    try {
      const response = await fetch(location.href);
      if (!response.ok) throw new Error(response.statusText);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      update(document.querySelector("main"), page.querySelector("main"));
      connection.textContent = "";
    } catch {
      connection.textContent = "Not updating: the viewer does not answer.";
    }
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
  if (event.altKey || event.ctrlKey || event.metaKey || event.target.matches("input, select")) return;
  const rel = { j: "next", k: "prev" }[event.key];
  if (rel) document.querySelector(`a[rel=${rel}]`)?.click();
});

follow();
