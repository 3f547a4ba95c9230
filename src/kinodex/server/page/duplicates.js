// The duplicates view: each group, and two of its copies playing in step.

import { ask, thumbnail } from "./api.js";
import { byId, clock, counted, fileName, icon, make, size } from "./dom.js";
import { Playback } from "./playback.js";

const MOST_GROUPS = 500, DRIFT_SECONDS = 0.15;
let playbacks = [], turn = 0;

export async function showDuplicates() {
  const mine = ++turn;
  byId("spare").textContent = "Comparing your videos. On a large library this takes minutes…";
  const { groups, videos, unchecked } = await ask("duplicates").catch((error) => {
    byId("spare").textContent = error.message;
    throw error;
  });
  if (mine !== turn) return;
  const spare = size(groups.reduce((total, group) => total + group.spare_bytes, 0));
  const shown = groups.length > MOST_GROUPS ? ` The largest ${MOST_GROUPS} are shown.` : "";
  const found = groups.length ? `${counted(groups.length, "group")}. Dropping what is proved spare would free ${spare}. Kinodex deletes nothing.${shown}` : "No video here is a copy of another.";
  const leftOut = Object.keys(unchecked).length;
  byId("spare").textContent = leftOut ? `${found} ${counted(leftOut, "file")} could not be checked.` : found;
  const buttons = groups.slice(0, MOST_GROUPS).map((group) => {
    const facts = make("span.row.dim.small", {}, make("span.tag", {}, group.kind), `${counted(group.paths.length, "file")} · ${size(group.spare_bytes)}`);
    const button = make("button", {}, make("b.one-line", {}, fileName(group.keep)), facts);
    button.onclick = () => {
      for (const other of buttons) other.ariaCurrent = other === button;
      compare(group, group.matches[0], videos);
    };
    return button;
  });
  byId("groups").replaceChildren(...buttons.map((button) => make("li", {}, button)));
  buttons[0]?.click();
}

export function leaveDuplicates() {
  turn++;
  stop();
  byId("groups").replaceChildren();
}

function stop() {
  for (const playback of playbacks) playback?.dispose();
  playbacks = [];
  byId("comparison").replaceChildren();
}

function compare(group, match, videos) {
  stop();
  if (!match) return;
  const forwards = match.speed > 0, seconds = match.end - match.start, ratio = (match.query_end - match.query_start) / seconds;
  const timesAt = (done) => [match.start + done, forwards ? match.query_start + done * ratio : match.query_end - done * ratio];
  const sides = [match.path, match.query].map((path, side) => {
    const video = videos[path], playback = (playbacks[side] = video.online ? new Playback(video, { muted: side > 0 }) : null);
    const screen = make("div.screen", {}, playback?.element ?? make("span.badge.note", {}, `Offline: ${video.drive}`));
    if (!playback) showStill(screen, video, timesAt(0)[side]);
    const role = path === group.keep ? "keep" : group.drop.includes(path) ? "drop" : "also";
    const title = make("div.row", {}, make(`span.tag.${role}`, {}, role), make("b.one-line", {}, fileName(path)));
    const facts = make("p.dim.small", {}, `${video.width} × ${video.height} · ${clock(video.duration)} · ${path}`);
    const why = group.drop_reasons[path] ?? (group.differences[path] && `stays: ${group.differences[path].join("; ")}`);
    return make("figure", {}, screen, make("figcaption", {}, title, facts, why && make("p.small", {}, why)));
  });
  const [leader, follower] = playbacks;
  const slider = make("input", { type: "range", min: 0, max: seconds, step: "any", value: 0, ariaLabel: "Position" });
  const position = make("span.figures.dim", {}, `${clock(0)} / ${clock(seconds)}`), button = make("button", { ariaLabel: "Play or pause" }, icon("play"));
  const seek = (done) => timesAt(done).forEach((time, side) => playbacks[side]?.seek(time));
  const play = (playing) => {
    leader?.play(playing);
    // Nothing plays backwards, so a reversed copy follows by seeking.
    follower?.play(playing && (forwards || !leader));
    button.replaceChildren(icon(playing ? "pause" : "play"));
  };
  button.onclick = () => play(!(leader ?? follower)?.playing);
  slider.oninput = () => seek(slider.valueAsNumber);
  leader?.element.addEventListener("timeupdate", () => {
    const done = Math.max(leader.time - match.start, 0);
    if (done >= seconds - 0.1 && leader.playing) return play(false), seek(0);
    slider.value = done;
    position.textContent = `${clock(done)} / ${clock(seconds)}`;
    if (!follower || follower.element.readyState < 3) return;
    const behind = timesAt(done)[1] - follower.time;
    // A small drift is made up by speed, which does not stutter as a seek does.
    follower.element.playbackRate = Math.min(Math.max(ratio * (1 + behind), 0.1), 8);
    if (Math.abs(behind) > (follower.playing ? 4 : 1) * DRIFT_SECONDS) follower.seek(timesAt(done)[1]);
  });
  seek(0);
  const others = group.matches.slice(0, 20).map((other) => {
    const label = `${fileName(other.query)}, ${clock(other.query_start)}`;
    return make("button", { disabled: other === match, onclick: () => compare(group, other, videos) }, label);
  });
  const why = make("p.dim", {}, `Keep ${fileName(group.keep)}: ${group.reason}.`);
  const controls = make("div.row", {}, button, slider, position);
  byId("comparison").append(make("div.panel", {}, make("div.pair", {}, ...sides), controls, why, others.length > 1 && make("div.row.wrap", {}, ...others)));
}

async function showStill(screen, video, seconds) {
  const { steps } = await ask("profile", { video_id: video.id });
  const step = steps.find(({ end }) => end > seconds) ?? steps[0];
  if (step) screen.prepend(make("img", { src: thumbnail(step.thumbnail_id), alt: "" }));
}
