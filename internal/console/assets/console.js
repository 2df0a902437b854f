// Pages work without this script. It adds local times, refreshing and keys.
"use strict";

const inLocalZone = (date) => new Date(date - date.getTimezoneOffset() * 60_000).toISOString();

function localiseTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    time.textContent = inLocalZone(date).replace("T", " ").slice(time.dataset.from ?? 0, time.dataset.to ?? 19);
    time.title = date.toString();
  }
}
localiseTimes(document);

// Links hold times in UTC, so that they mean the same to everyone. Empty fields are left out.
const timeFields = 'input[type="datetime-local"]';
for (const field of document.querySelectorAll(timeFields)) {
  // The server reads a time without a zone as UTC, and Date would read it as local.
  const date = new Date(field.getAttribute("value").replace(/T[\d:.]+$/, "$&Z"));
  if (!isNaN(date)) field.value = inLocalZone(date).slice(0, 19);
}
addEventListener("formdata", ({ target: form, formData }) => {
  for (const field of form.querySelectorAll(timeFields)) {
    if (field.value) formData.set(field.name, new Date(field.value).toISOString());
  }
  for (const [name, value] of [...formData]) {
    if (value === "" && form.method === "get") formData.delete(name);
  }
});

// Unlike fetch, this gives a document without making markup of text, which the policy forbids.
function load(address) {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("GET", address);
    request.setRequestHeader("X-Refresh", "1");
    request.responseType = "document";
    request.timeout = 30_000;
    request.onloadend = () => resolve(request.status === 200 ? request.response : null);
    request.send();
  });
}

function isInUse(part) {
  const selection = getSelection();
  return (!selection.isCollapsed && part.contains(selection.anchorNode)) || part.querySelector(":active, a:focus-visible");
}

// A part with data-live is replaced by the one with its id at that address.
async function refresh(part) {
  while (part.dataset.live) {
    await new Promise((resolve) => setTimeout(resolve, part.dataset.every * 1000));
    if (document.hidden || isInUse(part)) continue;
    const page = await load(part.dataset.live);
    if (page?.querySelector(".door")) return location.reload();
    const fresh = page?.getElementById(part.id);
    document.getElementById("offline").hidden = Boolean(fresh);
    if (!fresh || isInUse(part)) continue;
    const focused = part.contains(document.activeElement) && document.activeElement.id;
    localiseTimes(fresh);
    part.replaceWith(fresh);
    part = fresh;
    if (focused) document.getElementById(focused)?.focus();
  }
}
document.querySelectorAll("[data-live]").forEach(refresh);

// "/" searches, "g" and a letter goes to a page, and "j" and "k" move through a table.
let going = false;
addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.activeElement.blur();
  if (event.target.closest("input, textarea, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (going) {
    document.querySelector(`a[data-key="${CSS.escape(event.key)}"]`)?.click();
  } else if (event.key === "/") {
    event.preventDefault();
    document.getElementById("search")?.focus();
    document.getElementById("search")?.select();
  } else if (event.key === "j" || event.key === "k") {
    const rows = [...document.querySelectorAll("tr:has(a)")];
    const at = rows.indexOf(document.activeElement.closest("tr"));
    rows[at + (event.key === "j" ? 1 : -1)]?.querySelector("a").focus();
  }
  going = !going && event.key === "g";
});
