// The tree of indexed folders, to search within one.

import { ask } from "../common/api.js";
import { byId, fill, icon, iconButton, make } from "../common/dom.js";

const opener = byId("choose-folder");
const tree = byId("folder-tree");
let choose = null;

export function whenFolderIsChosen(take) {
  choose = (path) => {
    closeTree();
    opener.focus();
    take(path);
  };
}

export function closeTree() {
  tree.hidden = true;
  opener.ariaExpanded = false;
}

async function openTree() {
  const { folders } = await ask("library/folders");
  const tops = folders.map(branch);
  fill(tree, branch({ path: "", name: "Every folder" }), ...tops);
  tree.hidden = false;
  opener.ariaExpanded = true;
  if (tops.length === 1) tops[0].querySelector("[aria-expanded]")?.click();
}

function branch({ path, name, videos, has_folders, online = true }) {
  const count = videos && make("span.dim.small.figures", {}, `${videos.toLocaleString()}${online ? "" : ", offline"}`);
  const label = make("span.one-line", {}, name);
  const choice = make("button.quiet.choice", { type: "button", title: path }, icon("folder"), label, count);
  choice.onclick = () => choose(path);
  choice.ariaCurrent = path === byId("query").elements.path.value;
  const children = make("ul");
  const twist = has_folders ? twistFor({ path, name }, children) : make("span.twist");
  return make("li", {}, make("div.row.tight", {}, twist, choice), children);
}

function twistFor({ path, name }, children) {
  const twist = iconButton("down", `Folders in ${name}`, async () => {
    const opens = twist.ariaExpanded !== "true";
    const { folders } = opens ? await ask("library/folders", { path }) : { folders: [] };
    fill(children, ...folders.map(branch));
    twist.ariaExpanded = opens;
  });
  twist.classList.add("twist");
  twist.ariaExpanded = false;
  return twist;
}

opener.onclick = () => (tree.hidden ? openTree() : closeTree());
tree.onkeydown = (event) => {
  if (event.key !== "Escape") return;
  closeTree();
  opener.focus();
};
