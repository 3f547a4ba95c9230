// The HTTP API, and the little that the whole page shares.

export const shared = { library: null, navigate: null };

// Cookies go to every port of a host, so the API also wants a key, which only this port's pages can read.
const givenKey = new URLSearchParams(location.hash.slice(1)).get("key");
if (givenKey) {
  localStorage.setItem("key", givenKey);
  history.replaceState(null, "", location.pathname + location.search);
}

export function address(path, parameters = {}) {
  const pairs = Object.entries({ ...parameters, key: localStorage.getItem("key") }).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  return `/api/v1/${path}?${new URLSearchParams(pairs.filter(([, value]) => value || value === 0))}`;
}

export async function send(path, parameters, { json, ...options } = {}) {
  if (json) options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(json) };
  const reply = await fetch(address(path, parameters), options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("Kinodex is not answering. Start it again with: kinodex serve");
  });
  if (reply.ok) return reply;
  throw new Error((await reply.json().catch(() => ({}))).detail ?? `The server failed (${reply.status}).`);
}

export const ask = async (...request) => (await send(...request)).json();

export const thumbnail = (id) => address(`thumbnails/${id}`, { instance: shared.library.instance });
