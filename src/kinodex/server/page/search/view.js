// The search view: the box, the picture that stands in for a sentence, and what they put in the address.

import { address, ask, library, thumbnail, uploadRoute } from "../common/api.js";
import { byId, fill, iconButton, make, picture } from "../common/dom.js";
import { counted, length } from "../common/format.js";
import { isAt, navigate } from "../common/history.js";
import { FILTERS, filterValues, showFilters, whenFilterIsFinished } from "./filters.js";
import { clearResults, focusCard, showResults } from "./results.js";

const NO_EXAMPLE = { like: "", upload: "" };
const form = byId("query");
const box = form.elements.q;
let asked = null;
// The example that a sentence has just replaced, which can be had back beside it.
let replaced = null;

function askedIn(parameters) {
  const single = ["q", ...Object.keys(NO_EXAMPLE), ...FILTERS].map((name) => [
    name,
    parameters.get(name)?.trim() ?? "",
  ]);
  return { ...Object.fromEntries(single), right: parameters.getAll("right"), wrong: parameters.getAll("wrong") };
}

export function showHoldings() {
  byId("holdings").textContent = `${counted(library.videos, "video")}, ${length(library.seconds)} of footage`;
}

export function showSearch(parameters) {
  asked = askedIn(parameters);
  if (box.value.trim() !== asked.q) box.value = asked.q;
  showHoldings();
  showFilters(asked);
  showExample();
  const isIdle = !["q", "like", "upload", "person", "camera", "shot"].some((name) => asked[name]);
  byId("search").classList.toggle("idle", isIdle);
  if (asked.q) document.title = `${asked.q} - Kinodex`;
  if (!isIdle) return showResults(asked);
  clearResults();
  if (!form.contains(document.activeElement)) box.focus();
}

export function leaveSearch() {
  asked = null;
  clearResults();
}

// The filters stay, if the search view is showing.
export function searchByUpload(id) {
  const kept = { ...askedIn(new URLSearchParams()), ...(asked && filterValues()) };
  return navigate({ ...kept, then: "", upload: id });
}

// Another sentence is a new search, without the last one's example and marks.
function typed() {
  const q = box.value.trim();
  const same = { ...asked, ...filterValues() };
  if (q === asked.q) return same;
  return { ...same, ...(q && NO_EXAMPLE), q, right: [], wrong: [] };
}

function submit(options) {
  const next = typed();
  const { like, upload } = asked;
  if (next.q !== asked.q) replaced = like || upload ? { q: next.q, like, upload } : null;
  return navigate(next, options);
}

async function showExample() {
  const { q, like, upload } = asked;
  const hasExample = Boolean(like || upload);
  byId("example").hidden = !hasExample;
  byId("add-example").hidden = hasExample || replaced?.q !== q;
  if (!hasExample) return;
  const still = picture(like ? thumbnail(like) : address(`${uploadRoute(upload)}/still`));
  const remove = iconButton("close", "Remove the picture", () => {
    box.focus();
    return navigate({ ...asked, ...NO_EXAMPLE });
  });
  const label = make("span.one-line.wide", {}, like && "Like this");
  fill(byId("example"), still, label, remove);
  if (like) return;
  // If the upload is gone, the search itself says so.
  const facts = await ask(uploadRoute(upload)).catch(() => null);
  label.textContent = facts?.name ?? "";
  still.hidden = !facts;
}

form.onsubmit = (event) => {
  event.preventDefault();
  submit({});
};
box.onkeydown = (event) => {
  if (event.key !== "ArrowDown") return;
  event.preventDefault();
  focusCard(0);
};
byId("add-example").onclick = () => navigate({ ...asked, ...replaced });
whenFilterIsFinished((options) => {
  if (!asked) return;
  if (isAt(typed())) showFilters(asked);
  else submit(options);
});
