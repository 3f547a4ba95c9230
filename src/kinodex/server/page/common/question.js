// Asking before something that cannot be undone.

import { byId } from "./dom.js";
import { openDialog } from "./history.js";

const dialog = byId("question");

export async function confirmed(question, action) {
  byId("question-text").textContent = question;
  byId("question-yes").textContent = action;
  dialog.returnValue = "";
  await openDialog(dialog);
  await new Promise((resolve) => (dialog.onclose = resolve));
  return dialog.returnValue === "yes";
}
