// Starting a job of indexing, and following it above every view.

import { ask, refreshLibrary } from "../common/api.js";
import { byId } from "../common/dom.js";
import { counted, length, sum } from "../common/format.js";
import { toast } from "../common/toast.js";

const POLL_MILLISECONDS = 700;
const TRACK_NEWS = { speech: "Transcribed", screen_text: "Read the text in", faces: "Looked for faces in" };

const isRunning = (job) => ["running", "cancelling"].includes(job.state);

export async function startJob(json) {
  await follow(await ask("jobs", {}, { json }));
}

export async function followRunningJob() {
  const { jobs } = await ask("jobs");
  const running = jobs.find(isRunning);
  if (running) await follow(running);
}

async function follow(first) {
  let job = first;
  try {
    do {
      showJob(job);
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
      job = await ask(`jobs/${job.id}`);
      await refreshLibrary();
      dispatchEvent(new CustomEvent("librarychange", { detail: { finished: !isRunning(job) } }));
    } while (isRunning(job));
  } finally {
    byId("job").hidden = true;
  }
  toast(job.error ?? outcome(job));
}

function outcome({ state, report }) {
  const { indexed, recognised, problems, excluded, offline, passed_over, text_tracks } = report;
  const others = sum(Object.values(passed_over));
  const tracks = Object.keys(TRACK_NEWS).filter((kind) => text_tracks[kind]);
  const sentences = tracks.map((kind) => `${TRACK_NEWS[kind]} ${counted(text_tracks[kind], "video")}.`);
  if (state === "cancelled")
    sentences.unshift(`Stopped after ${counted(indexed, "new video")}. The Library lists what is waiting.`);
  else if (indexed || !(tracks.length || recognised)) sentences.unshift(`Indexed ${counted(indexed, "new video")}.`);
  if (recognised) sentences.push(`Recognised ${counted(recognised, "file")} as footage that was indexed before.`);
  if (problems.length)
    sentences.push(`The Library lists ${counted(problems.length, "file")} that could not be read in full.`);
  if (others) sentences.push(`Passed over ${counted(others, "file")} with no video.`);
  if (excluded.length) sentences.push(`Excluded ${counted(excluded.length, "path")}.`);
  if (offline.length) sentences.push(`Could not find ${counted(offline.length, "path")} that you added before.`);
  return sentences.join(" ");
}

function progressText({ state, report }) {
  if (state === "cancelling") return "Stopping…";
  if (report.stage === "Scanning") return `Looking through the folders: ${counted(report.stage_done, "file")} so far.`;
  if (!report.stage_total) return "Getting ready. The first time, this downloads the model and takes a few minutes.";
  const done = `${counted(report.indexed, "video")}, ${length(report.footage_seconds)} of footage`;
  const left = report.seconds_left ? ` About ${length(Math.max(report.seconds_left, 1))} left.` : "";
  return `${report.stage}: ${done}.${left} You can search what is ready.`;
}

function showJob(job) {
  const { stage_done, stage_total } = job.report;
  const bar = byId("job").querySelector("progress");
  if (stage_total) bar.value = stage_done / stage_total;
  else bar.removeAttribute("value");
  byId("job-text").textContent = progressText(job);
  byId("cancel-job").onclick = () => ask(`jobs/${job.id}`, {}, { method: "DELETE" });
  byId("job").hidden = false;
}
