// The filters: their fields, when one counts as finished, and the chips that show they are on.

import { byId, chip, fill, setText } from "../common/dom.js";
import { shortPath } from "../common/paths.js";
import { namedPeople } from "../people/names.js";
import { closeTree, whenFolderIsChosen } from "./folders.js";

const panel = byId("filters");
const fields = byId("query").elements;
// What each says on its chip.
const CHIPS = {
  path: (path) => `In ${shortPath(path)}`,
  person: (name) => (/^\d+$/.test(name) ? `With person ${name}` : `With ${name}`),
  shot: (size) => `Shot: ${size}`,
  camera: (movement) => `Camera: ${movement}`,
  then: (text) => `Then ${text}`,
  without: (text) => `Without ${text}`,
  since: (date) => `From ${date}`,
  until: (date) => `Until ${date}`,
  min_duration: (time) => `At least ${time}`,
  max_duration: (time) => `At most ${time}`,
  by: () => "Whole videos",
  all: () => "Every match",
};
export const FILTERS = Object.keys(CHIPS);
// They are made once, since a click on one may first finish another filter.
const chips = new Map(FILTERS.map((name) => [name, filterChip(name)]));

// A date that is half typed counts as none. Its year passes through 0002, which is under the field's `min`.
const valueOf = (field) => (field.validity.valid ? field.value.trim() : "");

export const filterValues = () => Object.fromEntries(FILTERS.map((name) => [name, valueOf(fields[name])]));

export function showFilters(asked) {
  offerPeople(
    [...fields.person.options].slice(1).map(({ value }) => value),
    asked.person,
  );
  for (const name of FILTERS) {
    if (valueOf(fields[name]) !== asked[name]) fields[name].value = asked[name];
  }
  byId("choose-folder").firstElementChild.textContent = asked.path ? shortPath(asked.path) : "Every folder";
  const on = FILTERS.filter((name) => asked[name]);
  byId("filters-on").textContent = on.length || "";
  for (const name of FILTERS) showChip(name, asked[name]);
}

function showChip(name, value) {
  const element = chips.get(name);
  const isUnfinished = !fields[name].validity.valid;
  element.hidden = !(value || isUnfinished);
  element.classList.toggle("unfinished", isUnfinished);
  if (element.hidden) return;
  setText(element.firstChild, isUnfinished ? `${CHIPS[name]("an unfinished date")}: not applied` : CHIPS[name](value));
}

function filterChip(name) {
  return chip("", "Remove this filter", () => {
    fields[name].value = "";
    byId("toggle-filters").focus();
    fields[name].form.requestSubmit();
  });
}

function offerPeople(names, chosen) {
  const offered = [...new Set([...names, chosen])].filter(Boolean);
  fill(fields.person, new Option("Anyone", ""), ...offered.map((name) => new Option(name, name)));
  fields.person.value = chosen;
  fields.person.parentElement.hidden = !offered.length;
}

async function toggle() {
  panel.hidden = !panel.hidden;
  byId("toggle-filters").ariaExpanded = !panel.hidden;
  closeTree();
  if (panel.hidden) return;
  const people = await namedPeople();
  offerPeople(
    people.map(({ name }) => name),
    fields.person.value,
  );
}

// `apply` is given the options of `navigate`.
export function whenFilterIsFinished(apply) {
  // A date changes at each key. While it stays whole it is applied, and all of one visit is one step of history.
  let applied = null;
  panel.onchange = ({ target }) => {
    if (target.matches("select")) apply({});
    if (target.type !== "date" || !target.validity.valid) return;
    apply({ replace: applied === target });
    applied = target;
  };
  panel.addEventListener("focusout", ({ target }) => {
    // To turn to another window is not to finish.
    if (target.matches("input") && document.hasFocus()) apply({ replace: applied === target });
    applied = null;
  });
  whenFolderIsChosen((path) => {
    fields.path.value = path;
    apply({});
  });
}

fill(byId("chips"), ...chips.values());
byId("toggle-filters").onclick = toggle;
