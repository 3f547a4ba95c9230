// One search: its pages of hits, and what the cards and the player ask about them.

import { ask, remembered } from "../common/api.js";
import { drawMatches } from "../player/strip.js";

const HITS_THAT_SET_THE_SCALE = 3;

export class Search {
  hits = [];
  // Of all matches, when they were asked for.
  count = 0;
  hasMore = false;
  // Called with each video that is asked for again.
  onvideo = () => {};
  #aborter = new AbortController();
  #fetched = 0;
  #pageOf = new Map();
  #video = remembered((id) => ask(`videos/${id}`));
  #explained = remembered((page) => this.#find({ ...page, explain: true }));
  #steps = remembered((id) => this.#profile(id));

  // `asked` is what the address holds.
  constructor(asked) {
    this.asked = asked;
  }

  get isCancelled() {
    return this.#aborter.signal.aborted;
  }

  cancel() {
    this.#aborter.abort();
  }

  // Gives the hits that are new.
  async nextPage(size) {
    const page = { offset: this.#fetched, [this.asked.all ? "limit" : "k"]: size };
    const { hits, count, more } = await this.#find(page);
    // The library may have grown since the page before, and pushed its hits into this one.
    const added = hits.filter((hit) => !this.hits.some((other) => isSameHit(hit, other)));
    for (const hit of added) this.#pageOf.set(hit, page);
    this.#fetched += hits.length;
    this.hits = [...this.hits, ...added].sort((one, other) => other.confident - one.confident);
    this.count = count;
    this.hasMore = more;
    return added;
  }

  video(hit) {
    return this.#video(hit.video_id);
  }

  async videoNow(hit) {
    const video = await ask(`videos/${hit.video_id}`);
    this.onvideo(video);
    return video;
  }

  async explanation(hit) {
    const { hits } = await this.#explained(this.#pageOf.get(hit));
    return hits.find((other) => isSameHit(hit, other))?.explanation;
  }

  // Gives a function that draws, on a strip, where the hit's video matches.
  async painter(hit) {
    const { q, like, upload } = this.asked;
    if (!(q || like || upload)) return () => {};
    const { duration } = await this.video(hit);
    const steps = await this.#steps(hit.video_id);
    const first = this.hits.slice(0, HITS_THAT_SET_THE_SCALE);
    const bestSteps = await Promise.all(first.map((each) => this.#steps(each.video_id)));
    const best = bestSteps.flat().reduce((most, step) => Math.max(most, step.score), -1);
    return (strip) => drawMatches(strip, { steps, duration, best, hasWords: Boolean(q) });
  }

  #find(more) {
    const { q, path, ...options } = this.asked;
    return ask("search", { ...options, ...more, text: q, paths: path }, { signal: this.#aborter.signal });
  }

  async #profile(videoId) {
    const { q, like, upload } = this.asked;
    const { steps } = await ask(
      "profile",
      { video_id: videoId, text: q, like, upload },
      { signal: this.#aborter.signal },
    );
    return steps;
  }
}

const isSameHit = (one, other) => one.thumbnail_id === other.thumbnail_id && one.start === other.start;
