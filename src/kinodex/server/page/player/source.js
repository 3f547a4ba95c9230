// Where a video's bytes are. A source has a `duration`, the `file` if a browser may play it, and a `transcode`.

import { address, ask } from "../common/api.js";

const BROWSER_CONTAINERS = /\.(mp4|m4v|mov|webm|mkv|ogv)$/i;

function source(route, { duration, isDirect }) {
  return {
    duration,
    file: isDirect ? address(route) : null,
    transcode: (start, end) => address(`${route}/preview`, { start, end }),
  };
}

// A browser plays the picture of a file whose sound it cannot decode, and reports nothing.
async function withSound(silent, tracksRoute) {
  if (!silent.file) return silent;
  const needsTranscode = await ask(tracksRoute).then(
    (tracks) => tracks.sound_needs_preview,
    () => true,
  );
  return needsTranscode ? { ...silent, file: null } : silent;
}

// Transcodes are made from a proxy where there is one.
export const canPlay = (video) => video.online || video.has_proxy;

// For playing muted.
export function sourceOf(video) {
  const isDirect = video.online && BROWSER_CONTAINERS.test(video.path);
  return source(`media/${video.id}`, { duration: video.duration, isDirect });
}

export const audibleSourceOf = (video) => withSound(sourceOf(video), `videos/${video.id}/tracks`);

export function audibleSourceOfUpload({ id, duration }) {
  return withSound(source(`uploads/${id}/media`, { duration, isDirect: true }), `uploads/${id}/tracks`);
}
