// Building the page. Text only ever becomes text nodes, so a file's name cannot be markup.

export const byId = (id) => document.getElementById(id);

// `description` is a tag with its classes, such as "span.tag.keep". Children that are false or null are left out.
export function make(description, properties = {}, ...children) {
  const [tag, ...classes] = description.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  fill(element, ...children);
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.filter(Boolean));
}

export function drawing(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const icon = (name) => drawing("svg", {}, drawing("use", { href: `#i-${name}` }));

// The icon stays the same element: a click is lost if what it began on is replaced.
export function setIcon(button, name) {
  button.querySelector("use").setAttribute("href", `#i-${name}`);
}

// Only when it changes: a click is lost if what it began on is replaced.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export const button = (label, onclick) => make("button", { type: "button", onclick }, label);

export function iconButton(name, label, onclick) {
  return make("button.quiet", { type: "button", ariaLabel: label, title: label, onclick }, icon(name));
}

// Something that is on, and a click turns off.
export function chip(text, title, onclick) {
  return make("button.chip", { type: "button", title, onclick }, make("span.one-line", {}, text), icon("close"));
}

export const tag = (text, kind = "plain") => make(`span.tag.${kind}`, {}, text);

export const picture = (src) => make("img", { src, alt: "", draggable: false });

export const isInField = (event) => event.target.matches("input:not([type=range], [type=radio]), select");

export const isShortcut = (event) => !(isInField(event) || event.ctrlKey || event.metaKey || event.altKey);

// Draws a list again, and gives the focus back to the control that has the same `data-key`.
export function redraw(list, ...children) {
  const key = list.contains(document.activeElement) ? document.activeElement.dataset.key : null;
  fill(list, ...children);
  if (key) focusKey(list, key);
}

export function focusKey(list, key) {
  list.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus();
}

export function markCurrent(buttons, chosen) {
  for (const [at, each] of buttons.entries()) each.ariaCurrent = at === chosen;
}

export function keyed(key, element) {
  element.dataset.key = key;
  return element;
}

export async function whileBusy(control, work) {
  if (control.ariaBusy === "true") return;
  control.ariaBusy = true;
  try {
    await work();
  } finally {
    control.ariaBusy = false;
  }
}

export function whenFilesAreChosen(input, take) {
  input.onchange = () => {
    const files = [...input.files];
    // Or the same file could not be chosen twice running.
    input.value = "";
    if (files.length) take(files);
  };
}
