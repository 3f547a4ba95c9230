// The library view: choosing a folder, following its indexing, and what failed and why.

import { ask, shared } from "./api.js";
import { byId, counted, fileName, icon, length, make, toast } from "./dom.js";

const POLL_MILLISECONDS = 700;
const MOST_PROBLEMS = 500;

export async function showLibrary() {
  const { videos, seconds, roots, can_transcribe } = shared.library;
  const first = !roots.length;
  byId("library").classList.toggle("first", first);
  byId("library-title").textContent = first ? "Welcome to Kinodex" : "Library";
  byId("speech").parentElement.hidden = !can_transcribe;
  const browsing = byId("folder").value || browse("~");
  const { counts, files } = await ask("status", { state: ["failed", "partial", "skipped", "offline"], limit: MOST_PROBLEMS });
  const [amount, unit] = length(seconds).split(/ (?=\D+$)/);
  const troubles = ["failed", "skipped", "offline"].map((state) => [counts[state] ?? 0, state]);
  const totals = [[videos, "videos"], [amount, `${unit} of footage`], ...troubles];
  byId("totals").replaceChildren(...totals.map(([count, what]) => make("li.panel", {}, make("b", {}, count.toLocaleString()), what)));
  const problem = ({ path, state, reason }) => {
    const title = make("div.row", {}, make(`span.tag.${state}`, {}, state), make("b.one-line", { title: path }, fileName(path)));
    return make("li", {}, title, make("p.dim.small", {}, reason));
  };
  const notIndexed = Object.entries(counts).filter(([state]) => state !== "indexed");
  const hidden = notIndexed.reduce((total, [, count]) => total + count, 0) - files.length;
  const more = hidden ? `And ${hidden.toLocaleString()} more, which kinodex status lists.` : "";
  const ending = make("li.dim", {}, files.length ? more : "Nothing. Every file is indexed.");
  byId("problems").replaceChildren(...files.map(problem), ending);
  await browsing;
}

async function browse(wanted) {
  const typed = byId("folder").value;
  const { path, parent, folders, videos } = await ask("folders", { path: wanted });
  // The user has typed on meanwhile.
  if (byId("folder").value !== typed) return;
  byId("folder").value = path;
  byId("parent").disabled = !parent;
  byId("parent").onclick = () => browse(parent);
  byId("videos-here").textContent = videos ? `${counted(videos, "video")} here` : "";
  const entry = (folder) => make("li", {}, make("button.quiet", { onclick: () => browse(folder) }, icon("folder"), make("span.one-line", {}, fileName(folder))));
  byId("folders").replaceChildren(...(folders.length ? folders.map(entry) : [make("li.dim", {}, "No folders inside.")]));
}

async function index(paths) {
  await followJob(await ask("jobs", {}, { json: { paths, speech: byId("speech").checked } }));
}

export const isRunning = (job) => ["running", "cancelling"].includes(job.state);

// Shows a job above every view, and tells the page as the library grows.
export async function followJob(job) {
  try {
    do {
      showJob(job);
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
      job = await ask(`jobs/${job.id}`);
      shared.library = await ask("library");
      dispatchEvent(new CustomEvent("librarychange", { detail: { finished: !isRunning(job) } }));
    } while (isRunning(job));
  } finally {
    byId("job").hidden = true;
  }
  toast(job.error ?? outcome(job));
}

function outcome({ state, report }) {
  const { indexed, problems, excluded, passed_over } = report;
  const others = Object.values(passed_over).reduce((total, count) => total + count, 0);
  const transcribed = report.text_tracks.speech;
  const sentences = [];
  if (indexed || !transcribed) sentences.push(`${state === "cancelled" ? "Stopped after" : "Indexed"} ${counted(indexed, "new video")}.`);
  if (transcribed) sentences.push(`Transcribed ${counted(transcribed, "video")}.`);
  if (problems.length) sentences.push(`The Library lists ${counted(problems.length, "file")} that could not be read in full.`);
  if (others) sentences.push(`Passed over ${counted(others, "file")} with no video.`);
  if (excluded.length) sentences.push(`Excluded ${counted(excluded.length, "path")}.`);
  return sentences.join(" ");
}

function jobText({ state, report }) {
  if (state === "cancelling") return "Stopping…";
  if (report.stage === "Scanning") return `Looking through the folders: ${counted(report.stage_done, "file")} so far.`;
  if (!report.stage_total) return "Getting ready. The first time, this downloads the model and takes a few minutes.";
  return `${report.stage}: ${counted(report.indexed, "video")}, ${length(report.footage_seconds)} of footage. You can search what is ready.`;
}

function showJob({ id, state, report }) {
  const bar = byId("job").querySelector("progress");
  if (report.stage_total) bar.value = report.stage_done / report.stage_total;
  else bar.removeAttribute("value");
  byId("job-text").textContent = jobText({ state, report });
  byId("cancel-job").onclick = () => ask(`jobs/${id}`, {}, { method: "DELETE" });
  byId("job").hidden = false;
}

byId("go-to").onsubmit = (event) => {
  event.preventDefault();
  browse(byId("folder").value);
};
byId("add-folder").onclick = () => index([byId("folder").value]);
byId("rescan").onclick = () => index([]);
