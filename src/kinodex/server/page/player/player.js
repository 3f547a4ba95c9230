// One hit, large: playing from its first second, with its strip, its trim and why it was found.

import { isCollected, momentsOf, toggleMoment } from "../collections/store.js";
import { withEnd } from "../collections/spans.js";
import { thumbnail } from "../common/api.js";
import { byId, fill, isShortcut, make, picture, setIcon, setText } from "../common/dom.js";
import { clamp, clock, dotted } from "../common/format.js";
import { linkTo, openDialog } from "../common/history.js";
import { fileName } from "../common/paths.js";
import { onDrag } from "./dragging.js";
import { Playback } from "./playback.js";
import { facts, reasons } from "./reasons.js";
import { audibleSourceOf, canPlay } from "./source.js";
import { place } from "./strip.js";
import { troubleBadge, troubleNotice } from "./trouble.js";
import { controlVolumeOf } from "./volume.js";

const SHORTEST_SECONDS = 0.04;
const dialog = byId("player");
const strip = byId("player-strip");
let current = null;

// `around` is the list that the hit is in: its `neighbour` of a hit, `moreLike`, and `left` for when the player closes.
export async function openPlayer(hit, search, around) {
  current?.playback?.dispose();
  const mine = { hit, search, around, span: { start: hit.start, end: hit.end } };
  current = mine;
  showHit(hit);
  await openDialog(dialog);
  strip.focus({ focusVisible: false });
  // Asked anew each time, since a drive may have been connected.
  const video = await search.videoNow(hit);
  const source = canPlay(video) ? await audibleSourceOf(video) : null;
  if (current !== mine) return;
  showVideo(video, source);
  const paint = await search.painter(hit);
  if (current !== mine) return;
  paint(strip);
  const explanation = await search.explanation(hit);
  if (current === mine && explanation) fill(byId("why"), ...facts(hit), ...reasons(explanation, seek));
}

function showHit(hit) {
  fill(byId("screen"), picture(thumbnail(hit.thumbnail_id)));
  fill(byId("why"), ...facts(hit));
  strip.querySelector("svg")?.remove();
  byId("player-name").textContent = fileName(hit.path);
  byId("player-path").textContent = hit.path;
  byId("player-trace").href = linkTo({ view: "trace", video: hit.video_id });
}

function showVideo(video, source) {
  const { hit, search, around, span } = current;
  current.video = video;
  byId("player-path").textContent = dotted(hit.path, `${video.width} × ${video.height}`);
  byId("play").disabled = !source;
  if (source) {
    const playback = new Playback(source, { poster: thumbnail(hit.thumbnail_id) });
    current.playback = playback;
    playback.onchange = refresh;
    playback.element.onclick = toggle;
    fill(byId("screen"), playback.element, troubleBadge(video));
    controlVolumeOf(playback);
    playback.seek(span.start);
    playback.play();
  } else {
    const retry = () => {
      if (current?.hit === hit) return openPlayer(hit, search, around);
    };
    byId("screen").append(troubleNotice(video, retry));
  }
  showCollected();
  refresh();
}

const time = () => current.dragged ?? current.playback?.time ?? current.hit.time;

const moment = () => ({ ...current.hit, ...current.span });

function refresh() {
  if (!current?.video) return;
  const { video, span, playback } = current;
  place(strip.querySelector(".span"), span, video.duration);
  place(strip.querySelector(".head"), { start: time() }, video.duration);
  strip.ariaValueMax = video.duration;
  strip.ariaValueNow = time().toFixed(1);
  strip.ariaValueText = clock(time());
  byId("position").textContent = `${clock(time())} / ${clock(video.duration)}`;
  setText(byId("mark-in").lastElementChild, clock(span.start));
  setText(byId("mark-out").lastElementChild, clock(span.end));
  setIcon(byId("play"), playback?.playing ? "pause" : "play");
  const collected = isCollected(moment());
  setIcon(byId("player-collect"), collected ? "check" : "plus");
  setText(byId("player-collect").lastElementChild, collected ? "Collected" : "Collect");
}

function showCollected() {
  if (!current?.video) return;
  const { id, duration } = current.video;
  fill(strip.querySelector(".pieces"), ...momentsOf(id).map((each) => place(make("div"), each, duration)));
  refresh();
}

function seek(seconds) {
  current.playback?.seek(seconds);
}

function toggle() {
  current.playback?.play(!current.playback.playing);
}

function setEnd(which, seconds) {
  const { duration } = current.video;
  const earliest = which === "start" ? 0 : SHORTEST_SECONDS;
  const latest = which === "start" ? duration - SHORTEST_SECONDS : duration;
  current.span = withEnd(current.span, which, clamp(seconds, earliest, latest), duration);
  refresh();
}

function step(by) {
  const { hit, search, around } = current;
  const neighbour = around.neighbour(hit, by);
  if (neighbour) return openPlayer(neighbour, search, around);
}

function toggleFullScreen() {
  return document.fullscreenElement ? document.exitFullscreen() : byId("stage").requestFullscreen();
}

const KEYS = {
  " ": toggle,
  i: () => setEnd("start", time()),
  o: () => setEnd("end", time()),
  c: () => toggleMoment(moment()),
  m: () => current.around.moreLike(current.hit),
  f: toggleFullScreen,
  arrowleft: () => seek(time() - 1),
  arrowright: () => seek(time() + 1),
  arrowup: () => step(-1),
  arrowdown: () => step(1),
};
const BUTTONS = {
  play: " ",
  "mark-in": "i",
  "mark-out": "o",
  "player-collect": "c",
  "player-like": "m",
  "full-screen": "f",
};

function press(key) {
  const needsVideo = key === "i" || key === "o";
  if (current && (current.video || !needsVideo)) KEYS[key]();
}

function dragTo(share, grabbed) {
  if (!current?.video) return;
  const seconds = share * current.video.duration;
  current.dragged = seconds;
  if (grabbed.dataset.end) setEnd(grabbed.dataset.end, seconds);
  // A transcode is asked for only where the drag ends.
  if (current.playback?.holds(seconds)) seek(seconds);
  refresh();
}

function endDrag(share) {
  if (!current?.video) return;
  current.dragged = null;
  seek(share * current.video.duration);
  refresh();
}

for (const [id, key] of Object.entries(BUTTONS)) byId(id).onclick = () => press(key);
onDrag(strip, { move: dragTo, release: endDrag });
byId("full-screen").hidden = !document.fullscreenEnabled;
dialog.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  if (!Object.hasOwn(KEYS, key) || !isShortcut(event)) return;
  if (key === " " && event.target.matches("button")) return;
  if (key.startsWith("arrow") && event.target.matches("input")) return;
  event.preventDefault();
  press(key);
};
dialog.onclose = () => {
  if (dialog.open || !current) return;
  if (document.fullscreenElement) document.exitFullscreen();
  current.playback?.dispose();
  current.around.left(current.hit);
  current = null;
};
addEventListener("collectionchange", showCollected);
