// Earlier versions kept one collection in the browser. It moves into the library when the page is first opened.

import { library } from "../common/api.js";
import { addCollection } from "./store.js";

export async function handOverBrowserCollection() {
  const key = `kinodex collection ${library.folder}`;
  const moments = JSON.parse(localStorage.getItem(key)) ?? [];
  if (moments.length) await addCollection(moments);
  localStorage.removeItem(key);
}
