// One person: each of their faces, to take out those of someone else.

import { ask } from "../common/api.js";
import { byId, fill, make, redraw, whileBusy } from "../common/dom.js";
import { clock, counted } from "../common/format.js";
import { linkTo, navigate } from "../common/history.js";
import { fileName } from "../common/paths.js";
import { confirmed } from "../common/question.js";
import { toast } from "../common/toast.js";
import { facePicture, personCard } from "./card.js";

const PAGE = 60;
const form = byId("correct-faces");
const list = byId("appearances");
let shown = null;

const showAgain = (id) => navigate({ view: "people", person: id }, { replace: true });

export async function showPerson(person) {
  shown = person;
  redraw(
    byId("person-card"),
    personCard(person, ({ id }) => showAgain(id)),
  );
  byId("person-moments").href = linkTo({ person: person.name ?? person.id });
  fill(list);
  await addFaces();
}

async function addFaces() {
  const mine = shown;
  const { faces } = await ask(`people/${mine.id}/faces`, { offset: list.children.length, limit: PAGE });
  if (mine !== shown) return;
  list.append(...faces.map(faceChoice));
  byId("more-faces").hidden = faces.length < PAGE;
}

function faceChoice({ id, path, time }) {
  const tick = make("input", { type: "checkbox", name: "face", value: id });
  const where = make("span.one-line", {}, path ? fileName(path) : "Photograph");
  const when = path && make("span.figures", {}, clock(time));
  return make("li", {}, make("label", { title: path ?? "" }, tick, facePicture(id), where, when));
}

async function correctFaces() {
  const face_ids = new FormData(form).getAll("face").map(Number);
  if (!face_ids.length) return toast("Tick the faces that are someone else first.");
  const person = form.elements.person.value.trim() || null;
  const wasAll = face_ids.length === list.children.length && byId("more-faces").hidden;
  await ask("faces/corrections", {}, { json: { face_ids, person } });
  form.reset();
  toast(`Moved ${counted(face_ids.length, "face")}.`);
  return showAgain(wasAll ? null : shown.id);
}

// A name goes first, and leaves a group. A group without one loses its faces.
async function forget() {
  const { id, name } = shown;
  const question = name
    ? `Forget ${name}? Their name and photographs go, and their faces stay as a group with no name.`
    : "Delete this group's faces from the library?";
  if (!(await confirmed(question, "Forget"))) return;
  await ask(`people/${id}`, { faces: !name }, { method: "DELETE" });
  return showAgain(null);
}

form.onsubmit = (event) => {
  event.preventDefault();
  whileBusy(form.querySelector("button"), correctFaces);
};
byId("forget-person").onclick = forget;
byId("more-faces").onclick = () => whileBusy(byId("more-faces"), addFaces);
