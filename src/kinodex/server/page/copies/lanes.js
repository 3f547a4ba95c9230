// Laying copies out along the clip that was traced.

// Spans may overlap by this share of the shorter and still be neighbours, since their ends are estimates.
const NEIGHBOURS_OVERLAP = 0.5;

const secondsOf = (copy) => copy.query_end - copy.query_start;

export const byStart = (one, other) => one.query_start - other.query_start;

function areRivals(one, other) {
  const shared = Math.min(one.query_end, other.query_end) - Math.max(one.query_start, other.query_start);
  return shared > NEIGHBOURS_OVERLAP * Math.min(secondsOf(one), secondsOf(other));
}

// Several files may hold one part of the clip. The first lane has the best: the longest, then the largest picture.
export function inLanes(copies, videos) {
  const pixels = ({ path }) => videos[path].width * videos[path].height;
  const byMerit = (one, other) =>
    Math.round(secondsOf(other)) - Math.round(secondsOf(one)) || pixels(other) - pixels(one);
  const lanes = [];
  for (const copy of copies.toSorted(byMerit)) {
    const free = lanes.find((lane) => !lane.some((other) => areRivals(copy, other)));
    if (free) free.push(copy);
    else lanes.push([copy]);
  }
  return lanes.map((lane) => lane.sort(byStart));
}

export function coveredSeconds(copies) {
  let covered = 0;
  let reached = 0;
  for (const { query_start, query_end } of copies.toSorted(byStart)) {
    covered += Math.max(query_end - Math.max(query_start, reached), 0);
    reached = Math.max(reached, query_end);
  }
  return covered;
}
