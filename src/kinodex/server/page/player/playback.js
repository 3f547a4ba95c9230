// Plays any source: directly if the browser can, and else through short transcodes that are fetched ahead.

import { make, picture } from "../common/dom.js";
import { clamp, toMilliseconds } from "../common/format.js";
import { Piece } from "./piece.js";

// The first piece is short so that it starts soon. Each is made while the one before plays, so they grow slowly.
const FIRST_PIECE_SECONDS = 4;
const PIECE_GROWTH = 1.5;
const LONGEST_PIECE_SECONDS = 20;
const SHORTEST_PIECE_SECONDS = 1;
const PIECES_AHEAD = 2;
const MEDIA_EVENTS = ["loadedmetadata", "loadeddata", "seeked", "canplay", "timeupdate", "ended", "error"];

export class Playback {
  // Called whenever the time or the state may have changed.
  onchange = () => {};
  playing = false;
  #source;
  #until;
  #direct;
  // The first is being played, and the others follow it.
  #pieces = [];
  // The piece that was last seen. Its frame stays until the next has one.
  #retired = null;
  #wanted = 0;
  #settings = { muted: false, volume: 1, playbackRate: 1 };
  #note = make("span.badge.note", { hidden: true }, "This part did not load. Press play to try again.");

  // Nothing after `until` is fetched ahead.
  constructor(source, { poster = null, until = source.duration } = {}) {
    this.#source = source;
    this.#until = Math.min(until, source.duration);
    this.#direct = Boolean(source.file);
    this.element = make("div.playback", {}, poster && picture(poster), this.#note);
  }

  get time() {
    return this.#current?.isLoaded ? this.#current.time : this.#wanted;
  }

  get hasFrame() {
    return Boolean(this.#current?.hasFrame);
  }

  get #current() {
    return this.#pieces[0];
  }

  // Whether a seek there needs no new transcode.
  holds(seconds) {
    return this.#pieces.some((piece) => piece.holds(seconds));
  }

  seek(asked) {
    const seconds = clamp(asked, 0, Math.max(this.#source.duration - 0.05, 0));
    this.#wanted = seconds;
    this.#note.hidden = true;
    while (this.#current && !this.#current.holds(seconds)) this.#retire(this.#pieces.shift());
    if (!this.#current) this.#add(seconds, FIRST_PIECE_SECONDS);
    this.#current.seek(seconds);
    this.#resume();
  }

  play(playing = true) {
    this.playing = playing;
    if (playing && this.#current.hasFailed) this.#retry();
    else if (playing && this.#current.element.ended && this.#isLast(this.#current)) this.seek(0);
    else this.#resume();
  }

  // Any of a video element's `muted`, `volume` and `playbackRate`.
  set(settings) {
    Object.assign(this.#settings, settings);
    for (const piece of this.#pieces) Object.assign(piece.element, this.#settings);
  }

  dispose() {
    for (const piece of this.#pieces.splice(0)) piece.dispose();
    this.#retired?.dispose();
    this.element.remove();
  }

  #retire(piece) {
    if (!piece.isShown) return piece.dispose();
    piece.element.pause();
    this.#retired = piece;
  }

  #reveal(piece) {
    piece.show();
    this.#retired?.dispose();
    this.#retired = null;
  }

  #add(start, seconds) {
    const piece = this.#direct ? this.#wholeFile() : this.#transcode(start, seconds);
    Object.assign(piece.element, this.#settings);
    for (const name of MEDIA_EVENTS) piece.element.addEventListener(name, () => this.#follow(piece));
    this.#pieces.push(piece);
    this.element.append(piece.element);
  }

  #wholeFile() {
    return new Piece({ src: this.#source.file, start: 0, end: Infinity });
  }

  #transcode(from, seconds) {
    const { duration, transcode } = this.#source;
    const start = toMilliseconds(from);
    const isLast = start + seconds > duration - SHORTEST_PIECE_SECONDS;
    const end = toMilliseconds(isLast ? duration : start + seconds);
    return new Piece({ src: transcode(start, end), start, end });
  }

  #isLast(piece) {
    return piece.end >= toMilliseconds(this.#source.duration);
  }

  #resume() {
    const { element } = this.#current;
    if (this.playing) element.play().catch((error) => this.#refused(error));
    else element.pause();
    this.#follow(this.#current);
  }

  // Any other refusal is of a play that a seek or a failure cut short, and those have their own events.
  #refused(error) {
    if (error.name === "NotAllowedError") this.play(false);
  }

  #follow(piece) {
    if (!this.#pieces.includes(piece)) return;
    if (piece === this.#current) {
      if (piece.hasFailed) return this.#fail();
      if (piece.element.ended && this.playing) return this.#goOn();
      if (piece.hasFrame) this.#reveal(piece);
    }
    this.#fetchAhead();
    this.onchange();
  }

  #fetchAhead() {
    const last = this.#pieces.at(-1);
    const isWanted = this.playing && this.#pieces.length <= PIECES_AHEAD && last.end < toMilliseconds(this.#until);
    if (!isWanted || !last.isLoaded) return;
    this.#add(last.end, Math.min(PIECE_GROWTH * (last.end - last.start), LONGEST_PIECE_SECONDS));
  }

  #goOn() {
    if (this.#isLast(this.#current)) this.play(false);
    else this.seek(this.#current.end);
  }

  #fail() {
    if (this.#direct) {
      this.#direct = false;
      this.seek(this.time);
      return;
    }
    this.playing = false;
    this.#note.hidden = false;
    this.onchange();
  }

  #retry() {
    // It may have been the server that failed, and not the browser's decoder.
    this.#direct = Boolean(this.#source.file);
    this.seek(this.time);
  }
}
