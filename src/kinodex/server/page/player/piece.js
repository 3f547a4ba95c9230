// One video element and the span that it holds: a whole file, or a short transcode of one.

import { make } from "../common/dom.js";

export class Piece {
  constructor({ src, start, end }) {
    this.start = start;
    this.end = end;
    // Hidden until it is the piece being played, and has a frame of the right time.
    this.element = make("video.unseen", { playsInline: true, preload: "auto", src });
  }

  get time() {
    return this.start + this.element.currentTime;
  }

  get isLoaded() {
    return this.element.readyState >= HTMLMediaElement.HAVE_METADATA;
  }

  get hasFrame() {
    return this.element.readyState >= HTMLMediaElement.HAVE_CURRENT_DATA && !this.element.seeking;
  }

  get hasFailed() {
    // With a codec that it lacks, a browser may play the sound alone and report no error.
    return Boolean(this.element.error) || (this.isLoaded && !this.element.videoWidth);
  }

  get isShown() {
    return !this.element.classList.contains("unseen");
  }

  show() {
    if (!this.isShown) this.element.classList.remove("unseen");
  }

  holds(seconds) {
    return this.start <= seconds && seconds < this.end && !this.hasFailed;
  }

  seek(seconds) {
    // A millisecond on, because times are rounded and might fall just before the frame that they mean.
    const within = seconds > this.start ? seconds - this.start + 0.001 : 0;
    if (within !== this.element.currentTime) this.element.currentTime = within;
  }

  dispose() {
    this.element.removeAttribute("src");
    this.element.load();
    this.element.remove();
  }
}
