// The search view: the box, its filters, and the grid of moments.

import { ask, shared, thumbnail } from "./api.js";
import { isCollected, toggleCollected } from "./collection.js";
import { byId, clock, counted, fileName, icon, iconButton, isTyping, length, make } from "./dom.js";
import { Playback } from "./playback.js";
import { openPlayer } from "./player.js";
import { drawStrip, markSpan } from "./strip.js";

const PAGE = 24;
const MOST_HITS = 900;
const HOVER_MILLISECONDS = 140;
const FILTERS = ["by", "path", "all", "then", "without", "since", "until", "min_duration", "max_duration"];
const form = byId("query");
const box = form.elements.q;
const grid = byId("hits");
let upload = null;
let like = null;
let pending = null;
let preview = null;
// The thumbnail ids of hits that were marked, and the words that they were marked for.
let marks = { q: "", right: [], wrong: [] };

export function showHoldings() {
  byId("holdings").textContent = `${counted(shared.library.videos, "video")}, ${length(shared.library.seconds)} of footage`;
}

export function showSearch(parameters) {
  showHoldings();
  const folders = [...new Set([...shared.library.roots, parameters.get("path")])].filter(Boolean);
  form.elements.path.replaceChildren(new Option("Every folder", ""), ...folders.map((root) => new Option(fileName(root), root)));
  for (const name of ["q", ...FILTERS]) form.elements[name].value = parameters.get(name) ?? "";
  like = parameters.get("like");
  marks = { q: box.value, right: parameters.getAll("right"), wrong: parameters.getAll("wrong") };
  showMarks();
  if (!parameters.has("upload")) upload = null;
  if (FILTERS.some((name) => parameters.get(name))) showFilters(true);
  showExample();
  const idle = !(box.value.trim() || like || upload);
  byId("search").classList.toggle("idle", idle);
  document.title = box.value ? `${box.value} - Kinodex` : "Kinodex";
  if (!idle) return run(PAGE);
  pending?.abort();
  grid.replaceChildren();
  byId("verdict").textContent = "";
  byId("more").hidden = true;
  box.focus();
}

function submit() {
  const filled = [...new FormData(form)].filter(([, value]) => value.trim());
  const parameters = new URLSearchParams(filled);
  if (like) parameters.set("like", like);
  if (upload) parameters.set("upload", 1);
  if (marks.q !== box.value) forgetMarks();
  for (const verdict of ["right", "wrong"]) {
    for (const id of marks[verdict]) parameters.append(verdict, id);
  }
  shared.navigate(parameters);
}

function forgetMarks() {
  marks = { q: box.value, right: [], wrong: [] };
}

function toggleMark(hit, verdict) {
  const id = String(hit.thumbnail_id);
  const wasMarked = marks[verdict].includes(id);
  marks.right = marks.right.filter((other) => other !== id);
  marks.wrong = marks.wrong.filter((other) => other !== id);
  if (!wasMarked) marks[verdict].push(id);
  submit();
}

function showMarks() {
  const count = marks.right.length + marks.wrong.length;
  byId("forget-marks").hidden = !count;
  byId("forget-marks").textContent = `Forget ${counted(count, "mark")}`;
}

function searchByExample(file, thumbnailId) {
  upload = file;
  like = thumbnailId;
  box.value = "";
  form.elements.then.value = "";
  forgetMarks();
  submit();
}

export function searchByFile(file) {
  searchByExample(file, null);
}

function moreLike(hit) {
  searchByExample(null, hit.thumbnail_id);
  scrollTo(0, 0);
}

