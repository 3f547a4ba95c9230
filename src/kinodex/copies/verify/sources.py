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
from kinodex.media.types import MAX_DURATION_SECONDS, Effort, Framing, Job
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.store import Store
from kinodex.store.videos import Video


class Sources:
    def __init__(self, store: Store, decoder: QueryDecoder) -> None:
        self._store, self._decoder = store, decoder
        self.still = lru_cache(512)(self._still)

    def video(self, pass_id: int) -> Video:
        return self._store.videos.get(self._store.videos.video_of(pass_id))

    def track(self, pass_id: int, start_seconds: float, end_seconds: float) -> Track:
        return _track(self._store.samples.signatures(pass_id, start_seconds, end_seconds)).between(
            start_seconds, end_seconds
        )

    def tracks(self, pass_id: int) -> Iterator[Track]:
        """All of a video, a chunk at a time."""
        for packed in self._store.samples.signatures(pass_id, 0, MAX_DURATION_SECONDS):
            yield _track([packed])

    def decoded_track(self, pass_id: int, start_seconds: float, end_seconds: float) -> Track | None:
        """The signatures between the keyframes too, if the file is online."""
        for record in filter(is_current, self._store.files.of_video(self._store.videos.video_of(pass_id))):
            job = replace(query_job(record.path), as_copy_query=False, span=(start_seconds, end_seconds))
            with suppress(UnreadableError):
                return _track([each.signatures for each in self._decoder.chunks(job)]).between(
                    start_seconds, end_seconds
                )
        return None

    def _still(self, pass_id: int, sample_id: int) -> Still:
        video, (box, jpeg) = self.video(pass_id), self._store.samples.thumbnail(sample_id)
        grey = np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8)
        return Still(grey, box, shown_aspect((video.width, video.height), box))


def query_job(path: str) -> Job:
    """Every frame is decoded, and a sample is taken about every second that the picture changes."""
    effort, framing = Effort(0, 0.9, 0.0, 30e6, 14.0, 0.9), Framing(224, False, Image.Resampling.BILINEAR)
    return Job(path, effort, framing, min(usable_cores(), 8), as_copy_query=True)


def _track(packed: list[bytes]) -> Track:
    seconds, cells = (np.concatenate(parts) for parts in zip(*map(signatures.unpack, packed or [b""]), strict=True))
    return Track(seconds, cells.reshape(-1, cells.shape[1] ** 2).astype(np.float32))
