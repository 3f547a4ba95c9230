// A silent loop of a span, over its thumbnail, while the mouse rests there.

import { Playback } from "./playback.js";
import { canPlay, sourceOf } from "./source.js";

const REST_MILLISECONDS = 140;
let preview = null;

// `findVideo` gives a promise of what `GET /videos/ID` answers.
export function previewOnHover(screen, span, findVideo) {
  screen.onpointerenter = (event) => {
    if (event.pointerType !== "mouse") return;
    stopPreview();
    const mine = {};
    preview = mine;
    mine.timer = setTimeout(async () => {
      const video = await findVideo();
      if (preview === mine && canPlay(video)) mine.playback = loop(screen, video, span);
    }, REST_MILLISECONDS);
  };
  screen.onpointerleave = stopPreview;
}

export function stopPreview() {
  clearTimeout(preview?.timer);
  preview?.playback?.dispose();
  preview = null;
}

function loop(screen, video, { start, end }) {
  const playback = new Playback(sourceOf(video), { until: end });
  const last = Math.max(Math.min(end, video.duration - 0.1), start + 0.05);
  playback.onchange = () => {
    if (playback.time < last) return;
    playback.seek(start);
    playback.play();
  };
  playback.set({ muted: true });
  screen.append(playback.element);
  playback.seek(start);
  playback.play();
  return playback;
}
