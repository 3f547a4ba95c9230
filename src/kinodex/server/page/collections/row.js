// One place in the open collection. Rows stay while their moments change, so typing and focus are not disturbed.

import { ask, thumbnail } from "../common/api.js";
import { fill, iconButton, make, picture } from "../common/dom.js";
import { clock, parseSeconds } from "../common/format.js";
import { fileLabel } from "../common/paths.js";
import { previewOnHover } from "../player/hover.js";
import { troubleBadge } from "../player/trouble.js";
import { isSame, withEnd } from "./spans.js";
import { changeMoments, removeMoments } from "./store.js";

export class Row {
  #moment = null;
  #screen = make("div.screen");
  #label = make("div.grow");
  #lasts = make("span.dim.figures.grow");
  #refusal = make("p.refusal", { role: "alert" });
  #trouble = make("p.dim.small");
  #fields = { start: this.#field("start", "In"), end: this.#field("end", "Out") };

  // `move` is given -1 or 1.
  constructor(move) {
    this.earlier = iconButton("up", "Move earlier", () => move(-1));
    this.later = iconButton("down", "Move later", () => move(1));
    this.remove = iconButton("close", "Remove", () => this.#remove());
    const title = make("div.row.tight", {}, this.#label, this.earlier, this.later, this.remove);
    const times = make("div.row", {}, this.#fields.start.parentElement, this.#fields.end.parentElement, this.#lasts);
    this.element = make("li.piece", {}, this.#screen, title, times, this.#refusal, this.#trouble);
  }

  get moment() {
    return this.#moment;
  }

  show(moment) {
    if (this.#moment && !isSame(moment, this.#moment)) this.#refusal.textContent = "";
    this.#moment = moment;
    fill(this.#screen, moment.thumbnail_id && picture(thumbnail(moment.thumbnail_id)), troubleBadge(moment));
    fill(this.#label, fileLabel(moment.path));
    this.#trouble.textContent = moment.trouble?.message ?? "";
    previewOnHover(this.#screen, moment, async () => (moment.online ? ask(`videos/${moment.video_id}`) : moment));
    this.#showTimes();
  }

  #showTimes() {
    for (const [which, field] of Object.entries(this.#fields)) {
      // The default is what the page last put there, so another value is one that is being typed.
      const isBeingTyped = field === document.activeElement && field.value !== field.defaultValue;
      const text = String(this.#moment[which]);
      if (!isBeingTyped && field.value !== text) field.value = text;
      field.defaultValue = text;
      field.disabled = !this.#moment.video_id;
    }
    this.#lasts.textContent = clock(this.#moment.end - this.#moment.start);
  }

  #field(which, name) {
    const field = make("input.figures", { inputMode: "decimal", ariaLabel: `${name}, in seconds` });
    field.onchange = () => this.#trim(which, field);
    make("label.beside", {}, name, field);
    return field;
  }

  #trim(which, field) {
    const before = this.#moment;
    const typed = parseSeconds(field.value);
    field.value = field.defaultValue;
    this.#refusal.textContent = "";
    let span;
    try {
      span = withEnd(before, which, typed, before.duration);
    } catch (refusal) {
      this.#refusal.textContent = refusal.message;
      return;
    }
    this.#moment = { ...before, ...span };
    this.#showTimes();
    changeMoments((list) => {
      const trimmed = list.find((each) => isSame(each, before));
      return list.map((each) => (each === trimmed ? { ...each, ...span } : each));
    });
  }

  #remove() {
    const moment = this.#moment;
    return removeMoments((each) => isSame(each, moment));
  }
}
