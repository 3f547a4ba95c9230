// Who has a name.

import { ask } from "../common/api.js";

const PAGE = 200;

// They are listed first, so the list is read only as far as the first group without one.
export async function namedPeople() {
  const named = [];
  for (let offset = 0; named.length === offset; offset += PAGE) {
    const { people } = await ask("people", { offset, limit: PAGE });
    named.push(...people.filter(({ name }) => name));
  }
  return named;
}
