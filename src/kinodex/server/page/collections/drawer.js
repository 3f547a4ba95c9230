// The drawer of collections: choosing one, its pieces in order, and its export.

import { ask, download } from "../common/api.js";
import { byId, fill, isInField, whileBusy } from "../common/dom.js";
import { clock, counted, dotted, sum } from "../common/format.js";
import { openDialog } from "../common/history.js";
import { stopPreview } from "../player/hover.js";
import { handOverBrowserCollection } from "./handover.js";
import { Row } from "./row.js";
import { isSame } from "./spans.js";
import {
  addCollection,
  canUndo,
  changeMoments,
  collections,
  deleteCollection,
  openCollection,
  removeMoments,
  renameCollection,
  undo,
  whenSaved,
} from "./store.js";

const dialog = byId("collection");
const list = byId("moments");
const form = byId("export");
const nameField = byId("collection-name");
const rows = [];

export async function loadCollections() {
  const formats = await ask("export/formats");
  fill(form.elements.format, ...formats.map(({ name, title }) => new Option(title, name)));
  await openCollection();
  await handOverBrowserCollection();
}

function show() {
  const { all, open } = collections;
  const moments = open?.moments ?? [];
  byId("collected").textContent = moments.length;
  if (!dialog.open) return;
  fill(byId("collections"), ...all.map(({ id, name }) => new Option(name, id, false, id === open.id)));
  byId("collections").hidden = all.length < 2;
  if (nameField !== document.activeElement) nameField.value = open?.name ?? "";
  nameField.disabled = !open;
  byId("delete-collection").disabled = !open;
  byId("undo").ariaDisabled = !canUndo();
  byId("clear").ariaDisabled = !moments.length;
  form.querySelector("button").disabled = !moments.length;
  byId("no-moments").hidden = moments.length > 0;
  const seconds = sum(moments.map(({ start, end }) => end - start));
  byId("collection-size").textContent = dotted(counted(moments.length, "piece"), clock(seconds));
  showRows(moments);
}

function showRows(moments) {
  const hadFocus = list.contains(document.activeElement);
  stopPreview();
  for (const row of rows.splice(moments.length)) row.element.remove();
  while (rows.length < moments.length) addRow(rows.length);
  for (const [at, row] of rows.entries()) {
    row.show(moments[at]);
    // Not `disabled`, which would lose the focus.
    row.earlier.ariaDisabled = at === 0;
    row.later.ariaDisabled = at === rows.length - 1;
  }
  if (hadFocus && !list.contains(document.activeElement)) (rows.at(-1)?.remove ?? byId("undo")).focus();
}

function addRow(at) {
  const row = new Row((by) => move(at, by));
  rows.push(row);
  list.append(row.element);
}

async function move(at, by) {
  const { moment } = rows[at];
  const to = at + by;
  if (!rows[to]) return;
  await changeMoments((moments) => {
    const from = moments.findIndex((each) => isSame(each, moment));
    return from < 0 ? moments : moments.toSpliced(from, 1).toSpliced(to, 0, moments[from]);
  });
  await whenSaved();
  (by < 0 ? rows[to]?.earlier : rows[to]?.later)?.focus();
}

async function exportCollection() {
  await whenSaved();
  const format = form.elements.format.value;
  const handles = form.elements.handles.valueAsNumber || 0;
  await download("export", {}, { json: { collection: collections.open.id, format, handles } });
}

form.onsubmit = (event) => {
  event.preventDefault();
  whileBusy(form.querySelector("button"), exportCollection);
};
byId("open-collection").onclick = async () => {
  await openDialog(dialog);
  show();
  // Files may have gone offline, or another tab may have added to it.
  await openCollection();
};
byId("collections").onchange = ({ target }) => openCollection(Number(target.value));
byId("add-collection").onclick = async () => {
  await addCollection();
  await whenSaved();
  nameField.focus();
  nameField.select();
};
nameField.onchange = () => renameCollection(nameField.value);
byId("delete-collection").onclick = deleteCollection;
byId("undo").onclick = undo;
byId("clear").onclick = () => {
  if (rows.length) return removeMoments(() => true);
};
dialog.onclose = stopPreview;
addEventListener("keydown", (event) => {
  const isUndo = event.key === "z" && (event.ctrlKey || event.metaKey) && !event.shiftKey;
  if (isUndo && !isInField(event) && canUndo()) undo();
});
addEventListener("collectionchange", show);
addEventListener("focus", () => {
  if (collections.open) openCollection();
});
