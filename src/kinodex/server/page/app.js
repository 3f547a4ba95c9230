// Which view an address shows, and what works in all of them.

import { ask, shared } from "./api.js";
import { loadCollection } from "./collection.js";
import { byId, isTyping, toast } from "./dom.js";
import { leaveDuplicates, showDuplicates } from "./duplicates.js";
import { followJob, isRunning, showLibrary } from "./library.js";
import { searchByFile, showHoldings, showSearch } from "./search.js";

const VIEWS = { search: showSearch, duplicates: showDuplicates, library: showLibrary };
const root = document.documentElement;
let view = null;

function wantedView() {
  const named = new URLSearchParams(location.search).get("view");
  if (!shared.library.videos) return "library";
  return Object.hasOwn(VIEWS, named) ? named : "search";
}

function route() {
  view = wantedView();
  for (const name of Object.keys(VIEWS)) byId(name).hidden = name !== view;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.dataset.view === view ? "page" : null;
  leaveDuplicates();
  return VIEWS[view](new URLSearchParams(location.search));
}

shared.navigate = (parameters) => {
  const wanted = String(parameters) ? `/?${parameters}` : "/";
  if (wanted !== location.pathname + location.search) history.pushState(null, "", wanted);
  route();
};

function takeFile(event, transfer) {
  document.body.classList.remove("dropping");
  if (!transfer.files.length) return;
  event.preventDefault();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  searchByFile(transfer.files[0]);
}

addEventListener("popstate", route);
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (event.reason.name !== "AbortError") toast(event.reason.message);
});
addEventListener("librarychange", ({ detail }) => {
  if (view !== wantedView() || (detail.finished && view === "library")) route();
  showHoldings();
});
addEventListener("click", (event) => {
  const link = event.target.closest("a[data-route]");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    shared.navigate(new URL(link.href).searchParams);
  }
  event.target.closest("[data-close]")?.closest("dialog").close();
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || isTyping(event) || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  if (view !== "search") shared.navigate("");
  byId("query").elements.q.focus();
  byId("query").elements.q.select();
});
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", (event) => takeFile(event, event.dataTransfer));
addEventListener("paste", (event) => takeFile(event, event.clipboardData));
for (const dialog of document.querySelectorAll("dialog")) dialog.setAttribute("closedby", "any");

root.dataset.theme = localStorage.getItem("kinodex theme") ?? "";
byId("theme").onclick = () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  localStorage.setItem("kinodex theme", root.dataset.theme);
};

shared.library = await ask("library");
loadCollection();
route();
(await ask("jobs")).jobs.filter(isRunning).forEach(followJob);
