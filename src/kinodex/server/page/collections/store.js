// The library's collections, and the one that is open. Changes go to the server in turn, and can be undone.

import { ask, library } from "../common/api.js";
import { counted } from "../common/format.js";
import { hideToast, toast } from "../common/toast.js";
import { isSame, overlap } from "./spans.js";

const STALE = 409;
const GONE = 404;
export const collections = { all: [], open: null };
let undoSteps = [];
let queue = Promise.resolve();

const choiceKey = () => `kinodex open collection ${library.folder}`;
const moments = () => collections.open?.moments ?? [];

export const momentsOf = (videoId) => moments().filter((moment) => moment.video_id === videoId);
export const isCollected = (moment) => moments().some((each) => isSame(each, moment));
export const hasPieceOf = (hit) => moments().some((each) => overlap(each, hit));
export const canUndo = () => undoSteps.length > 0;
export const whenSaved = () => queue;

// The page hears of a run of changes once, so that it never shows a state that the user has already left.
function inTurn(work) {
  const done = queue.then(work);
  const mine = done
    .catch(() => {})
    .then(() => {
      if (queue === mine) dispatchEvent(new Event("collectionchange"));
    });
  queue = mine;
  return done;
}

async function load(wantedId) {
  const all = (await ask("collections")).collections;
  const chosen = all.find(({ id }) => id === wantedId) ?? all[0];
  const fresh = chosen ? await ask(`collections/${chosen.id}`) : null;
  // To undo past what another tab did would lose that.
  if (fresh?.id !== collections.open?.id || fresh?.revision !== collections.open?.revision) undoSteps = [];
  collections.all = all;
  collections.open = fresh;
  if (fresh) localStorage.setItem(choiceKey(), fresh.id);
}

// A change that was meant for one collection must not fall on another.
async function loadAgain() {
  const before = collections.open;
  await load(before?.id);
  if (before && collections.open?.id !== before.id) throw new Error(`${before.name} has been deleted in another tab.`);
}

async function save(changes) {
  const { id, revision } = collections.open;
  collections.open = await ask(`collections/${id}`, {}, { method: "PUT", json: { revision, ...changes } });
}

async function create(json) {
  const { id } = await ask("collections", {}, { json });
  await load(id);
}

function freeName() {
  const taken = new Set(collections.all.map(({ name }) => name.toLowerCase()));
  let number = 1;
  while (taken.has(`collection ${number}`)) number++;
  return `Collection ${number}`;
}

export function openCollection(id) {
  return inTurn(() => load(id ?? collections.open?.id ?? Number(localStorage.getItem(choiceKey()))));
}

export const addCollection = (given = []) => inTurn(() => create({ name: freeName(), moments: given }));

export function renameCollection(name) {
  return inTurn(async () => {
    await loadAgain();
    await save({ name });
    await loadAgain();
  });
}

export function deleteCollection() {
  return inTurn(async () => {
    const deleted = await ask(`collections/${collections.open.id}`, {}, { method: "DELETE" });
    await load();
    undoSteps.push(() => create({ name: deleted.name, moments: deleted.moments }));
    toast(`Deleted ${deleted.name}.`, { undo });
  });
}

// `change` is given the list and returns the next. It is called again if another tab got there first.
export function changeMoments(change) {
  const attempt = async () => {
    if (!collections.open) await load();
    if (!collections.open) await create({ name: freeName() });
    const before = moments();
    await save({ moments: change(before) });
    undoSteps.push(() => save({ moments: before }));
  };
  hideToast();
  return inTurn(async () => {
    try {
      await attempt();
    } catch (error) {
      if (![STALE, GONE].includes(error.status)) throw error;
      await loadAgain();
      await attempt();
    }
  });
}

export function undo() {
  return inTurn(async () => {
    await loadAgain();
    if (!canUndo()) return toast("There is nothing to undo in this tab.");
    await undoSteps.at(-1)();
    undoSteps.pop();
  });
}

export async function removeMoments(isRemoved) {
  const count = moments().filter(isRemoved).length;
  await changeMoments((list) => list.filter((moment) => !isRemoved(moment)));
  toast(`Removed ${counted(count, "piece")}.`, { undo });
}

export function collect(spans) {
  const given = spans.map(({ video_id, start, end, time, path, query }) => ({
    video_id,
    start,
    end,
    time,
    path,
    query,
  }));
  return changeMoments((list) => [...list, ...given.filter((moment) => !list.some((each) => isSame(each, moment)))]);
}

export async function toggleMoment(moment) {
  await whenSaved();
  return isCollected(moment) ? removeMoments((each) => isSame(each, moment)) : collect([moment]);
}

export async function toggleHit(hit) {
  await whenSaved();
  return hasPieceOf(hit) ? removeMoments((each) => overlap(each, hit)) : collect([hit]);
}
