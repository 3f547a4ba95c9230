// The duplicates view: the groups, one of them in full, and what the user decides about it.

import { ask, download, thumbnail } from "../common/api.js";
import { byId, fill, focusKey, keyed, make, markCurrent, picture, redraw, whileBusy } from "../common/dom.js";
import { counted, dotted, size } from "../common/format.js";
import { recall, remember } from "../common/history.js";
import { fileLabel, fileName } from "../common/paths.js";
import { toast } from "../common/toast.js";
import { PairSlot, sideOf } from "./pair.js";
import { groupTable, matchesOf, verdictTag } from "./table.js";

const PAGE = 100;
const POLL_MILLISECONDS = 1000;
const KINDS = { identical: "Identical", near: "Same footage", partial: "Part of it" };
const slot = new PairSlot();
let found = null;
// The first answer takes minutes, and a browser has few connections to spare.
let asking = null;

export function showDuplicates() {
  leaveDuplicates();
  return load();
}

export function leaveDuplicates() {
  asking?.abort();
  slot.clear();
  fill(byId("group-files"));
  byId("review").hidden = true;
  byId("drop-list").hidden = true;
  byId("unchecked").hidden = true;
}

// Opens the group at the place that was open, or else the one that has `path`.
async function load(path) {
  asking?.abort();
  asking = new AbortController();
  const { signal } = asking;
  const status = byId("spare");
  status.textContent = "Comparing your videos. On a large library this takes minutes…";
  status.ariaBusy = true;
  const polling = setInterval(() => showProgress(signal), POLL_MILLISECONDS);
  try {
    found = await ask("duplicates", { limit: recall().shown ?? PAGE }, { signal });
    showGroups(path);
  } catch (error) {
    if (!signal.aborted) status.textContent = error.message;
  } finally {
    clearInterval(polling);
    if (!signal.aborted) status.ariaBusy = false;
  }
}

async function showProgress(signal) {
  const { done, total } = await ask("duplicates/progress");
  if (signal.aborted || byId("spare").ariaBusy !== "true" || !total) return;
  byId("spare").textContent = `Comparing your videos: ${done.toLocaleString()} of ${total.toLocaleString()}…`;
}

function showGroups(path) {
  const { groups, count, spare_bytes, unchecked } = found;
  const saving = spare_bytes
    ? `Dropping what is proved spare would free ${size(spare_bytes)}.`
    : "No file is proved spare.";
  byId("spare").textContent = count
    ? `${counted(count, "group")}. ${saving} Kinodex deletes nothing.`
    : "No video here is a copy of another.";
  byId("drop-list").hidden = !spare_bytes;
  byId("review").hidden = !count;
  byId("more-groups").hidden = groups.length >= count;
  showUnchecked(Object.entries(unchecked));
  redraw(byId("groups"), ...groups.map(groupEntry));
  slot.clear();
  if (!count) return;
  const last = Math.min(recall().group ?? 0, groups.length - 1);
  const holding = groups.findIndex(({ paths }) => paths.includes(path));
  openGroup(holding < 0 || groups[last].paths.includes(path) ? last : holding);
}

function showUnchecked(files) {
  byId("unchecked").hidden = !files.length;
  byId("unchecked").querySelector("summary").textContent = `${counted(files.length, "file")} could not be checked`;
  const list = byId("unchecked").querySelector("ul");
  const row = ([path, reason]) => make("li", {}, fileLabel(path), make("p.small", {}, reason));
  byId("unchecked").open = false;
  byId("unchecked").ontoggle = () => fill(list, ...files.slice(0, 1000).map(row), files.length > 1000 && "And more.");
}

function groupEntry(group, at) {
  const { thumbnail_id } = found.videos[group.keep];
  const screen = make("span.screen", {}, thumbnail_id && picture(thumbnail(thumbnail_id)));
  const facts = dotted(
    KINDS[group.kind],
    counted(group.paths.length, "file"),
    group.spare_bytes && size(group.spare_bytes),
  );
  const lines = make("span.lines", {}, fileLabel(group.keep), make("span.small", {}, facts));
  return make("li", {}, keyed(`group ${at}`, make("button.entry", { onclick: () => openGroup(at) }, screen, lines)));
}

function openGroup(at) {
  const group = found.groups[at];
  remember({ group: at });
  markCurrent(byId("groups").querySelectorAll("button"), at);
  const actions = {
    keep: (path) => chooseKeeper(group, path),
    compare: (path, match) => compare(group, path, match),
    separate: (path) => separate(pairsWith(group, path)),
  };
  redraw(byId("group-files"), groupTable(group, found.videos, actions));
  const ids = [...new Set(Object.values(group.video_ids))];
  byId("not-duplicates").hidden = ids.length < 2;
  byId("not-duplicates").onclick = () => separate([ids]);
  const chosen = group.paths.filter((path) => found.keepers.includes(path));
  byId("forget-keeper").hidden = !chosen.length;
  byId("forget-keeper").onclick = () => forgetKeepers(chosen);
  const compared = group.paths.find((path) => matchesOf(group, path).length);
  if (compared) compare(group, compared, matchesOf(group, compared)[0]);
  else slot.clear();
}

function compare(group, path, match) {
  const side = (own, span) => {
    const title = make("div.row", {}, verdictTag(group, own), make("b.one-line", { title: own }, fileName(own)));
    return sideOf(found.videos[own], span, [title]);
  };
  for (const rows of byId("group-files").querySelectorAll("tbody"))
    rows.classList.toggle("compared", rows.dataset.path === path);
  const sides = [side(group.keep, match), side(path, { start: match.query_start, end: match.query_end })];
  return slot.show(sides, { isReversed: match.speed < 0 });
}

async function chooseKeeper(group, path) {
  const instead_of = group.paths.filter((other) => other !== path);
  try {
    await ask("keepers", {}, { json: { path, instead_of } });
  } finally {
    await load(path);
  }
  if (!byId("duplicates").hidden && !found.groups.some(({ keep }) => keep === path))
    toast(`${fileName(path)} will stay. It does not hold all of the others.`);
}

async function forgetKeepers(paths) {
  for (const path of paths) await ask("keepers", {}, { json: { path, undo: true } });
  await load(paths[0]);
  focusKey(byId("groups"), `group ${recall().group}`);
}

function pairsWith(group, path) {
  const own = group.video_ids[path];
  const others = new Set(Object.values(group.video_ids));
  others.delete(own);
  return [...others].map((other) => [own, other]);
}

// No two videos of any of `sets` are grouped again.
async function separate(sets) {
  const say = async (undo) => {
    for (const videos of sets) await ask("not-duplicates", {}, { json: { videos, undo } });
    if (byId("duplicates").hidden) return;
    await load();
    focusKey(byId("groups"), `group ${recall().group}`);
  };
  await say(false);
  toast("They will not be grouped again.", { undo: () => say(true) });
}

async function downloadDropList() {
  const headers = await download("duplicates/drop-list");
  const leftOff = Number(headers.get("Kinodex-Left-Off"));
  if (leftOff) toast(`The list leaves off ${counted(leftOff, "file")} whose name cannot safely go on one line.`);
}

byId("group-pair").append(slot.element);
byId("drop-list").onclick = () => whileBusy(byId("drop-list"), downloadDropList);
byId("more-groups").onclick = async () => {
  const before = found.groups.length;
  remember({ shown: before + PAGE });
  await load();
  focusKey(byId("groups"), `group ${before}`);
};
