// Naming files and folders briefly, yet so that no two look alike.

import { library } from "./api.js";
import { make } from "./dom.js";

// Only on Windows is a backslash a separator.
const partsOf = (path) => path.split(/^([a-z]:|\\\\)/i.test(path) ? /[\\/]/ : "/").filter(Boolean);
const startsWith = (parts, first) => first.every((part, at) => parts[at] === part);

export const fileName = (path) => partsOf(path).at(-1) ?? path;

let split = { roots: null, parts: [] };

// A library may have thousands of roots, and each hit names a folder.
function partsOfRoots() {
  if (split.roots !== library.roots) split = { roots: library.roots, parts: library.roots.map(partsOf) };
  return split.parts;
}

// A path from the folder that was added, with as many of that folder's parents as tell it from the others.
export function shortPath(path) {
  const parts = partsOf(path);
  const roots = partsOfRoots();
  const own = roots.filter((root) => startsWith(parts, root)).sort((one, other) => one.length - other.length)[0];
  if (!own) return path;
  const others = roots.filter((root) => root !== own);
  const ending = (root, count) => root.slice(-count).join("/");
  let count = 1;
  while (count < own.length && others.some((root) => ending(root, count) === ending(own, count))) count++;
  return parts.slice(Math.max(own.length - count, 0)).join(" / ");
}

export function folderOf(path) {
  const name = fileName(path);
  const parent = path.slice(0, path.lastIndexOf(name) - 1) || "/";
  return shortPath(parent);
}

// A file's name above its folder. A long folder loses its start, since its end says more.
export function fileLabel(path) {
  const name = make("span.name.one-line", {}, fileName(path));
  const folder = make("span.folder.one-line", {}, make("bdi", {}, folderOf(path)));
  return make("span.file", { title: path }, name, folder);
}
