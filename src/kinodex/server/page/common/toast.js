// A message at the foot of the window, with a way to undo what it reports.

import { button, byId, fill } from "./dom.js";

const SHOWN_MILLISECONDS = 8000;
const element = byId("toast");
let timer;

export function toast(message, { undo } = {}) {
  const undoAndHide = () => {
    hideToast();
    return undo();
  };
  fill(element, message, undo && button("Undo", undoAndHide));
  // Outside an open dialog it could be neither clicked nor read aloud.
  const holder = document.querySelector("dialog[open]") ?? document.body;
  holder.append(element);
  element.togglePopover(true);
  clearTimeout(timer);
  timer = setTimeout(hideToast, SHOWN_MILLISECONDS);
}

export function hideToast() {
  element.togglePopover(false);
}
