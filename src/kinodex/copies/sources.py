"""What the library holds of a possible source: no access to its file is needed."""

from collections.abc import Iterator
from functools import lru_cache

import cv2
import numpy as np

from kinodex.copies.geometry import Still
from kinodex.copies.motion import Track
from kinodex.media import signatures
from kinodex.media.pictures import shown_aspect
from kinodex.media.types import MAX_DURATION_SECONDS
from kinodex.store import Store
from kinodex.store.videos import Video


class Sources:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.still = lru_cache(512)(self._still)

    def video(self, pass_id: int) -> Video:
        return self._store.videos.get(self._store.videos.video_of(pass_id))

    def track(self, pass_id: int, start_seconds: float, end_seconds: float) -> Track:
        packed = self._store.samples.signatures(pass_id, start_seconds, end_seconds) or [b""]
        seconds, cells = (np.concatenate(parts) for parts in zip(*map(signatures.unpack, packed), strict=True))
        kept = (seconds >= start_seconds) & (seconds <= end_seconds)
        return Track(seconds[kept], cells[kept].reshape(-1, cells.shape[1] ** 2).astype(np.float32))

    def tracks(self, pass_id: int) -> Iterator[Track]:
        """All of a video, a stretch at a time."""
        for seconds, cells in map(signatures.unpack, self._store.samples.signatures(pass_id, 0, MAX_DURATION_SECONDS)):
            yield Track(seconds, cells.reshape(len(cells), -1).astype(np.float32))

    def _still(self, pass_id: int, sample_id: int) -> Still:
        video, (box, jpeg) = self.video(pass_id), self._store.samples.thumbnail(sample_id)
        grey = np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE), np.uint8)
        return Still(grey, box, shown_aspect((video.width, video.height), box))
