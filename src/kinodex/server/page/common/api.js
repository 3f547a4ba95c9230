// The HTTP API.

// The cookie goes to every port of this host, so the API also wants a key that only this page's origin holds.
const KEY = "kinodex key";
const givenKey = new URLSearchParams(location.hash.slice(1)).get("key");
if (givenKey) {
  localStorage.setItem(KEY, givenKey);
  history.replaceState(null, "", location.pathname + location.search);
}

// What `GET /library` last answered.
export const library = {};

export async function refreshLibrary() {
  Object.assign(library, await ask("library"));
}

// A list becomes a repeated parameter, and what is empty is left out.
export function parametersOf(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  return new URLSearchParams(pairs.filter(([, value]) => value || value === 0));
}

export function address(path, values = {}) {
  return `/api/v1/${path}?${parametersOf({ ...values, key: localStorage.getItem(KEY) })}`;
}

export const thumbnail = (id) => address(`thumbnails/${id}`, { instance: library.instance });

export const frame = (videoId, time) => address(`videos/${videoId}/frame`, { time });

export const uploadRoute = (id) => `uploads/${encodeURIComponent(id)}`;

export const upload = (file) => ask("uploads", { name: file.name }, { method: "POST", body: file });

async function send(path, values, { json, ...options } = {}) {
  if (json) {
    options.method ??= "POST";
    options.headers = { "Content-Type": "application/json" };
    options.body = JSON.stringify(json);
  }
  const reply = await fetch(address(path, values), options).catch((error) => {
    if (error.name === "AbortError") throw error;
    throw new Error("Kinodex is not answering. Start it again with: kinodex serve");
  });
  if (reply.ok) return reply;
  const { detail } = await reply.json().catch(() => ({}));
  const refusal = new Error(detail ?? `The server failed (${reply.status}).`);
  refusal.status = reply.status;
  throw refusal;
}

export async function ask(...request) {
  const reply = await send(...request);
  return reply.status === 204 ? null : reply.json();
}

// Gives the reply's headers.
export async function download(...request) {
  const reply = await send(...request);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await reply.blob());
  link.download = reply.headers.get("Content-Disposition").split('"')[1];
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
  return reply.headers;
}

// `request`, made once for each argument. A failure is not kept, so the next call asks again.
export function remembered(request) {
  const answers = new Map();
  return (key) => {
    if (!answers.has(key)) {
      const answer = request(key);
      answers.set(key, answer);
      answer.catch(() => answers.delete(key));
    }
    return answers.get(key);
  };
}
