// The moments that the user has kept, which outlive the page, and their export.

import { ask, send, shared, thumbnail } from "./api.js";
import { byId, clock, fileName, iconButton, make } from "./dom.js";

const dialog = byId("collection");
const form = byId("export");
let moments = [];

const storageKey = () => `kinodex collection ${shared.library.folder}`;
export const collected = (hit) => moments.find((moment) => moment.thumbnail_id === hit.thumbnail_id && moment.time === hit.time);
export const isCollected = (hit) => Boolean(collected(hit));

export async function loadCollection() {
  restore();
  const formats = await ask("export/formats");
  form.elements.format.replaceChildren(...formats.map(({ name, title }) => make("option", { value: name }, title)));
}

function restore() {
  moments = JSON.parse(localStorage.getItem(storageKey()) ?? "[]");
  show();
}

export function toggleCollected(hit) {
  const { video_id, thumbnail_id, path, start, end, time, query } = hit;
  const old = collected(hit);
  if (old) save(moments.filter((moment) => moment !== old));
  else save([...moments, { video_id, thumbnail_id, path, start, end, time, query }]);
}

export function trim(hit, span) {
  Object.assign(collected(hit) ?? {}, span);
  save(moments);
}

function save(changed, { redraw = true } = {}) {
  moments = changed;
  localStorage.setItem(storageKey(), JSON.stringify(moments));
  if (redraw) show();
}

function show() {
  byId("collected").textContent = moments.length;
  form.querySelector("button").disabled = !moments.length;
  byId("clear").disabled = !moments.length;
  const empty = make("li.dim", {}, "Nothing here yet. Press + on a result to keep it for export.");
  byId("moments").replaceChildren(...(moments.length ? moments.map(row) : [empty]));
  dispatchEvent(new Event("collectionchange"));
}

function row(moment, at) {
  const lasts = make("span.dim.figures.grow", {}, clock(moment.end - moment.start));
  const field = (end, label) => {
    const input = make("input.figures", { type: "number", min: 0, step: "any", value: moment[end], ariaLabel: label, title: label });
    input.onchange = () => {
      const span = { ...moment, [end]: input.valueAsNumber };
      if (span.start >= 0 && span.start < span.end) moment[end] = span[end];
      input.value = moment[end];
      lasts.textContent = clock(moment.end - moment.start);
      save(moments, { redraw: false });
    };
    return input;
  };
  const earlier = iconButton("up", "Move earlier", () => save(moments.toSpliced(at - 1, 2, moment, moments[at - 1])));
  earlier.disabled = at === 0;
  const name = make("span.one-line.grow", { title: moment.path }, fileName(moment.path));
  const title = make("div.row", {}, name, earlier, iconButton("close", "Remove", () => toggleCollected(moment)));
  const times = make("div.row", {}, field("start", "In, in seconds"), field("end", "Out, in seconds"), lasts);
  return make("li", {}, make("img", { src: thumbnail(moment.thumbnail_id), alt: "" }), make("div", {}, title, times));
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const button = form.querySelector("button");
  Object.assign(button, { disabled: true, textContent: "Exporting…" });
  try {
    // A library that was made again in the same folder gives old ids to other videos.
    for (const { video_id, path } of moments) {
      const video = await ask(`videos/${video_id}`);
      if (!video.paths.includes(path)) throw new Error(`${fileName(path)} has moved or been indexed again. Collect it anew.`);
    }
    const format = form.elements.format.value;
    const handles = form.elements.handles.valueAsNumber || 0;
    const reply = await send("export", {}, { json: { moments, format, handles } });
    const href = URL.createObjectURL(await reply.blob());
    make("a", { href, download: reply.headers.get("Content-Disposition").split('"')[1] }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  } finally {
    Object.assign(button, { disabled: false, textContent: "Export" });
  }
};
byId("open-collection").onclick = () => dialog.showModal();
byId("clear").onclick = () => {
  if (confirm("Remove every collected moment?")) save([]);
};
addEventListener("storage", () => {
  if (shared.library) restore();
});
