// The people view: everyone whose face has been found, and adding, naming and erasing them.

import { ask, refreshLibrary, upload } from "../common/api.js";
import { byId, fill, focusKey, make, redraw, whileBusy } from "../common/dom.js";
import { counted } from "../common/format.js";
import { currentParameters, recall, remember } from "../common/history.js";
import { confirmed } from "../common/question.js";
import { toast } from "../common/toast.js";
import { startJob } from "../library/jobs.js";
import { personCard } from "./card.js";
import { namedPeople } from "./names.js";
import { showPerson } from "./person.js";

const PAGE = 48;
// The server keeps no more uploads than this.
const MOST_PHOTOGRAPHS = 16;
const form = byId("add-person");
let people = [];

export async function showPeople(parameters) {
  const id = parameters.get("person");
  // Back may lead to someone who has been merged or forgotten since.
  const person = id && (await ask(`people/${encodeURIComponent(id)}`).catch((error) => toast(error.message)));
  byId("everyone").hidden = Boolean(person);
  byId("person").hidden = !person;
  await (person ? showPerson(person) : showEveryone());
  await offerNames();
}

const showAgain = () => showPeople(currentParameters());

async function showEveryone() {
  const limit = recall().shown ?? PAGE;
  ({ people } = await ask("people", { limit }));
  fill(byId("persons"), ...people.map(entry));
  byId("more-people").hidden = people.length < limit;
  byId("people-status").textContent = people.length
    ? "Name someone, and you can search for them. One name for two groups joins them."
    : "No faces yet. Kinodex looks for them only when you ask.";
  byId("find-faces").classList.toggle("primary", !people.length);
}

// Only the cards that a name has changed are drawn again: the user may be typing in the next.
function entry(person) {
  const item = make("li.panel");
  item.dataset.id = person.id;
  const changed = async (saved) => {
    const other = [...byId("persons").children].find((each) => each !== item && each.dataset.id === String(saved.id));
    other?.remove();
    item.dataset.id = saved.id;
    redraw(item, personCard(saved, changed));
    await offerNames();
  };
  fill(item, personCard(person, changed));
  return item;
}

async function offerNames() {
  const named = await namedPeople();
  fill(byId("known-names"), ...named.map(({ name }) => new Option(name)));
}

async function addPerson() {
  const { files } = form.elements.photographs;
  if (files.length > MOST_PHOTOGRAPHS)
    return toast(`Choose ${MOST_PHOTOGRAPHS} photographs at most. You can add more afterwards.`);
  const uploads = [];
  try {
    for (const file of files) uploads.push((await upload(file)).id);
    const { name, videos } = await ask("people", {}, { json: { name: form.elements.person.value, uploads } });
    toast(`Added ${name}, who is in ${counted(videos, "video")}.`);
  } catch (error) {
    for (const id of uploads) await ask(`uploads/${id}`, {}, { method: "DELETE" });
    throw error;
  }
  form.reset();
  await showAgain();
}

async function eraseFaces() {
  const question =
    "Erase every face, name and photograph from this library, and stop looking for faces? This cannot be undone.";
  if (!(await confirmed(question, "Erase"))) return;
  await ask("people", {}, { method: "DELETE" });
  await refreshLibrary();
  await showAgain();
  toast("All face data is erased.");
}

form.onsubmit = (event) => {
  event.preventDefault();
  whileBusy(form.querySelector("button"), addPerson);
};
byId("erase-faces").onclick = () => whileBusy(byId("erase-faces"), eraseFaces);
byId("find-faces").onclick = () => startJob({ paths: [], faces: true });
byId("more-people").onclick = async () => {
  const before = people.length;
  remember({ shown: before + PAGE });
  await showAgain();
  focusKey(byId("persons"), `person ${(people[before] ?? people.at(-1)).id}`);
};
