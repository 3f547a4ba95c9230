"""A sweep: a frame at least every two seconds and in every shot, each with the span that it stands for."""

from bisect import bisect_right
from dataclasses import replace

import numpy as np
from PIL import Image

from kinodex.arrays import Pixels
from kinodex.indexing.stages.contract import SweptFrame
from kinodex.media.frames_at import ROUNDING_SECONDS, SWEEP_SECONDS, FrameJob
from kinodex.store import Store
from kinodex.store.samples import SampleRows

_LONGEST_SIDE = 1280


def samples_of(store: Store, video_id: int) -> SampleRows:
    done = store.videos.pass_over(video_id, store.encoder)
    assert done
    return store.samples.of_pass(done.id)


class Cuts:
    """Where a video's samples say that it cuts. `least` is how sure they must be: 0.5 takes in likely cuts too."""

    def __init__(self, rows: SampleRows, least: float) -> None:
        self._seconds: list[float] = rows.end_seconds[rows.cut >= least].tolist()

    def between(self, earlier: float, later: float) -> list[float]:
        """The cuts that part the frames at these times."""
        first = bisect_right(self._seconds, earlier + ROUNDING_SECONDS)
        return self._seconds[first : bisect_right(self._seconds, later + ROUNDING_SECONDS)]


class Sweep:
    """A frame's span is known only from the next frame, so each is held back until then."""

    def __init__(self, store: Store, video_id: int) -> None:
        self._rows = samples_of(store, video_id)
        self._cuts = Cuts(self._rows, 0.5)
        self._duration = store.videos.get(video_id).duration
        self._held: SweptFrame | None = None

    def added_to(self, job: FrameJob, seconds_done: float) -> FrameJob:
        # The frame before says where the span of the first new one starts.
        from_seconds = max(seconds_done - 2 * SWEEP_SECONDS, 0.0)
        short_shots = {seconds for seconds in self._in_short_shots() if seconds >= from_seconds}
        with_sweep = replace(job, seconds=tuple(sorted({*job.seconds, *short_shots})), sweep_from_seconds=from_seconds)
        # Other stages are promised their samples' very frames, at full size.
        return with_sweep if job.seconds else replace(with_sweep, longest_side=_LONGEST_SIDE, may_be_late=True)

    def next(self, seconds: float, picture: Pixels) -> list[SweptFrame]:
        """Take in a frame, and give the one before it, if any."""
        held = self._held
        if held and seconds <= held.time_seconds:
            return []
        image = Image.fromarray(picture)
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        edges = [0.0]
        if held:
            # Frames are further apart than a sweep's only where the earlier one stays on screen.
            halfway = seconds - min(seconds - held.time_seconds, SWEEP_SECONDS) / 2
            edges = self._cuts.between(held.time_seconds, seconds) or [halfway]
        end = max(self._duration, seconds)
        self._held = SweptFrame(start_seconds=edges[-1], end_seconds=end, image=image, time_seconds=seconds)
        return [replace(held, end_seconds=edges[0])] if held else []

    def last(self) -> list[SweptFrame]:
        return [self._held] if self._held else []

    def _in_short_shots(self) -> list[float]:
        """The time of a sample in each shot that could fall between two frames."""
        rows = self._rows
        if not len(rows):
            return []
        lasts = np.union1d(np.flatnonzero(rows.cut > 0), [len(rows) - 1])
        firsts = np.concatenate([[0], lasts[:-1] + 1])
        is_short = rows.end_seconds[lasts] - rows.start_seconds[firsts] < SWEEP_SECONDS
        return rows.time_seconds[firsts[is_short]].tolist()