async function run(k) {
  pending?.abort();
  pending = new AbortController();
  const { signal } = pending;
  const asked = { ...Object.fromEntries(new FormData(form)), q: box.value.trim(), like, right: marks.right, wrong: marks.wrong };
  if (!asked.all) asked.k = k;
  const find = (more) => ask("search", { ...asked, ...more }, upload ? { method: "POST", body: upload, signal } : { signal });
  const verdict = byId("verdict");
  grid.ariaBusy = true;
  let hits = [];
  let trouble = null;
  try {
    ({ hits } = await find());
  } catch (error) {
    if (signal.aborted) return;
    trouble = error.message;
  }
  const good = hits.filter((hit) => hit.confident).length;
  verdict.textContent = trouble ?? summary(asked, hits.length, good);
  verdict.classList.toggle("weak", !good);
  stopPreview();
  const context = searchContext(asked, hits, find, signal);
  grid.replaceChildren(...hits.map((hit, at) => card(hit, at, context)));
  grid.ariaBusy = false;
  Object.assign(byId("more"), { hidden: Boolean(asked.all) || hits.length < k || k > MOST_HITS, onclick: () => run(k + 2 * PAGE) });
  // The strips wait for the thumbnails, which matter more.
  await Promise.allSettled([...grid.querySelectorAll("img")].slice(0, PAGE).map((image) => image.decode()));
  const strips = [...grid.querySelectorAll(".strip")];
  for (const [at, hit] of signal.aborted ? [] : hits.entries()) await context.paint(strips[at], hit);
}

