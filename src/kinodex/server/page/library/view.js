// The library view: its totals, its folders, and the files that are waiting or failed.

import { ask, library } from "../common/api.js";
import { byId, chip, fill, make, tag } from "../common/dom.js";
import { counted, length, sum } from "../common/format.js";
import { fileLabel } from "../common/paths.js";
import { startJob } from "./jobs.js";
import { showPicker } from "./picker.js";

const MOST_FILES = 500;
const TROUBLES = ["failed", "partial", "skipped", "offline"];
const STAGE_NAMES = { speech: "speech", narrate: "narration", screen_text: "text on screen", faces: "faces" };

export async function showLibrary() {
  const isFirstVisit = !library.roots.length;
  byId("library").classList.toggle("first", isFirstVisit);
  byId("library-title").textContent = isFirstVisit ? "Welcome to Kinodex" : "Library";
  fill(byId("roots"), ...library.roots.map(rootRow));
  await Promise.all([showPicker(), showStatus()]);
}

function rootRow(path) {
  const stages = library.stages[path] ?? [];
  return make("li.row.wrap", {}, make("span.path", {}, path), ...stages.map((stage) => stageChip(path, stage)));
}

function stageChip(path, stage) {
  const name = STAGE_NAMES[stage] ?? stage;
  return chip(name, `Stop adding ${name} for new videos here`, () => startJob({ paths: [path], without: [stage] }));
}

async function showStatus() {
  fill(byId("problems"), make("li", {}, make("p.dim", { ariaBusy: true }, "Looking through your folders…")));
  const { counts, files } = await ask("status", { state: [...TROUBLES, "waiting"], limit: MOST_FILES });
  const [amount, unit] = length(library.seconds).split(/ (?=\D+$)/);
  const states = ["waiting", ...TROUBLES].filter((state) => counts[state]);
  const totals = [
    total(library.videos.toLocaleString(), library.videos === 1 ? "video" : "videos"),
    total(amount, `${unit} of footage`),
    ...states.map((state) => total(counts[state].toLocaleString(), state)),
  ];
  fill(byId("totals"), ...totals);
  byId("waiting").hidden = !counts.waiting;
  byId("waiting-text").textContent = `${counted(counts.waiting ?? 0, "file is", "files are")} waiting to be indexed.`;
  const unlisted = sum(states.map((state) => counts[state])) - files.length;
  const more = unlisted && `And ${unlisted.toLocaleString()} more, which kinodex status lists.`;
  const ending = files.length ? more : "Nothing. Every file is indexed.";
  const troublesFirst = files.toSorted((one, other) => (one.state === "waiting") - (other.state === "waiting"));
  fill(byId("problems"), ...troublesFirst.map(problem), ending && make("li.dim", {}, ending));
}

const total = (amount, what) => make("li.panel", {}, make("b", {}, amount), " ", what);

function problem({ path, state, reason }) {
  const title = make("div.row", {}, fileLabel(path), tag(state, state));
  return make("li", {}, title, state !== "waiting" && make("p.small", {}, reason));
}

byId("rescan").onclick = () => startJob({ paths: [] });
byId("resume").onclick = () => startJob({ paths: [] });
