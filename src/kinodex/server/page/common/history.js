// The address says what the page shows. An open dialog is a step of history too, so that Back closes it.

import { parametersOf } from "./api.js";

const openDialogs = () => document.querySelectorAll("dialog[open]");
let show = null;
let shownAddress = null;
// Going back takes a moment, and a step that was added meanwhile would be the one to go.
let goingBack = null;

export const currentParameters = () => new URLSearchParams(location.search);

export function linkTo(values) {
  const query = String(parametersOf(values));
  return query ? `/?${query}` : "/";
}

export function isAt(values) {
  const inOrder = (parameters) => String(new URLSearchParams([...parameters].sort()));
  return inOrder(parametersOf(values)) === inOrder(currentParameters());
}

export function startRouting(route) {
  show = () => {
    shownAddress = location.href;
    return route(currentParameters());
  };
  history.scrollRestoration = "manual";
  remember({ dialog: false });
  return show();
}

// `state` is what the new step starts by remembering.
export async function navigate(values, { replace = false, state = {} } = {}) {
  if (goingBack) await goingBack.promise;
  remember({ scroll: scrollY });
  if (isAt(values)) remember({ dialog: false });
  else if (replace || recall().dialog) history.replaceState(state, "", linkTo(values));
  else history.pushState(state, "", linkTo(values));
  for (const dialog of openDialogs()) dialog.close();
  return show();
}

// Keeps what the address does not say, such as the length of a list, for Back and reload.
export function remember(values) {
  history.replaceState({ ...recall(), ...values }, "");
}

export const recall = () => history.state ?? {};

export async function openDialog(dialog) {
  if (goingBack) await goingBack.promise;
  if (!recall().dialog) {
    remember({ scroll: scrollY });
    history.pushState({ ...recall(), dialog: true }, "");
  }
  if (!dialog.open) dialog.showModal();
}

function leaveDialogStep() {
  if (goingBack || openDialogs().length || !recall().dialog) return;
  goingBack = Promise.withResolvers();
  history.back();
}

addEventListener("popstate", () => {
  for (const dialog of openDialogs()) dialog.close();
  remember({ dialog: false });
  if (location.href !== shownAddress) show?.();
  goingBack?.resolve();
  goingBack = null;
});
addEventListener("pagehide", () => remember({ scroll: scrollY }));
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.addEventListener("close", leaveDialogStep);
  dialog.querySelector("[data-close]").onclick = () => dialog.close();
}
