"""What can be seen of a possible source: what the library holds, and more if its file is online."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image

from kinodex.copies.verify.geometry import Still
from kinodex.copies.verify.motion import Track
from kinodex.cores import usable_cores
from kinodex.errors import UnreadableError
from kinodex.files.volumes import is_current
from kinodex.media import signatures
from kinodex.media.pictures import shown_aspect
from kinodex.media.types import MAX_DURATION_SECONDS, SIGNATURE_SIDE, Effort, Framing, Job
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.store import Store
from kinodex.store.videos import Video

# Every frame is decoded, and a sample is taken about every second that the picture changes.
_QUERY_EFFORT = Effort(
    rank=0,
    keyframe_gap_seconds=0.9,
    blind_seconds=0.0,
    cheap_pixels_per_second=30e6,
    sample_price=14.0,
    shortest_shot_seconds=0.9,
)
# Samples on each side, and their cosine, over which a long take is searched at once. More make each check slower.
_ALIKE_REACH = 8
_ALIKE = 0.85
_QUERY_FRAMING = Framing(side=224, centre_crop=False, resample=Image.Resampling.BILINEAR)


class Sources:
    def __init__(self, store: Store, decoder: QueryDecoder) -> None:
        self._store = store
        self._decoder = decoder
        self.still = lru_cache(512)(self._still)

    def video(self, pass_id: int) -> Video:
        return self._store.videos.get(self._store.videos.video_of(pass_id))

    def online_path(self, pass_id: int) -> str | None:
        records = self._store.files.of_video(self._store.videos.video_of(pass_id))
        return next((record.path for record in records if is_current(record)), None)

    def track(self, pass_id: int, start_seconds: float = 0.0, end_seconds: float = MAX_DURATION_SECONDS) -> Track:
        packed = self._store.samples.signatures(pass_id, start_seconds, end_seconds)
        return unpacked(packed).between(start_seconds, end_seconds)

    def alike_span(self, sample_id: int) -> tuple[float, float]:
        """Of a sample and its neighbours that look the same. Vectors cannot say which of those a copy shows."""
        own = self._store.samples.with_ids(np.array([sample_id]))
        position = int(own.position[0])
        rows = self._store.samples.between([(int(own.pass_id[0]), position - _ALIKE_REACH, position + _ALIKE_REACH)])
        unlike = rows.position[rows.vector @ own.vector[0] < _ALIKE]
        first = unlike[unlike < position].max(initial=-1) + 1
        stop = unlike[unlike > position].min(initial=position + _ALIKE_REACH + 1)
        alike = rows[(rows.position >= first) & (rows.position < stop)]
        return float(alike.start_seconds[0]), float(alike.end_seconds[-1])

    def tracks(self, pass_id: int) -> Iterator[Track]:
        """All of a video, a chunk at a time."""
        for packed in self._store.samples.signatures(pass_id, 0, MAX_DURATION_SECONDS):
            yield unpacked([packed])

    def decoded_track(self, pass_id: int, start_seconds: float, end_seconds: float) -> Track | None:
        """The signatures between the keyframes too, if the file is online."""
        if path := self.online_path(pass_id):
            job = replace(query_job(path), as_copy_query=False, span=(start_seconds, end_seconds))
            with suppress(UnreadableError):
                packed = [chunk.signatures for chunk in self._decoder.chunks(job)]
                return unpacked(packed).between(start_seconds, end_seconds)
        return None

    def _still(self, pass_id: int, sample_id: int) -> Still:
        video = self.video(pass_id)
        box, jpeg = self._store.samples.thumbnail(sample_id)
        grey = np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8)
        return Still(grey=grey, box=box, aspect=shown_aspect((video.width, video.height), box))


def query_job(path: str) -> Job:
    threads = min(usable_cores(), 8)
    return Job(path=path, effort=_QUERY_EFFORT, framing=_QUERY_FRAMING, threads=threads, as_copy_query=True)


def unpacked(packed: list[bytes]) -> Track:
    seconds, cells = zip(*map(signatures.unpack, packed or [b""]), strict=True)
    return Track(np.concatenate(seconds), np.concatenate(cells).reshape(-1, SIGNATURE_SIDE**2).astype(np.float32))
