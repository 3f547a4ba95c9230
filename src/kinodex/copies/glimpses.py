"""Frames for the report: the library's thumbnails, or for a file outside it, frames decoded now."""

from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import Image

from kinodex.copies.report import Glimpse
from kinodex.copies.sources import query_job
from kinodex.errors import UnreadableError
from kinodex.indexing.pool import QueryDecoder
from kinodex.media.pictures import shown_aspect, thumbnail
from kinodex.store import Store


class Glimpses:
    def __init__(self, store: Store, decoder: QueryDecoder) -> None:
        self._store, self._decoder = store, decoder
        self._everything = lru_cache(4)(lambda path: self._stored(path) or self._decoded(path))

    def __call__(self, path: str, seconds: list[float]) -> Glimpse:
        whole = self._everything(path)
        nearest = [int(np.abs(np.array(whole.seconds) - at).argmin()) for at in seconds] if whole.seconds else []
        nearest = list(dict.fromkeys(nearest))
        return whole._replace(seconds=[whole.seconds[at] for at in nearest], jpegs=[whole.jpegs[at] for at in nearest])

    def _stored(self, path: str) -> Glimpse | None:
        for record in self._store.files.below([path]):
            if record.video_id and (done := self._store.videos.pass_over(record.video_id, self._store.encoder)):
                video, rows = (
                    self._store.videos.get(record.video_id),
                    self._store.samples.between([(done.id, 0, 2**31)]),
                )
                boxes, jpegs = zip(*map(self._store.samples.thumbnail, rows.id.tolist()), strict=True)
                aspect = shown_aspect((video.width, video.height), boxes[0])
                return Glimpse(video.duration, aspect, rows.time_seconds.tolist(), list(jpegs))
        return None

    def _decoded(self, path: str) -> Glimpse:
        glimpse = Glimpse(1.0, 1.0, [], [])
        with suppress(UnreadableError):
            for stretch in self._decoder.stretches(query_job(path)):
                glimpse.seconds.extend(sample.time_seconds for sample in stretch.samples)
                glimpse.jpegs.extend(thumbnail(Image.fromarray(np.asarray(s.picture))) for s in stretch.samples)
                glimpse = glimpse._replace(
                    duration=stretch.end_seconds, aspect=stretch.info.width / stretch.info.height
                )
        return glimpse
