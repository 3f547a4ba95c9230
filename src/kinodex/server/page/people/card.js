// A person's face, the field that names them, and how much they are seen.

import { address, ask } from "../common/api.js";
import { keyed, make, picture } from "../common/dom.js";
import { counted, dotted, length } from "../common/format.js";
import { linkTo } from "../common/history.js";
import { confirmed } from "../common/question.js";
import { toast } from "../common/toast.js";
import { namedPeople } from "./names.js";

export function facePicture(faceId) {
  const face = faceId ? picture(address(`faces/${faceId}`)) : make("span");
  face.classList.add("face");
  face.loading = "lazy";
  return face;
}

// `changed` is given the person as they are after a change.
export function personCard(person, changed) {
  const link = make("a", { href: linkTo({ view: "people", person: person.id }) }, facePicture(person.face_id));
  link.dataset.route = "";
  link.ariaLabel = `The faces of ${person.name ?? "this person"}`;
  const field = make("input", {
    value: person.name ?? "",
    placeholder: "Who is this?",
    ariaLabel: "Name",
    autocomplete: "off",
  });
  field.setAttribute("list", "known-names");
  const form = make("form.stack", {}, keyed(`person ${person.id}`, field), make("span.dim.small", {}, seen(person)));
  const save = async () => {
    const name = field.value.trim();
    if (!name || name === person.name) field.value = person.name ?? "";
    else await changed(await giveName(person, name));
  };
  // Enter and leaving the field both change it.
  form.onsubmit = (event) => event.preventDefault();
  field.onchange = save;
  return make("div.person-card", {}, link, form);
}

function seen({ videos, seconds, photographs }) {
  const inVideos = videos ? dotted(counted(videos, "video"), length(seconds)) : "In no video yet";
  return dotted(inVideos, photographs && counted(photographs, "photograph"));
}

async function giveName(person, name) {
  const named = await namedPeople();
  const namesake = named.find((other) => other.id !== person.id && other.name.toLowerCase() === name.toLowerCase());
  if (namesake && person.name) {
    if (!(await confirmed(`Make ${person.name} and ${namesake.name} one person?`, "Make them one"))) return person;
    return ask(`people/${namesake.id}/merge`, {}, { json: { others: [person.id] } });
  }
  const saved = await ask(`people/${person.id}`, {}, { method: "PATCH", json: { name } });
  toast(`You can now search for ${saved.name}.`);
  return saved;
}
