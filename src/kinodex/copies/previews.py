"""Frames for the report: decoded at the instants asked for, or the nearest thumbnails if the file is offline."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from kinodex.copies.verify.sources import query_job
from kinodex.errors import UnreadableError
from kinodex.files.volumes import is_current
from kinodex.media.pictures import shown_aspect, thumbnail
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.store import Store

_LOOK_AHEAD_SECONDS = 0.5


@dataclass(kw_only=True)
class Preview:
    """What can be shown of one side of a match."""

    duration: float
    aspect: float = 1.0
    seconds: list[float] = field(default_factory=list)
    jpegs: list[bytes] = field(default_factory=list)


class Previews:
    def __init__(self, store: Store, decoder: QueryDecoder) -> None:
        self._store = store
        self._decoder = decoder

    def of(self, path: str, seconds: list[float], video_id: int = 0) -> Preview:
        """The frames nearest to some times. With its id, another card's file of the same name is not taken for it."""
        records = [each for each in self._store.files.at(path) if each.video_id and video_id in (0, each.video_id)]
        if not records or any(map(is_current, records)):
            return self._decoded(path, seconds)
        return self._stored(records[0].video_id or 0, seconds)

    def _stored(self, video_id: int, seconds: list[float]) -> Preview:
        video = self._store.videos.get(video_id)
        done = self._store.videos.pass_over(video_id, self._store.encoder)
        assert done
        rows = self._store.samples.of_pass(done.id)
        rows = rows[np.unique([np.abs(rows.time_seconds - at).argmin() for at in seconds])]
        thumbnails = [self._store.samples.thumbnail(sample_id) for sample_id in rows.id.tolist()]
        return Preview(
            duration=video.duration,
            aspect=shown_aspect((video.width, video.height), thumbnails[0].box),
            seconds=rows.time_seconds.tolist(),
            jpegs=[each.jpeg for each in thumbnails],
        )

    def _decoded(self, path: str, seconds: list[float]) -> Preview:
        preview = Preview(duration=max(seconds) + 1)
        job = query_job(path)
        every_candidate = replace(job.effort, sample_price=0)
        for at in seconds:
            with suppress(UnreadableError):
                around = replace(job, effort=every_candidate, span=(at, at + _LOOK_AHEAD_SECONDS))
                chunks = list(self._decoder.chunks(around))
                if samples := [sample for chunk in chunks for sample in chunk.samples]:
                    nearest = samples[np.argmin([abs(sample.time_seconds - at) for sample in samples])]
                    info = chunks[0].info
                    preview.seconds.append(nearest.time_seconds)
                    preview.jpegs.append(thumbnail(Image.fromarray(np.asarray(nearest.picture))))
                    preview.duration = info.expected_seconds or preview.duration
                    preview.aspect = info.width / info.height
        return preview
