// Earlier versions kept one collection in the browser. It moves into the library when the page is first opened.

import { ask, library } from "../common/api.js";
import { fileName } from "../common/paths.js";
import { toast } from "../common/toast.js";
import { addCollection } from "./store.js";

export async function handOverBrowserCollection() {
  const key = `kinodex collection ${library.folder}`;
  const known = [];
  const lost = new Set();
  for (const moment of JSON.parse(localStorage.getItem(key)) ?? []) {
    const video = await videoOf(moment);
    // An Out past the end used to be accepted.
    if (video) known.push({ ...moment, end: Math.min(moment.end, video.duration) });
    else lost.add(fileName(moment.path));
  }
  if (known.length) await addCollection(known);
  if (lost.size)
    toast(`Your collection has moved into the library, without what is no longer there: ${[...lost].join(", ")}.`);
  localStorage.removeItem(key);
}

// A library that was made again in the same folder gives old ids to other videos.
async function videoOf({ video_id, path, start }) {
  try {
    const video = await ask(`videos/${video_id}`);
    const isTheOne = start < video.duration && video.paths.map(fileName).includes(fileName(path));
    return isTheOne ? video : null;
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}
