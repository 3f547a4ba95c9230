// Comparing spans of videos, and moving one end of one.

import { clock, toMilliseconds } from "../common/format.js";

export const overlap = (one, other) =>
  one.video_id === other.video_id && one.start < other.end && other.start < one.end;

export function isSame(one, other) {
  // A video that was pruned has no id, and is known by its content.
  const isSameVideo = one.video_id ? one.video_id === other.video_id : one.content === other.content;
  return isSameVideo && one.start === other.start && one.end === other.end;
}

// An end that passes the other takes it along, so In and Out can be set in either order.
export function withEnd(span, which, asked, duration) {
  const seconds = toMilliseconds(asked);
  const kept = span.end - span.start;
  if (Number.isNaN(seconds)) throw new RangeError("Write a time as 7.5 or 1:30.");
  if (seconds > duration || (which === "start" && seconds === duration)) {
    throw new RangeError(`The video ends at ${clock(duration)} (${duration} s).`);
  }
  if (which === "start") {
    const end = seconds < span.end ? span.end : Math.min(seconds + kept, duration);
    return { start: seconds, end: toMilliseconds(end) };
  }
  if (seconds === 0) throw new RangeError("Out must be later than 0.");
  const start = seconds > span.start ? span.start : Math.max(seconds - kept, 0);
  return { start: toMilliseconds(start), end: seconds };
}
