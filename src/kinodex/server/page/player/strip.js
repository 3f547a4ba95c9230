// A strip along a whole video, as high at each time as the query matches there.

import { drawing } from "../common/dom.js";
import { clamp } from "../common/format.js";

const COLUMNS = 240;
// A score this far under the best hit's is as good as no match.
const DEPTH = { words: 0.09, picture: 0.07 };
const LEAST_HEIGHT = 0.06;

export function drawMatches(strip, { steps, duration, best, hasWords }) {
  const heights = new Array(COLUMNS).fill(0);
  const depth = hasWords ? DEPTH.words : DEPTH.picture;
  const columnAt = (seconds) => Math.round((seconds / duration) * COLUMNS);
  for (const { start, end, score } of steps) {
    const height = clamp(1 - (best - score) / depth, 0, 1) ** 1.5;
    const first = Math.min(columnAt(start), COLUMNS - 1);
    const stop = clamp(columnAt(end), first + 1, COLUMNS);
    for (let at = first; at < stop; at++) heights[at] = Math.max(heights[at], height, LEAST_HEIGHT);
  }
  const outline = heights.map((height, at) => `V${(1 - height).toFixed(3)}H${at + 1}`).join("");
  const shape = drawing("path", { d: `M0 1${outline}V1z` });
  strip.querySelector("svg")?.remove();
  strip.prepend(drawing("svg", { viewBox: `0 0 ${COLUMNS} 1`, preserveAspectRatio: "none" }, shape));
}

// Lays a mark over its span of a strip.
export function place(mark, { start, end = start }, duration) {
  mark.style.left = `${(100 * start) / duration}%`;
  if (end > start) mark.style.width = `${(100 * (end - start)) / duration}%`;
  return mark;
}
