// A video element that plays any indexed file: directly if the browser can, and else through short transcodes.

import { address } from "./api.js";
import { make } from "./dom.js";

const BROWSER_CONTAINERS = /\.(mp4|m4v|mov|webm|mkv|ogv)$/i;
const FIRST_PIECE_SECONDS = 6;
const PIECE_SECONDS = 20;
const needsTranscode = new Set();

export class Playback {
  #offset = 0;
  #pieceEnd = 0;
  #wanted = 0;
  #playing = false;

  constructor(video, { muted = false, poster = "" } = {}) {
    this.video = video;
    this.direct = BROWSER_CONTAINERS.test(video.path) && !needsTranscode.has(video.id);
    this.element = make("video", { muted, poster, playsInline: true, preload: "auto" });
    this.element.onerror = () => this.#fallBack();
    // With a codec that it lacks, a browser may play the sound alone and report no error.
    this.element.onloadedmetadata = () => {
      if (!this.element.videoWidth) this.#fallBack();
    };
    this.element.onended = () => {
      if (!this.direct && this.#pieceEnd < video.duration - 0.2) this.#load(this.#pieceEnd, PIECE_SECONDS);
      else this.#playing = false;
    };
  }

  get time() {
    return this.element.readyState ? this.#offset + this.element.currentTime : this.#wanted;
  }

  get playing() {
    return this.#playing;
  }

  seek(asked) {
    const seconds = Math.max(Math.min(asked, this.video.duration - 0.05), 0);
    this.#wanted = seconds;
    const loaded = this.element.src && (this.direct || (seconds >= this.#offset && seconds < this.#pieceEnd));
    if (loaded) this.element.currentTime = seconds - this.#offset;
    else this.#load(seconds, FIRST_PIECE_SECONDS);
  }

  play(playing = true) {
    this.#playing = playing;
    // A play that a seek or a fallback interrupts is rejected, and is asked for again by #load.
    if (playing) this.element.play().catch(() => {});
    else this.element.pause();
  }

  dispose() {
    this.element.onerror = null;
    this.element.removeAttribute("src");
    this.element.load();
    this.element.remove();
  }

  #load(start, seconds) {
    this.#wanted = start;
    this.#offset = this.direct ? 0 : start;
    this.#pieceEnd = this.direct ? Infinity : start + seconds;
    const path = `media/${this.video.id}`;
    // A millisecond on, because times are rounded and might fall just before the frame that they mean.
    this.element.src = this.direct ? `${address(path)}#t=${start + 0.001}` : address(`${path}/preview`, { start, end: this.#pieceEnd });
    this.play(this.#playing);
  }

  #fallBack() {
    if (!this.direct) {
      this.element.after(make("span.badge.note", {}, "This part cannot be played"));
      return;
    }
    needsTranscode.add(this.video.id);
    this.direct = false;
    this.#load(Math.max(this.#wanted, this.element.currentTime), FIRST_PIECE_SECONDS);
  }
}
