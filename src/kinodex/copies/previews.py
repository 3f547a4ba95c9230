"""Frames for the report: decoded at the instants asked for, or the nearest thumbnails if the file is offline."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from PIL import Image

from kinodex.copies.report import Preview
from kinodex.copies.verify.sources import query_job
from kinodex.errors import UnreadableError
from kinodex.files.volumes import is_current
from kinodex.media.pictures import shown_aspect, thumbnail
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.store import Store

_LOOK_AHEAD_SECONDS = 0.5


class Previews:
    def __init__(self, store: Store, decoder: QueryDecoder) -> None:
        self._store, self._decoder = store, decoder

    def __call__(self, path: str, seconds: list[float]) -> Preview:
        records = self._store.files.below([path])
        offline = None if any(map(is_current, records)) else next((r.video_id for r in records if r.video_id), None)
        return self._stored(offline, seconds) if offline else self._decoded(path, seconds)

    def _stored(self, video_id: int, seconds: list[float]) -> Preview:
        video, done = self._store.videos.get(video_id), self._store.videos.pass_over(video_id, self._store.encoder)
        assert done
        rows = self._store.samples.between([(done.id, 0, self._store.samples.count(done.id))])
        rows = rows[np.unique([np.abs(rows.time_seconds - at).argmin() for at in seconds])]
        boxes, jpegs = zip(*map(self._store.samples.thumbnail, rows.id.tolist()), strict=True)
        aspect = shown_aspect((video.width, video.height), boxes[0])
        return Preview(video.duration, aspect, rows.time_seconds.tolist(), list(jpegs))

    def _decoded(self, path: str, seconds: list[float]) -> Preview:
        preview, job = Preview(max(seconds) + 1, 1.0, [], []), query_job(path)
        every_candidate = replace(job.effort, sample_price=0)
        for at in seconds:
            with suppress(UnreadableError):
                around = replace(job, effort=every_candidate, span=(at, at + _LOOK_AHEAD_SECONDS))
                chunks = list(self._decoder.chunks(around))
                if samples := [sample for chunk in chunks for sample in chunk.samples]:
                    nearest, info = samples[np.argmin([abs(s.time_seconds - at) for s in samples])], chunks[0].info
                    preview.seconds.append(nearest.time_seconds)
                    preview.jpegs.append(thumbnail(Image.fromarray(np.asarray(nearest.picture))))
                    duration = info.expected_seconds or preview.duration
                    preview = preview._replace(duration=duration, aspect=info.width / info.height)
        return preview
