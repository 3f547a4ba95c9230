// The grid of hits: strong ones first, a page at a time.

import { byId, fill, isShortcut, make, whileBusy } from "../common/dom.js";
import { navigate, recall, remember } from "../common/history.js";
import { stopPreview } from "../player/hover.js";
import { openPlayer } from "../player/player.js";
import { neighbourInGrid } from "./arrows.js";
import { Card } from "./card.js";
import { Search } from "./search.js";
import { showInPlaceOfSummary, showSummary } from "./summary.js";

const FIRST_PAGE = 24;
const LATER_PAGE = 48;
const LONGEST_PAGE = 1000;
const grid = byId("hits");
const divider = make("li.divider", {}, "Weaker matches");
let search = null;
let cards = new Map();
// Which card takes the focus once the next search is shown, because the one that has it will be gone.
let nextFocus = null;

export function clearResults() {
  search?.cancel();
  search = null;
  showFailure("");
}

export async function showResults(asked) {
  search?.cancel();
  const mine = new Search(asked);
  search = mine;
  mine.onvideo = showTrouble;
  grid.ariaBusy = true;
  try {
    await mine.nextPage(Math.min(recall().shown ?? FIRST_PAGE, LONGEST_PAGE));
  } catch (error) {
    if (!mine.isCancelled) showFailure(error.message);
    return;
  }
  if (mine.isCancelled) return;
  emptyGrid();
  const added = addCards(mine.hits);
  if ("scroll" in recall()) scrollTo(0, recall().scroll);
  if (nextFocus !== null) focusCard(nextFocus);
  nextFocus = null;
  await showDetails(mine, added);
}

function emptyGrid() {
  stopPreview();
  cards = new Map();
  fill(grid);
  grid.ariaBusy = false;
}

function showFailure(message) {
  emptyGrid();
  nextFocus = null;
  showInPlaceOfSummary(message);
}

function addCards(hits) {
  const added = hits.map((hit) => new Card(hit, search, ACTIONS));
  if (!divider.isConnected) grid.append(divider);
  for (const card of added) {
    cards.set(card.hit, card);
    if (card.hit.confident) divider.before(card.element);
    else grid.append(card.element);
  }
  divider.hidden = !(divider.previousElementSibling && divider.nextElementSibling);
  showSummary(search);
  return added;
}

// These wait for the thumbnails, which matter more. A card whose request fails does not hold up the rest.
async function showDetails(mine, added) {
  await Promise.allSettled(added.slice(0, FIRST_PAGE).map((card) => card.image.decode()));
  for (const card of added) {
    if (mine.isCancelled) return;
    await Promise.allSettled([card.showDetails()]);
  }
}

function showTrouble(video) {
  for (const card of cards.values()) {
    if (card.hit.video_id === video.id) card.showTrouble(video);
  }
}

async function showMore() {
  const mine = search;
  const hits = await mine.nextPage(LATER_PAGE);
  if (mine.isCancelled) return;
  const added = addCards(hits);
  remember({ shown: mine.hits.length });
  focusCard(added.length ? mine.hits.indexOf(hits[0]) : Infinity);
  showDetails(mine, added);
}

export function focusCard(at) {
  const hit = search?.hits[at] ?? search?.hits.at(-1);
  (cards.get(hit)?.screen ?? byId("query").elements.q).focus();
}

// For a control that will be gone when the next search is shown.
function searchAgain(changes) {
  nextFocus = 0;
  return navigate({ ...search.asked, ...changes }, { state: { scroll: 0 } });
}

function moreLike(hit) {
  return searchAgain({ q: "", then: "", upload: "", right: [], wrong: [], like: hit.thumbnail_id });
}

function mark(hit, verdict) {
  const id = String(hit.thumbnail_id);
  const { asked } = search;
  const right = asked.right.filter((other) => other !== id);
  const wrong = asked.wrong.filter((other) => other !== id);
  const marks = { right, wrong };
  if (!asked[verdict].includes(id)) marks[verdict].push(id);
  nextFocus = [...grid.querySelectorAll(".hit")].indexOf(cards.get(hit).element);
  return navigate({ ...asked, ...marks }, { state: { shown: recall().shown } });
}

function play(hit) {
  stopPreview();
  return openPlayer(hit, search, ACTIONS);
}

const ACTIONS = {
  play,
  moreLike,
  mark,
  neighbour: (hit, by) => search.hits[search.hits.indexOf(hit) + by],
  left: (hit) => cards.get(hit)?.screen.focus(),
};

grid.onkeydown = (event) => {
  if (!event.key.startsWith("Arrow") || !isShortcut(event)) return;
  event.preventDefault();
  const next = neighbourInGrid([...grid.querySelectorAll(".hit")], event.target.closest(".hit"), event.key);
  if (next) next.querySelector(".screen").focus();
  else if (event.key === "ArrowUp") byId("query").elements.q.focus();
};
byId("more").onclick = () => whileBusy(byId("more"), showMore);
byId("every-match").onclick = () => searchAgain({ all: "true" });
byId("forget-marks").onclick = () => searchAgain({ right: [], wrong: [] });
addEventListener("collectionchange", () => {
  for (const card of cards.values()) card.showCollected();
});
