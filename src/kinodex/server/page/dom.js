// Building the page. Text only ever becomes text nodes, so a file's name cannot be markup.

export const byId = (id) => document.getElementById(id);

export function make(description, properties = {}, ...children) {
  const [tag, ...classes] = description.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

export function drawing(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const icon = (name) => drawing("svg", {}, drawing("use", { href: `#i-${name}` }));

export const iconButton = (name, label, onclick) => make("button.quiet", { ariaLabel: label, title: label, type: "button", onclick }, icon(name));

let toastTimer;
export function toast(message) {
  const element = byId("toast");
  element.textContent = message;
  // Shown anew, which puts it above any open dialog.
  element.togglePopover(false);
  element.togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.togglePopover(false), 6000);
}

export function clock(seconds) {
  const tenths = Math.round(seconds * 10), minutes = Math.floor(tenths / 600);
  const rest = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  return minutes < 60 ? `${minutes}:${rest}` : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${rest}`;
}

export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

export function length(seconds) {
  const [size, unit] = seconds >= 5400 ? [3600, "hour"] : seconds >= 90 ? [60, "minute"] : [1, "second"];
  return counted(Math.round(seconds / size), unit);
}

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4);
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["bytes", "kB", "MB", "GB", "TB"][power]}`;
}

export const fileName = (path) => path.split(/[\\/]/).pop() || path;

export const isTyping = (event) => event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey;
