// One hit in the grid.

import { hasPieceOf, toggleHit } from "../collections/store.js";
import { thumbnail } from "../common/api.js";
import { iconButton, isShortcut, make, picture, setIcon, tag } from "../common/dom.js";
import { counted, dotted, percent, spanText } from "../common/format.js";
import { fileLabel, fileName } from "../common/paths.js";
import { previewOnHover } from "../player/hover.js";
import { matchedBy } from "../player/reasons.js";
import { place } from "../player/strip.js";
import { troubleBadge } from "../player/trouble.js";

// A picture narrower than this is shown whole, and a wider one fills its place.
const UPRIGHT_RATIO = 1.2;

export class Card {
  #search;
  #strip = make("div.strip");
  #collect;
  #trouble = null;

  // `actions` has `play`, `moreLike` and `mark`.
  constructor(hit, search, actions) {
    this.hit = hit;
    this.#search = search;
    this.image = picture(thumbnail(hit.thumbnail_id));
    this.screen = this.#screen(actions);
    this.#collect = iconButton("plus", "Collect", () => toggleHit(hit));
    const like = iconButton("like", "More like this", () => actions.moreLike(hit));
    const right = this.#markButton("right", "This is what I mean", actions);
    const wrong = this.#markButton("wrong", "Not this", actions);
    const title = make("div.row.tight", {}, fileLabel(hit.path), like, this.#collect);
    const judged = make("div.row.tight", {}, likelihood(hit), right, wrong);
    this.element = make("li.hit", {}, this.screen, this.#strip, title, judged, labels(hit), words(hit));
    const keys = { c: this.#collect, m: like, y: right, n: wrong };
    this.element.onkeydown = (event) => {
      if (isShortcut(event)) keys[event.key.toLowerCase()]?.click();
    };
    this.showCollected();
  }

  showCollected() {
    const isCollected = hasPieceOf(this.hit);
    this.#collect.ariaPressed = isCollected;
    setIcon(this.#collect, isCollected ? "check" : "plus");
  }

  showTrouble(video) {
    this.#trouble?.remove();
    this.#trouble = troubleBadge(video);
    if (this.#trouble) this.screen.append(this.#trouble);
  }

  async showDetails() {
    const video = await this.#search.video(this.hit);
    this.showTrouble(video);
    this.#strip.append(place(make("div.span"), this.hit, video.duration));
    const paint = await this.#search.painter(this.hit);
    paint(this.#strip);
  }

  #screen(actions) {
    const { hit, image } = this;
    const ariaLabel = `Play ${fileName(hit.path)}, ${spanText(hit)}`;
    const screen = make("button.screen", { ariaLabel }, image, make("span.badge.figures", {}, spanText(hit)));
    screen.onclick = () => actions.play(hit);
    image.onload = () => screen.classList.toggle("upright", image.naturalWidth < UPRIGHT_RATIO * image.naturalHeight);
    previewOnHover(screen, hit, () => this.#search.videoNow(hit));
    return screen;
  }

  #markButton(verdict, label, actions) {
    const button = iconButton(verdict, label, () => actions.mark(this.hit, verdict));
    button.ariaPressed = this.#search.asked[verdict].includes(String(this.hit.thumbnail_id));
    return button;
  }
}

function likelihood({ probability, also_in }) {
  const copies = also_in.length && `also in ${counted(also_in.length, "file")}`;
  return make(
    "span.one-line.grow.dim.small",
    { title: also_in.join("\n") },
    dotted(`${percent(probability)} likely`, copies),
  );
}

function labels({ people, shot, camera }) {
  const names = people.map((name) => tag(name, "person"));
  const looks = [shot, camera].filter(Boolean).map((word) => tag(word));
  return make("div.chips", {}, ...names, ...looks);
}

function words(hit) {
  if (!hit.words) return null;
  return make("p.words", { title: hit.words }, tag(matchedBy(hit).join(" + ")), hit.words);
}
