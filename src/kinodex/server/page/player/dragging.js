// Dragging along a strip.

import { clamp } from "../common/format.js";

// `move` and `release` are given how far along the pointer is, from 0 to 1, and the element that it went down on.
export function onDrag(strip, { move, release }) {
  let grabbed = null;
  const shareAt = (event) => {
    const { left, width } = strip.getBoundingClientRect();
    return clamp((event.clientX - left) / width, 0, 1);
  };
  let share = 0;
  strip.onpointerdown = (event) => {
    if (event.button !== 0) return;
    grabbed = event.target;
    strip.setPointerCapture(event.pointerId);
    strip.onpointermove(event);
  };
  strip.onpointermove = (event) => {
    if (!grabbed) return;
    share = shareAt(event);
    move(share, grabbed);
  };
  strip.onlostpointercapture = () => {
    const held = grabbed;
    grabbed = null;
    release(share, held);
  };
}
