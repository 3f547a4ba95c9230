// Which view an address shows, and what works in all of them.

import { loadCollections } from "./collections/drawer.js";
import { library, refreshLibrary, upload } from "./common/api.js";
import { byId, isShortcut, whenFilesAreChosen } from "./common/dom.js";
import { currentParameters, navigate, startRouting } from "./common/history.js";
import "./common/theme.js";
import { hideToast, toast } from "./common/toast.js";
import { leaveDuplicates, showDuplicates } from "./copies/duplicates.js";
import { forgetTraces, leaveTrace, showTrace } from "./copies/trace.js";
import { followRunningJob } from "./library/jobs.js";
import { showLibrary } from "./library/view.js";
import { showPeople } from "./people/view.js";
import { leaveSearch, searchByUpload, showHoldings, showSearch } from "./search/view.js";

const VIEWS = {
  search: { title: "Kinodex", show: showSearch, leave: leaveSearch },
  trace: { title: "Trace a clip - Kinodex", show: showTrace, leave: leaveTrace },
  duplicates: { title: "Duplicates - Kinodex", show: showDuplicates, leave: leaveDuplicates },
  people: { title: "People - Kinodex", show: showPeople },
  library: { title: "Library - Kinodex", show: showLibrary },
};
let view = null;

function wantedView() {
  const named = currentParameters().get("view");
  if (!library.videos) return "library";
  return Object.hasOwn(VIEWS, named) ? named : "search";
}

function route(parameters) {
  const wanted = wantedView();
  if (wanted !== view) {
    VIEWS[view]?.leave?.();
    scrollTo(0, 0);
  }
  view = wanted;
  document.title = VIEWS[view].title;
  for (const name of Object.keys(VIEWS)) byId(name).hidden = name !== view;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.dataset.view === view ? "page" : null;
    link.hidden = !library.videos && link.dataset.view !== "library";
  }
  return VIEWS[view].show(parameters);
}

// A picture is searched for, and a clip is traced.
async function takeFile([file]) {
  if (!library.videos) return toast("Index a folder first: choose it below.");
  toast(`Reading ${file.name}…`);
  const { id, kind } = await upload(file);
  hideToast();
  if (kind === "picture") return searchByUpload(id);
  return navigate({ view: "trace", upload: id });
}

// Such a field takes what is dropped on it.
const isOnFileField = (event) => event.target.type === "file";

function takeTransfer(event, transfer) {
  document.body.classList.remove("dropping");
  if (!transfer.files.length || isOnFileField(event)) return;
  event.preventDefault();
  takeFile(transfer.files);
}

function followLink(event) {
  const link = event.target.closest("a[data-route]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  navigate(Object.fromEntries(new URL(link.href).searchParams));
}

async function focusSearchBox(event) {
  if (event.key !== "/" || !isShortcut(event) || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  if (view !== "search") await navigate({});
  byId("query").elements.q.focus();
  byId("query").elements.q.select();
}

addEventListener("unhandledrejection", (event) => {
  // A fault of the page's own stays in the console too.
  if (!(event.reason instanceof TypeError)) event.preventDefault();
  if (event.reason.name !== "AbortError") toast(event.reason.message);
});
addEventListener("librarychange", ({ detail }) => {
  forgetTraces();
  showHoldings();
  const isOutdated = detail.finished && ["library", "people"].includes(view);
  if (view !== wantedView() || isOutdated) route(currentParameters());
});
addEventListener("click", followLink);
addEventListener("keydown", focusSearchBox);
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files") || isOnFileField(event)) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", (event) => takeTransfer(event, event.dataTransfer));
addEventListener("paste", (event) => takeTransfer(event, event.clipboardData));
whenFilesAreChosen(byId("file"), takeFile);
for (const id of ["choose-file", "drop-zone"]) byId(id).onclick = () => byId("file").click();

try {
  await refreshLibrary();
  startRouting(route);
  loadCollections();
  followRunningJob();
} catch (error) {
  byId("unreachable").textContent = error.message;
}
