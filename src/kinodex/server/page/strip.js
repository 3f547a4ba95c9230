// A strip along a whole video, as high at each time as the query matches there.

import { drawing, make } from "./dom.js";

const COLUMNS = 240;
// A score this far under the best hit's is as good as no match.
const DEPTH = { words: 0.09, picture: 0.07 };

export function drawStrip(element, steps, duration, { best, hasWords }) {
  const heights = new Array(COLUMNS).fill(0);
  const depth = hasWords ? DEPTH.words : DEPTH.picture;
  for (const { start, end, score } of steps) {
    const height = Math.min(Math.max(1 - (best - score) / depth, 0), 1) ** 1.5;
    const first = Math.min(Math.round((start / duration) * COLUMNS), COLUMNS - 1);
    for (let at = first; at < Math.min(Math.max(Math.round((end / duration) * COLUMNS), first + 1), COLUMNS); at++) {
      heights[at] = Math.max(heights[at], height, 0.06);
    }
  }
  const outline = heights.map((height, at) => `V${(1 - height).toFixed(3)}H${at + 1}`).join("");
  const shape = drawing("svg", { viewBox: `0 0 ${COLUMNS} 1`, preserveAspectRatio: "none" }, drawing("path", { d: `M0 1${outline}V1z` }));
  element.querySelector("svg")?.remove();
  element.prepend(shape);
}

export function markSpan(element, { start, end }, duration) {
  const mark = element.querySelector(".span") ?? element.appendChild(make("div.span"));
  Object.assign(mark.style, { left: `${(100 * start) / duration}%`, width: `${(100 * (end - start)) / duration}%` });
}
