// Two videos side by side, playing the span that they share in step.

import { frame } from "../common/api.js";
import { icon, make, picture, setIcon } from "../common/dom.js";
import { clamp, clock } from "../common/format.js";
import { Playback } from "../player/playback.js";
import { audibleSourceOf } from "../player/source.js";
import { troubleBadge } from "../player/trouble.js";

const DRIFT_SECONDS = 0.15;
// While both play, this many times as much drift is made up by speed, which does not stutter as a seek does.
const DRIFT_WHILE_PLAYING = 4;
const END_SECONDS = 0.1;

// A side has a `span`, a `caption`, a `still`, a `source` unless it cannot be played, and perhaps a `badge`.
export async function sideOf(video, span, caption) {
  return {
    span,
    caption,
    source: video.online ? await audibleSourceOf(video) : null,
    still: frame(video.id, span.start),
    badge: troubleBadge(video),
  };
}

class Pair {
  #leader;
  #follower;
  #isReversed;
  #slider = make("input", { type: "range", min: 0, max: 1, step: 0.002, value: 0, ariaLabel: "Position" });
  #button = make("button", { ariaLabel: "Play or pause" }, icon("play"));

  // The first side that can be played is heard, and the other follows it.
  constructor(given, { isReversed }) {
    const sides = given.map(withPlayback);
    [this.#leader, this.#follower] = sides.filter((side) => side.playback);
    this.#isReversed = isReversed;
    const controls = make("div.row", { hidden: !this.#leader }, this.#button, this.#slider);
    this.element = make("div.stack", {}, make("div.pair", {}, ...sides.map(figure)), controls);
    if (!this.#leader) return;
    this.#follower?.playback.set({ muted: true });
    this.#seek(0);
    this.#leader.playback.onchange = () => this.#keepInStep();
    this.#button.onclick = () => this.#play(!this.#leader.playback.playing);
    this.#slider.oninput = () => this.#scrub();
    this.#slider.onchange = () => this.#seek(this.#slider.valueAsNumber);
  }

  dispose() {
    this.#leader?.playback.dispose();
    this.#follower?.playback.dispose();
  }

  // `share` is how far the leader is through its span.
  #timeOf(side, share) {
    const own = side === this.#follower && this.#isReversed ? 1 - share : share;
    return side.span.start + own * secondsOf(side);
  }

  get #share() {
    return clamp((this.#leader.playback.time - this.#leader.span.start) / secondsOf(this.#leader), 0, 1);
  }

  get #playable() {
    return [this.#leader, this.#follower].filter(Boolean);
  }

  #seek(share) {
    for (const side of this.#playable) side.playback.seek(this.#timeOf(side, share));
  }

  // A transcode is asked for only where the drag ends.
  #scrub() {
    const share = this.#slider.valueAsNumber;
    this.#play(false);
    if (this.#playable.every((side) => side.playback.holds(this.#timeOf(side, share)))) this.#seek(share);
    this.#slider.value = share;
  }

  #isAtEnd() {
    return this.#leader.playback.time >= this.#leader.span.end - END_SECONDS;
  }

  #play(playing) {
    if (playing && this.#isAtEnd()) this.#seek(0);
    // Nothing plays backwards, so a reversed copy follows by seeking.
    this.#follower?.playback.play(playing && !this.#isReversed);
    this.#leader.playback.play(playing);
  }

  #keepInStep() {
    const { playback } = this.#leader;
    if (playback.playing && this.#isAtEnd()) return this.#play(false);
    setIcon(this.#button, playback.playing ? "pause" : "play");
    if (!this.#slider.matches(":active")) this.#slider.value = this.#share;
    for (const side of this.#playable) side.position.textContent = clock(this.#timeOf(side, this.#share));
    if (this.#follower?.playback.hasFrame) this.#catchUp();
  }

  #catchUp() {
    const { playback } = this.#follower;
    const wanted = this.#timeOf(this.#follower, this.#share);
    const behind = wanted - playback.time;
    const speed = secondsOf(this.#follower) / secondsOf(this.#leader);
    playback.set({ playbackRate: clamp(speed * (1 + behind), 0.25, 4) });
    if (playback.playing && !this.#leader.playback.playing) playback.play(false);
    if (Math.abs(behind) > (playback.playing ? DRIFT_WHILE_PLAYING : 1) * DRIFT_SECONDS) playback.seek(wanted);
  }
}

const secondsOf = ({ span }) => span.end - span.start;

function withPlayback(side) {
  const playback = side.source && new Playback(side.source, { poster: side.still, until: side.span.end });
  return { ...side, playback, position: make("span.badge.figures", {}, clock(side.span.start)) };
}

function figure({ playback, still, badge, position, caption }) {
  const screen = make("div.screen", {}, playback?.element ?? picture(still), badge, position);
  return make("figure", {}, screen, make("figcaption", {}, ...caption));
}

// Where a view shows its pair. A pair that is asked for while another is still being made takes its place.
export class PairSlot {
  element = make("div");
  #pair = null;
  #turn = 0;

  async show(sides, options) {
    const turn = ++this.#turn;
    const ready = await Promise.all(sides);
    if (turn !== this.#turn) return;
    this.clear();
    this.#pair = new Pair(ready, options);
    this.element.append(this.#pair.element);
  }

  clear() {
    this.#turn++;
    this.#pair?.dispose();
    this.#pair = null;
    this.element.replaceChildren();
  }
}
