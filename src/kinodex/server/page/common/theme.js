// Light or dark: as the system has it, until the user chooses.

import { byId } from "./dom.js";

const KEY = "kinodex theme";
const { dataset } = document.documentElement;

dataset.theme = localStorage.getItem(KEY) ?? "";
byId("theme").onclick = () => {
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem(KEY, dataset.theme);
};
