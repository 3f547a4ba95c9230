// A group's files in one table: their verdicts, folders, quality and tracks, and where each lies in the file to keep.

import { ask } from "../common/api.js";
import { button, fill, keyed, make, tag } from "../common/dom.js";
import { clock, counted, dotted, size, spanText } from "../common/format.js";
import { fileLabel } from "../common/paths.js";
import { place } from "../player/strip.js";

const HEADINGS = ["Keep", "File", "Picture", "Tracks", "Size"];
const CHANNELS = { 1: "mono", 2: "stereo" };
const MOST_SPANS_NAMED = 3;

export function verdictTag(group, path) {
  if (path === group.keep) return tag("keep", "keep");
  return group.drop.includes(path) ? tag("drop", "drop") : tag("stays");
}

// Only one of several identical files has matches of its own.
export function matchesOf(group, path) {
  const own = group.matches.filter(({ query }) => query === path);
  if (own.length || path === group.keep) return own;
  return group.matches.filter(({ query }) => group.video_ids[query] === group.video_ids[path]);
}

// `actions` has `keep`, `compare` and `separate`, which take a path.
export function groupTable(group, videos, actions) {
  const head = make("thead", {}, make("tr", {}, ...HEADINGS.map((heading) => make("th", { scope: "col" }, heading))));
  const files = group.paths.map((path) => fileRows(group, videos, path, actions));
  showTracks(files);
  return make("table.files", {}, head, ...files.map(({ element }) => element));
}

function fileRows(group, videos, path, actions) {
  const video = videos[path];
  const choice = make("input", {
    type: "radio",
    name: "keeper",
    checked: path === group.keep,
    ariaLabel: `Keep ${path}`,
  });
  choice.disabled = !video.online;
  choice.onchange = () => actions.keep(path);
  const quality = make("div.dim");
  const tracks = make("td.tracks");
  const cells = [
    make("td.verdict", {}, make("label.check", {}, keyed(`keep ${path}`, choice), verdictTag(group, path))),
    make("td.where", {}, fileLabel(path)),
    make("td", {}, make("div.figures", {}, `${video.width} × ${video.height}`), quality),
    tracks,
    make("td.figures", {}, size(video.size), make("div.dim", {}, clock(video.duration))),
  ];
  const notes = make("td.notes", { colSpan: HEADINGS.length }, ...notesOn(group, videos, path, actions));
  const element = make("tbody", {}, make("tr", {}, ...cells), make("tr", {}, notes));
  element.dataset.path = path;
  return { element, video, quality, tracks };
}

function notesOn(group, videos, path, actions) {
  const { trouble } = videos[path];
  const matches = matchesOf(group, path);
  const canBeSeparated = path !== group.keep && new Set(Object.values(group.video_ids)).size > 2;
  const buttons = [
    ...(group.matches.length > 1 ? compareButtons(matches, path, actions) : []),
    canBeSeparated && button("Not a duplicate", () => actions.separate(path)),
  ];
  return [
    make("p", {}, reasonFor(group, path)),
    trouble && make("p.refusal", {}, trouble.message),
    group.kind === "partial" && matches.length && excerpt(matches, videos[group.keep].duration),
    make("div.row.wrap", {}, ...buttons),
  ];
}

function compareButtons(matches, path, actions) {
  return matches.map((match) => {
    const label = matches.length > 1 ? `Compare from ${clock(match.query_start)}` : "Compare";
    return button(label, () => actions.compare(path, match));
  });
}

function reasonFor(group, path) {
  if (path === group.keep) return `Kept: ${group.reason}.`;
  if (group.drop.includes(path)) return `Spare: ${group.drop_reasons[path]}.`;
  return `Differs: ${group.differences[path].join("; ")}.`;
}

function excerpt(matches, duration) {
  const strip = make("div.strip", {}, ...matches.map((match) => place(make("div.span.solid"), match, duration)));
  const spans = matches.length > MOST_SPANS_NAMED ? counted(matches.length, "span") : matches.map(spanText).join(", ");
  return make("div.excerpt", {}, make("span", {}, `Shows ${spans} of the file to keep`), strip);
}

// One at a time, since each opens a file, and only while the table is showing.
async function showTracks(files) {
  for (const { element, video, quality, tracks } of files) {
    const found = await ask(`videos/${video.id}/tracks`).catch(() => null);
    if (!element.isConnected) return;
    quality.textContent = found ? pictureFacts(found) : "";
    fill(tracks, ...(found ? trackLines(found) : ["Not known"]).map((line) => make("div", {}, line)));
  }
}

function pictureFacts({ codec, rate, bit_rate, hdr }) {
  const bits = bit_rate && `${Number((bit_rate / 1e6).toPrecision(2))} Mb/s`;
  return dotted(codec, rate && `${Number(rate.toFixed(2))} fps`, bits, hdr && "HDR");
}

function trackLines({ sound, subtitles }) {
  const heard = sound.map(({ codec, channels, language }) =>
    dotted(codec, CHANNELS[channels] ?? `${channels} channels`, language),
  );
  const read = subtitles.map(({ language }) => dotted("subtitles", language));
  return [...(heard.length ? heard : ["No sound"]), ...read];
}