function summary(asked, count, good) {
  if (good) return counted(good, "strong result");
  if (count) return "Nothing matches well. These are the nearest.";
  if (/["“]/.test(asked.q)) return "Nothing says those words. Without quotes, pictures are searched too.";
  return asked.all ? "Nothing matches well." : "No video is within these filters.";
}

// What the cards and the player need to know of one search. Each thing is asked for once.
function searchContext(asked, hits, find, signal) {
  const kept = new Map();
  const once = (key, make) => kept.get(key) ?? kept.set(key, make()).get(key);
  const steps = (hit) => once(`steps ${hit.video_id}`, async () => {
    const example = asked.like ?? (asked.q ? null : hits[0].thumbnail_id);
    return (await ask("profile", { video_id: hit.video_id, q: asked.q, like: example }, { signal })).steps;
  });
  const best = () => once("best", async () => (await Promise.all(hits.slice(0, 3).map(steps))).flat().reduce((most, step) => Math.max(most, step.score), -1));
  const video = (hit) => once(`video ${hit.video_id}`, () => ask(`videos/${hit.video_id}`));
  return {
    hits,
    moreLike,
    video,
    explanation: async (at) => {
      const explained = (await once("explained", () => find({ explain: true }))).hits;
      return explained.find((hit) => hit.thumbnail_id === hits[at].thumbnail_id)?.explanation;
    },
    paint: async (strip, hit, span = hit) => {
      const { duration } = await video(hit);
      drawStrip(strip, await steps(hit), duration, { best: await best(), hasWords: Boolean(asked.q) });
      markSpan(strip, span, duration);
    },
  };
}

function card(hit, at, context) {
  const name = fileName(hit.path);
  const span = `${clock(hit.start)} – ${clock(hit.end)}`;
  const image = make("img", { src: thumbnail(hit.thumbnail_id), alt: "", draggable: false });
  const play = () => {
    stopPreview();
    openPlayer(context, at);
  };
  const screen = make("button.screen", { ariaLabel: `Play ${name}, ${span}`, onclick: play }, image, make("span.badge.figures", {}, span));
  image.onload = () => screen.classList.toggle("upright", image.naturalWidth < 1.2 * image.naturalHeight);
  if (hit.online) {
    screen.onpointerenter = (event) => {
      if (event.pointerType === "mouse") startPreview(screen, hit, context);
    };
    screen.onpointerleave = stopPreview;
  } else {
    context.video(hit).then(({ drive }) => screen.append(make("span.badge.note.one-line", {}, `Offline: ${drive}`)));
  }
  const collect = iconButton("plus", "Collect", () => toggleCollected(hit));
  collect.classList.add("collect");
  collect.refresh = () => {
    collect.ariaPressed = isCollected(hit);
    collect.replaceChildren(icon(isCollected(hit) ? "check" : "plus"));
  };
  collect.refresh();
  const words = hit.words && make("p.words.one-line", { title: hit.words }, make("span.tag", {}, hit.matched.join(" + ")), hit.words);
  const about = make("div.about", {}, make("span.one-line.grow", { title: hit.path }, name), iconButton("like", "More like this", () => moreLike(hit)), collect);
  const right = iconButton("right", "This is what I mean", () => toggleMark(hit, "right"));
  right.ariaPressed = marks.right.includes(String(hit.thumbnail_id));
  const wrong = iconButton("wrong", "Not this", () => toggleMark(hit, "wrong"));
  const facts = [`${Math.round(100 * hit.probability)}% likely`];
  if (hit.also_in.length) facts.push(`also in ${counted(hit.also_in.length, "file")}`);
  const judged = make("div.about", {}, make("span.one-line.grow.dim", { title: hit.also_in.join("\n") }, facts.join(", ")), right, wrong);
  const item = make(hit.confident ? "li.hit" : "li.hit.weak", {}, screen, make("div.strip"), about, judged, words);
  item.onkeydown = (event) => {
    const actions = { c: toggleCollected, m: moreLike, y: right.onclick, n: wrong.onclick };
    if (!isTyping(event)) actions[event.key.toLowerCase()]?.(hit);
  };
  return item;
}

function startPreview(screen, hit, context) {
  stopPreview();
  const mine = {};
  preview = mine;
  mine.timer = setTimeout(async () => {
    const video = await context.video(hit);
    if (preview !== mine) return;
    const playback = new Playback(video, { muted: true, poster: thumbnail(hit.thumbnail_id) });
    mine.playback = playback;
    playback.element.ontimeupdate = () => {
      if (playback.time < Math.min(hit.end, video.duration - 0.1)) return;
      playback.seek(hit.start);
      playback.play();
    };
    screen.append(playback.element);
    playback.seek(hit.start);
    playback.play();
  }, HOVER_MILLISECONDS);
}

function stopPreview() {
  clearTimeout(preview?.timer);
  preview?.playback?.dispose();
  preview = null;
}

function showExample() {
  const example = byId("example");
  const isPicture = upload?.type.startsWith("image/");
  example.hidden = !(like || upload);
  if (example.hidden) return;
  const picture = (like || isPicture) && make("img", { alt: "", src: like ? thumbnail(like) : URL.createObjectURL(upload) });
  if (isPicture) picture.onload = () => URL.revokeObjectURL(picture.src);
  const remove = iconButton("close", "Remove", () => {
    upload = null;
    like = null;
    submit();
  });
  example.replaceChildren(picture || icon("film"), make("span.one-line", {}, upload?.name ?? "Like this"), remove);
}

function showFilters(shown) {
  byId("filters").hidden = !shown;
  byId("toggle-filters").ariaExpanded = shown;
}

function moveFocus(event) {
  const screens = [...grid.querySelectorAll(".screen")];
  const columns = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  if (!step) return;
  event.preventDefault();
  const to = screens.findIndex((screen) => screen.parentElement.contains(event.target)) + step;
  (to < 0 ? box : screens[to])?.focus();
}

form.onsubmit = (event) => {
  event.preventDefault();
  submit();
};
byId("forget-marks").onclick = () => {
  forgetMarks();
  submit();
};
box.onkeydown = (event) => {
  if (event.key !== "ArrowDown") return;
  event.preventDefault();
  grid.querySelector(".screen")?.focus();
};
grid.onkeydown = moveFocus;
byId("filters").onchange = submit;
byId("toggle-filters").onclick = () => showFilters(byId("filters").hidden);
byId("choose-file").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  if (target.files[0]) searchByFile(target.files[0]);
  target.value = "";
};
addEventListener("collectionchange", () => grid.querySelectorAll(".collect").forEach((button) => button.refresh()));
