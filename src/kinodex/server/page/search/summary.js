// The line above the hits: how many match, and what can be done with them all.

import { collect } from "../collections/store.js";
import { byId } from "../common/dom.js";
import { counted } from "../common/format.js";
import { toast } from "../common/toast.js";

export function showSummary(search) {
  const { asked, hits, hasMore } = search;
  const strong = hits.filter((hit) => hit.confident);
  const mayBeMore = hasMore && strong.length === hits.length;
  const marks = asked.right.length + asked.wrong.length;
  byId("verdict").textContent = verdict(search, strong.length, mayBeMore);
  byId("verdict").classList.toggle("weak", !strong.length);
  byId("more").hidden = !hasMore;
  byId("every-match").hidden = Boolean(asked.all) || !mayBeMore;
  byId("collect-all").hidden = strong.length < 2;
  byId("collect-all").textContent = `Collect these ${strong.length}`;
  byId("collect-all").onclick = () => collectAll(strong);
  byId("forget-marks").hidden = !marks;
  byId("forget-marks").textContent = `Forget ${counted(marks, "mark")}`;
}

export function showInPlaceOfSummary(message) {
  byId("verdict").textContent = message;
  byId("verdict").classList.add("weak");
  for (const id of ["more", "every-match", "collect-all", "forget-marks"]) byId(id).hidden = true;
}

function verdict({ asked, hits, count }, strong, mayBeMore) {
  if (strong && asked.all) return `${counted(count, "match", "matches")} in all`;
  if (strong) return `${mayBeMore ? "At least " : ""}${counted(strong, "strong match", "strong matches")}`;
  if (hits.length) return "Nothing matches well. These are the nearest.";
  if (/["“]/.test(asked.q))
    return "Those words are not said or written anywhere. Without quotes, pictures are searched too.";
  return asked.all ? "Nothing matches well." : "No video is within these filters.";
}

async function collectAll(hits) {
  await collect(hits);
  toast(`Collected ${counted(hits.length, "hit")}.`);
}
