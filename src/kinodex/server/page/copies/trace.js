// The trace view: where each part of a clip comes from, with the two side by side.

import { collect } from "../collections/store.js";
import { address, ask, frame, remembered, uploadRoute } from "../common/api.js";
import { byId, fill, make, markCurrent, picture, tag } from "../common/dom.js";
import { clock, counted, dotted, percent, spanText } from "../common/format.js";
import { linkTo } from "../common/history.js";
import { fileLabel, fileName } from "../common/paths.js";
import { toast } from "../common/toast.js";
import { audibleSourceOfUpload } from "../player/source.js";
import { place } from "../player/strip.js";
import { troubleBadge } from "../player/trouble.js";
import { byStart, coveredSeconds, inLanes } from "./lanes.js";
import { PairSlot, sideOf } from "./pair.js";

// A speed this near to 1 is not worth a word.
const SAME_SPEED = 0.03;
const slot = new PairSlot();
// An upload never changes, and Back should not wait for it to be traced again.
let tracesOfUploads = null;
let turn = 0;

const spanInClip = (copy) => ({ start: copy.query_start, end: copy.query_end });

export async function showTrace(parameters) {
  leaveTrace();
  const mine = turn;
  const upload = parameters.get("upload");
  const videoId = parameters.get("video");
  byId("drop-zone").classList.toggle("roomy", !(upload || videoId));
  if (!(upload || videoId)) return;
  const status = byId("trace-status");
  status.textContent = "Looking for its footage in the library…";
  status.ariaBusy = true;
  try {
    const traced = upload ? await traceUpload(upload) : await traceVideo(videoId);
    if (mine === turn) show(traced);
  } catch (error) {
    if (mine === turn) status.textContent = error.message;
  }
  if (mine === turn) status.ariaBusy = false;
}

export function leaveTrace() {
  turn++;
  slot.clear();
  byId("traced").hidden = true;
  byId("trace-actions").hidden = true;
  byId("trace-status").textContent = "";
  byId("trace-status").ariaBusy = false;
}

export function forgetTraces() {
  tracesOfUploads = remembered((upload) => ask("copies", { upload }));
}

async function traceUpload(id) {
  const clip = await ask(uploadRoute(id));
  return {
    ...(await tracesOfUploads(id)),
    name: clip.name || "the clip",
    duration: clip.duration,
    likeness: linkTo({ upload: id }),
    side: async (span, caption) => ({
      span,
      caption,
      source: await audibleSourceOfUpload(clip),
      still: address(`${uploadRoute(id)}/still`, { time: span.start }),
    }),
  };
}

async function traceVideo(id) {
  const video = await ask(`videos/${encodeURIComponent(id)}`);
  return {
    ...(await ask("copies", { video_id: id })),
    name: fileName(video.path),
    duration: video.duration,
    likeness: null,
    side: (span, caption) => sideOf(video, span, caption),
  };
}

function show(traced) {
  const { name, duration, likeness } = traced;
  const lanes = inLanes(traced.copies, traced.videos);
  const copies = lanes.flat().sort(byStart);
  byId("trace-status").textContent = summary(name, copies, duration);
  byId("trace-actions").hidden = false;
  byId("look-alike").hidden = !likeness;
  byId("look-alike").href = likeness ?? "";
  byId("collect-sources").hidden = !copies.length;
  byId("collect-sources").onclick = async () => {
    await collect(lanes[0].map((copy) => ({ ...copy, query: name })));
    toast(`Collected ${counted(lanes[0].length, "span")}: the best source of each part.`);
  };
  if (!copies.length) return;
  const rows = copies.map((copy, at) => sourceRow(copy, at + 1, traced.videos[copy.path]));
  const segments = copies.map((copy, at) => segment(copy, at + 1, duration));
  const choose = (chosen) => {
    markCurrent(rows, chosen);
    markCurrent(segments, chosen);
    return compare(copies[chosen], traced);
  };
  for (const at of copies.keys()) {
    rows[at].onclick = () => choose(at);
    segments[at].onclick = () => choose(at);
  }
  fill(byId("sources"), ...rows.map((row) => make("li", {}, row)));
  fill(
    byId("timeline"),
    ...lanes.map((lane) => make("div.lane", {}, ...lane.map((copy) => segments[copies.indexOf(copy)]))),
  );
  byId("timeline-end").textContent = clock(duration);
  byId("traced").hidden = false;
  choose(0);
}

function summary(name, copies, duration) {
  if (!copies.length) return `No footage of ${name} was found in the library.`;
  const covered = coveredSeconds(copies);
  const sources = new Set(copies.flatMap(({ path, also_in }) => [path, ...also_in])).size;
  return `${percent(Math.min(covered / duration, 1))} of ${name} is in ${counted(sources, "file")} of the library.`;
}

function segment(copy, number, duration) {
  const ariaLabel = `${spanText(spanInClip(copy))}: ${fileName(copy.path)}`;
  return place(make("button", { ariaLabel, title: ariaLabel }, String(number)), spanInClip(copy), duration);
}

function edits({ edits, speed }) {
  const pace = Math.abs(Math.abs(speed) - 1) > SAME_SPEED && `${Math.abs(speed).toFixed(2)} × speed`;
  return [...edits, speed < 0 && "reversed", pace].filter(Boolean);
}

function sourceRow(copy, number, video) {
  const still = picture(frame(copy.video_id, (copy.start + copy.end) / 2));
  still.loading = "lazy";
  const screen = make("span.screen", {}, still, make("span.badge", {}, String(number)), troubleBadge(video));
  const times = make(
    "span.small",
    {},
    make("span.figures", {}, spanText(spanInClip(copy))),
    " is ",
    make("b.figures", {}, spanText(copy)),
  );
  const chips = make("span.chips", {}, ...edits(copy).map((edit) => tag(edit)));
  return make("button.entry", {}, screen, make("span.lines", {}, fileLabel(copy.path), times, chips));
}

function compare(copy, { name, side, videos }) {
  const clipCaption = [make("b.one-line", {}, name), make("p.dim.small", {}, spanText(spanInClip(copy)))];
  const facts = dotted(spanText(copy), `score ${copy.score.toFixed(2)}`);
  const sourceCaption = [make("b.one-line", { title: copy.path }, fileName(copy.path)), make("p.dim.small", {}, facts)];
  const sides = [side(spanInClip(copy), clipCaption), sideOf(videos[copy.path], copy, sourceCaption)];
  return slot.show(sides, { isReversed: copy.speed < 0 });
}

byId("trace-pair").append(slot.element);
forgetTraces();
