// Why a video cannot be played, in a word or in full.

import { button, make, whileBusy } from "../common/dom.js";
import { startJob } from "../library/jobs.js";

const WORDS = {
  unplugged: "Offline",
  deleted: "Deleted or moved",
  touched: "Changed",
  replaced: "Replaced",
  unreadable: "Unreadable",
  forgotten: "Not in the library",
};

export function troubleBadge({ trouble, drive }) {
  if (!trouble) return null;
  const word = WORDS[trouble.kind];
  const text = trouble.kind === "unplugged" && drive ? `${word}: ${drive}` : word;
  return make("span.badge.note.one-line", { title: trouble.message }, text);
}

// `retry` is called when the cause may be gone.
export function troubleNotice({ trouble }, retry) {
  const rescan = async () => {
    await startJob({ paths: [trouble.rescan] });
    return retry();
  };
  const remedy = button(trouble.rescan ? "Scan its folder again" : "Try again");
  remedy.onclick = () => whileBusy(remedy, trouble.rescan ? rescan : retry);
  return make(
    "div.notice",
    { role: "alert" },
    make("b", {}, WORDS[trouble.kind]),
    make("p", {}, trouble.message),
    remedy,
  );
}
