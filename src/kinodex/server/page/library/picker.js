// Choosing a folder of this machine to index, and what else to learn of it.

import { ask, library } from "../common/api.js";
import { byId, fill, icon, make } from "../common/dom.js";
import { counted } from "../common/format.js";
import { fileName } from "../common/paths.js";
import { startJob } from "./jobs.js";

const STAGES = ["speech", "screen_text", "faces"];
// The field of `GET /library` that says whether a stage's extra is installed.
const EXTRAS = { speech: "can_transcribe", screen_text: "can_read_text" };
const field = byId("folder");
const list = byId("folders");

export async function showPicker() {
  for (const [stage, installed] of Object.entries(EXTRAS)) {
    byId(stage).disabled = !library[installed];
    byId(stage).parentElement.querySelector("small").hidden = library[installed];
  }
  if (!field.value) await browse("~");
}

async function browse(wanted) {
  const typed = field.value;
  const { path, parent, folders, videos } = await ask("folders", { path: wanted });
  // The user has typed on meanwhile.
  if (field.value !== typed) return;
  field.value = path;
  byId("parent").disabled = !parent;
  byId("parent").onclick = () => browse(parent);
  byId("videos-here").textContent = videos ? `${counted(videos, "video")} here` : "";
  const hadFocus = list.contains(document.activeElement);
  fill(list, ...folders.map(entry), !folders.length && make("li.dim", {}, "No folders inside."));
  if (hadFocus) (list.querySelector("button") ?? byId("add-folder")).focus();
}

function entry(folder) {
  const name = make("span.one-line", {}, fileName(folder));
  return make("li", {}, make("button.quiet.choice", { onclick: () => browse(folder) }, icon("folder"), name));
}

byId("go-to").onsubmit = (event) => {
  event.preventDefault();
  browse(field.value);
};
byId("add-folder").onclick = () => {
  const stages = STAGES.map((stage) => [stage, byId(stage).checked]);
  return startJob({ paths: [field.value], ...Object.fromEntries(stages) });
};
