// Why a hit was found: its words, people, best frames, and the parts of the query that mattered.

import { thumbnail } from "../common/api.js";
import { make, picture, tag } from "../common/dom.js";
import { clock, dotted, percent } from "../common/format.js";
import { fileLabel } from "../common/paths.js";

const MOST_FRAMES = 3;
const MOST_WORDS = 5;

const heaviest = (shares, count) => shares.toSorted((one, other) => other.weight - one.weight).slice(0, count);

function section(title, description, items) {
  if (!items.length) return null;
  return make("section", {}, make("h3", {}, title), make(description, {}, ...items));
}

export const matchedBy = (hit) => hit.matched.map((kind) => (kind === "screen_text" ? "text on screen" : kind));

// What the hit itself says, which needs no request.
export function facts(hit) {
  const shot = [hit.shot, hit.camera].filter(Boolean);
  const files = hit.also_in.map((path) => make("li", {}, fileLabel(path)));
  return [
    section(`Matched by ${matchedBy(hit).join(" and ")}`, "p", hit.words ? [hit.words] : []),
    section(
      "People",
      "div.chips",
      hit.people.map((name) => tag(name)),
    ),
    section(
      "Shot",
      "div.chips",
      shot.map((word) => tag(word)),
    ),
    section("The same footage is also in", "ul.stack", files),
  ];
}

export function reasons({ frames, words, concepts }, seek) {
  return [
    section(
      "Best frames",
      "ul.frames",
      heaviest(frames, MOST_FRAMES).map((frame) => frameRow(frame, seek)),
    ),
    section("Words that mattered", "ul.shares", wordRows(words)),
    section(
      "Concepts",
      "div.chips",
      concepts.map(({ term }) => tag(term)),
    ),
  ];
}

function frameRow({ thumbnail_id, time, weight, caption }, seek) {
  const title = make("b.figures", {}, dotted(clock(time), percent(weight)));
  const text = make("span", {}, title, caption && make("div", {}, caption), bar(weight));
  return make("li", {}, make("button.quiet", { onclick: () => seek(time) }, picture(thumbnail(thumbnail_id)), text));
}

function wordRows(words) {
  const best = heaviest(words, MOST_WORDS).filter(({ weight }) => weight > 0);
  return best.map(({ term, weight }) => make("li", {}, make("span.one-line", {}, term), bar(weight / best[0].weight)));
}

function bar(share) {
  const element = make("div.bar");
  element.style.width = percent(share);
  return element;
}
