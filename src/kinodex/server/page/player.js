// One hit, large: playing from its first second, with its strip, its trim and why it was found.

import { thumbnail } from "./api.js";
import { collected, isCollected, toggleCollected, trim } from "./collection.js";
import { byId, clock, fileName, icon, isTyping, make } from "./dom.js";
import { Playback } from "./playback.js";
import { markSpan } from "./strip.js";

const dialog = byId("player");
const strip = byId("player-strip");
let current = null;

export async function openPlayer(context, at) {
  const hit = context.hits[at];
  if (!hit) return;
  const video = await context.video(hit);
  const { start, end } = collected(hit) ?? hit;
  const poster = thumbnail(hit.thumbnail_id);
  current?.playback?.dispose();
  const playback = video.online ? new Playback(video, { poster }) : null;
  const mine = { context, at, hit, video, playback, span: { start, end } };
  current = mine;
  const offline = () => [make("img", { src: poster, alt: "" }), make("span.badge.note", {}, `Offline. Connect ${video.drive} to play it.`)];
  byId("screen").replaceChildren(...(playback ? [playback.element] : offline()));
  byId("player-name").textContent = fileName(hit.path);
  byId("player-path").textContent = `${hit.path} · ${video.width} × ${video.height}`;
  byId("why").replaceChildren();
  strip.replaceChildren(make("div.head"));
  if (!dialog.open) dialog.showModal();
  byId("play").disabled = !playback;
  strip.focus({ focusVisible: false });
  if (playback) {
    playback.element.onclick = toggle;
    for (const change of ["timeupdate", "play", "pause"]) playback.element.addEventListener(change, refresh);
    playback.seek(start);
    playback.play();
  }
  refresh();
  await context.paint(strip, hit, mine.span);
  const explanation = await context.explanation(at);
  if (current === mine && explanation) byId("why").replaceChildren(...reasons(hit, explanation));
}

function reasons(hit, { frames, words, concepts }) {
  const bar = (share) => {
    const element = make("div.bar");
    element.style.width = `${100 * Math.max(share, 0)}%`;
    return element;
  };
  const best = (shares, count) => [...shares].sort((a, b) => b.weight - a.weight).slice(0, count);
  const frame = ({ thumbnail_id, time, weight, caption }) => {
    const text = make("span", {}, make("b.figures", {}, `${clock(time)} · ${Math.round(100 * weight)}%`), caption && make("div", {}, caption), bar(weight));
    return make("li", {}, make("button.quiet", { onclick: () => seek(time) }, make("img", { src: thumbnail(thumbnail_id), alt: "" }), text));
  };
  const word = ({ term, weight }) => make("li", {}, make("span.one-line", {}, term), bar(weight / Math.max(best(words, 1)[0].weight, 1e-6)));
  const sections = [
    [hit.words, `Matched by ${hit.matched.join(" and ")}`, () => make("p", {}, hit.words)],
    [true, "Best frames", () => make("ul.frames", {}, ...best(frames, 3).map(frame))],
    [words.length > 1, "Words that mattered", () => make("ul.shares", {}, ...best(words, 5).map(word))],
    [hit.also_in.length, "The same footage is also in", () => make("div", {}, ...hit.also_in.map((path) => make("p.dim.small", {}, path)))],
    [true, "Concepts", () => make("div.chips", {}, ...concepts.map(({ term }) => make("span.tag", {}, term)))],
  ];
  return sections.flatMap(([shown, title, body]) => (shown ? [make("h3", {}, title), body()] : []));
}

const time = () => current.playback?.time ?? current.hit.time;

function refresh() {
  if (!current) return;
  const { hit, video, span, playback } = current;
  markSpan(strip, span, video.duration);
  strip.querySelector(".head").style.left = `${(100 * time()) / video.duration}%`;
  Object.assign(strip, { ariaValueMax: video.duration, ariaValueNow: time().toFixed(1), ariaValueText: clock(time()) });
  byId("position").textContent = `${clock(time())} / ${clock(video.duration)}`;
  byId("mark-in").lastElementChild.textContent = clock(span.start);
  byId("mark-out").lastElementChild.textContent = clock(span.end);
  // Only when they change: a click is lost if what it began on is replaced.
  const symbol = playback?.playing ? "pause" : "play";
  const label = isCollected(hit) ? "Collected" : "Collect";
  if (current.symbol !== symbol) byId("play").replaceChildren(icon(symbol));
  current.symbol = symbol;
  if (byId("player-collect").textContent !== label) byId("player-collect").replaceChildren(icon(isCollected(hit) ? "check" : "plus"), label);
}

function seek(seconds) {
  current.playback?.seek(seconds);
  refresh();
}

function toggle() {
  current.playback?.play(!current.playback.playing);
  refresh();
}

function mark(end) {
  const { span, video, hit } = current;
  span[end] = Number(time().toFixed(3));
  if (span.end <= span.start) Object.assign(span, end === "start" ? { end: video.duration } : { start: 0 });
  trim(hit, span);
  refresh();
}

function collect() {
  toggleCollected({ ...current.hit, ...current.span });
  refresh();
}

function moreLike() {
  const { context, hit } = current;
  dialog.close();
  context.moreLike(hit);
}

const KEYS = {
  " ": toggle,
  i: () => mark("start"),
  o: () => mark("end"),
  c: collect,
  m: moreLike,
  arrowleft: () => seek(time() - 1),
  arrowright: () => seek(time() + 1),
  arrowup: () => openPlayer(current.context, current.at - 1),
  arrowdown: () => openPlayer(current.context, current.at + 1),
};
dialog.onkeydown = (event) => {
  const action = KEYS[event.key.toLowerCase()];
  if (!action || isTyping(event) || (event.key === " " && event.target.matches("button"))) return;
  event.preventDefault();
  action();
};
dialog.onclose = () => {
  current?.playback?.dispose();
  current = null;
};
strip.onpointerdown = (event) => {
  const { left, width } = strip.getBoundingClientRect();
  seek(((event.clientX - left) / width) * current.video.duration);
};
byId("play").onclick = toggle;
byId("mark-in").onclick = KEYS.i;
byId("mark-out").onclick = KEYS.o;
byId("player-collect").onclick = collect;
byId("player-like").onclick = moreLike;
