"""How the camera moves at a moment: from what is stored, or for a filter by decoding a few seconds."""

import logging
from functools import cache

import numpy as np

from kinodex.errors import UnreadableError
from kinodex.indexing.camera import sections_of
from kinodex.media.camera_moves import Camera
from kinodex.media.frames_at import FrameJob
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.search.hits import indexed_video
from kinodex.store import Store
from kinodex.store.camera_moves import CameraMoves, Section, TrackedMoves

Bounds = tuple[float, float]
_FRAME_SECONDS = 0.2
_MOST_FRAMES = 20
# A cut may be placed a little wrongly, and a video's last frame begins before its end.
_MARGIN_SECONDS = 0.1
_NEAR_SAMPLES = 8
_INSTANT_SECONDS = 1e-3
_log = logging.getLogger(__name__)


class CameraJudge:
    """For one search. It decodes no more than `allowance` sections, and then goes by the signatures."""

    def __init__(self, store: Store, tracked: TrackedMoves, decoder: QueryDecoder, allowance: int) -> None:
        self._store = store
        self._stored = CameraMoves(store.database)
        self._tracked = tracked
        self._decoder = decoder
        self._allowance = allowance
        self._guessed: set[str] = set()
        self._unreadable: set[int] = set()
        self._content_of = cache(store.videos.content_of)
        tracked.refresh()

    def known_move(self, pass_id: int, seconds: float) -> Camera | None:
        """Nothing is decoded."""
        section = self._section_at(pass_id, seconds)
        return None if section is None else self._move(pass_id, section, may_decode=False)

    def spans_of(self, move: Camera, pass_id: int, bounds: Bounds) -> list[Bounds]:
        """The sections within `bounds` that have the move. Those that touch are joined."""
        spans: list[Bounds] = []
        seconds = bounds[0]
        while (section := self._section_at(pass_id, seconds)) and section.start_seconds < bounds[1] - _INSTANT_SECONDS:
            seconds = section.end_seconds
            if self._move(pass_id, section, may_decode=True) == move:
                carries_on = spans and spans[-1][1] == section.start_seconds
                spans.append((spans.pop()[0] if carries_on else section.start_seconds, section.end_seconds))
        return spans

    def grown(self, move: Camera, pass_id: int, span: Bounds, limits: Bounds) -> Bounds:
        """For as long as the move goes on, within `limits`."""
        start, end = span
        while start > limits[0] and (section := self._going_on(move, pass_id, start - _INSTANT_SECONDS)):
            start = section.start_seconds
        while end < limits[1] and (section := self._going_on(move, pass_id, end)):
            end = section.end_seconds
        return max(start, limits[0]), min(end, limits[1])

    def warn_of_guesses(self) -> None:
        if self._guessed:
            _log.warning(
                "In %d more places the camera was judged without decoding, to save time. Search again to go on.",
                len(self._guessed),
            )

    def _going_on(self, move: Camera, pass_id: int, seconds: float) -> Section | None:
        """Next to a section that has the move, the signatures' word for it is enough."""
        section = self._section_at(pass_id, seconds)
        if section is None or section.start_seconds > seconds:
            return None
        return section if self._move(pass_id, section, may_decode=section.move != move) == move else None

    def _section_at(self, pass_id: int, seconds: float) -> Section | None:
        stored = self._stored.at(pass_id, seconds)
        if stored or self._stored.at(pass_id, -1.0):
            return stored
        # The video is still being indexed, or was indexed before cameras were judged.
        samples = self._store.samples
        position = int(samples.at(pass_id, seconds).position[0])
        rows = samples.between([(pass_id, position - _NEAR_SAMPLES, position + _NEAR_SAMPLES)])
        return next(sections_of(samples, rows, seconds), None)

    def _move(self, pass_id: int, section: Section, *, may_decode: bool) -> Camera | None:
        if section.is_sure or not (may_decode or self._tracked.known):
            return section.move
        key = self._tracked.key(self._content_of(pass_id), section)
        if may_decode and key not in self._tracked.known and pass_id not in self._unreadable:
            self._look_closer(pass_id, section, key)
        return self._tracked.known.get(key) or section.move

    def _look_closer(self, pass_id: int, section: Section, key: str) -> None:
        # OpenCV takes a while to import, and a plain search has no need of it.
        from kinodex.media.camera_tracking import LONGEST_SIDE, tracked_move

        if self._allowance <= 0:
            self._guessed.add(key)
            return
        start = section.start_seconds + _MARGIN_SECONDS
        times = np.arange(start, section.end_seconds - _MARGIN_SECONDS, _FRAME_SECONDS)
        first = max(len(times) - _MOST_FRAMES, 0) // 2
        video = indexed_video(self._store, self._store.videos.video_of(pass_id))
        if not video.online:
            self._unreadable.add(pass_id)
        if not (video.online and len(times)):
            return
        self._allowance -= 1
        job = FrameJob(video.path, tuple(times[first : first + _MOST_FRAMES].tolist()), longest_side=LONGEST_SIDE)
        frames = {}
        try:
            for chunk in self._decoder.chunks(job):
                assert chunk.samples[0].picture is not None
                frames[chunk.samples[0].time_seconds] = chunk.samples[0].picture
        except UnreadableError:
            # At a low frame rate, there may be no frame as late as the last that was asked for.
            if not frames:
                return
        self._tracked.add(key, tracked_move(list(frames), list(frames.values())))
