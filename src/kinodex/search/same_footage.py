"""Whether two videos are one recording stored twice, rather than two takes that look alike.

Vectors cannot tell: those of two takes before a fixed camera are closer than those of a master and a poor copy. The
stored signatures can, since in another take something is elsewhere at the same second.
"""

from functools import cache, lru_cache, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from kinodex.arrays import Floats, Pixels
from kinodex.media import signatures
from kinodex.search.moments import ScoredSpan
from kinodex.store import Store
from kinodex.store.samples import Samples

LEAST_LIKENESS = 0.75
"""Of the vectors of two spans that are worth comparing. Copies may have been sampled at different frames."""
_DURATION_SLACK_SECONDS = 0.5
# The worst cell of a copy is off by this many levels through compression and scaling, and by a share of the most that
# a cell changes, since its frames fall at other times: in the usual frame, and in the worst run of frames.
# Two takes differ by more than half of it.
_NOISE_LEVELS = 7
_USUAL_SHARE = 0.07
_WORST_SHARE = 0.25
_RUN_FRAMES = 3
# A quick first test, of the first signature or the first chunk's mean. Unrelated videos differ by about twice this.
_OPENING_LEVELS = 22
_SAME_FRAME_SECONDS = 0.021
_NEIGHBOUR_SECONDS = 0.3
_LEAST_FRAMES = 2
# Where nothing moves, signatures are too coarse to tell one slide from another, and the vectors must agree too.
_STILL_LIKENESS = 0.95
_LONGEST_COMPARED_SECONDS = 60.0
_KEPT_CHUNKS = 128

_Signed = tuple[NDArray[np.float64], Pixels]


class SameFootage:
    """Remembers what it reads, so it is made anew for each search."""

    def __init__(self, store: Store) -> None:
        self._samples = store.samples
        self._duration = cache(lambda pass_id: store.videos.get(store.videos.video_of(pass_id)).duration)
        self._opening = cache(partial(_opening, store.samples))
        self._unpack = lru_cache(_KEPT_CHUNKS)(signatures.unpack)

    def __call__(self, one: ScoredSpan, other: ScoredSpan) -> bool:
        """Whether the other's video shows the same as the one's, at the same times, around the other's span."""
        if abs(self._duration(one.pass_id) - self._duration(other.pass_id)) > _DURATION_SLACK_SECONDS:
            return False
        opening = self._opening(one.pass_id)
        other_opening = self._opening(other.pass_id)
        if opening is None or other_opening is None:
            return False
        if np.abs(opening - other_opening).mean(axis=(1, 2)).min() > _OPENING_LEVELS:
            return False
        start = max(other.start_seconds, other.time_seconds - _LONGEST_COMPARED_SECONDS / 2)
        end = min(other.end_seconds, other.time_seconds + _LONGEST_COMPARED_SECONDS / 2)
        sparse, dense = sorted((self._signed(span.pass_id, start, end) for span in (one, other)), key=_count)
        if not _count(sparse):
            return False
        change = float(np.ptp(dense[1], axis=0).max())
        if change <= _NOISE_LEVELS and one.vector @ other.vector < _STILL_LIKENESS:
            return False
        differences = _differences(sparse, dense)
        if len(differences) < min(_LEAST_FRAMES, _count(dense)):
            return False
        # At a cut or a flash, a frame or two may differ wholly. Among lone keyframes, each has to agree.
        is_dense = len(differences) >= _RUN_FRAMES and np.median(np.diff(sparse[0])) <= _NEIGHBOUR_SECONDS
        worst = sliding_window_view(differences, _RUN_FRAMES if is_dense else 1).min(axis=1).max()
        usual = np.median(differences)
        return bool(usual <= _NOISE_LEVELS + _USUAL_SHARE * change and worst <= _NOISE_LEVELS + _WORST_SHARE * change)

    def _signed(self, pass_id: int, start_seconds: float, end_seconds: float) -> _Signed:
        """Those of every chunk that the span touches."""
        packed = self._samples.signatures(pass_id, start_seconds, end_seconds) or [b""]
        seconds, frames = zip(*map(self._unpack, packed), strict=True)
        return np.concatenate(seconds), np.concatenate(frames)


def _opening(samples: Samples, pass_id: int) -> Floats | None:
    """[2, 16, 16]. The mean outlasts a small shift in time, and the first frame a copy that has only its keyframes."""
    first = samples.between([(pass_id, 0, 0)]).time_seconds[0]
    _, frames = signatures.unpack(next(iter(samples.signatures(pass_id, first, first)), b""))
    return np.stack([frames[0], frames.mean(axis=0, dtype=np.float32)]) if len(frames) else None


def _count(signed: _Signed) -> int:
    return len(signed[0])


def _differences(sparse: _Signed, dense: _Signed) -> NDArray[np.float64]:
    """For each sparse frame that the dense ones can speak for, how far its worst cell lies outside theirs."""
    seconds, frames = sparse
    dense_seconds, dense_frames = dense
    nearest = np.abs(seconds[:, None] - dense_seconds).argmin(axis=1)[:, None]
    around = (nearest + np.array([-1, 0, 1])).clip(0, len(dense_seconds) - 1)
    around = np.where(np.abs(dense_seconds[around] - seconds[:, None]) <= _NEIGHBOUR_SECONDS, around, nearest)
    offsets = dense_seconds[around] - seconds[:, None]
    is_between = (offsets.min(axis=1) <= _SAME_FRAME_SECONDS) & (offsets.max(axis=1) >= -_SAME_FRAME_SECONDS)
    theirs = dense_frames[around].astype(np.int16)
    outside = np.maximum(theirs.min(axis=1) - frames, frames - theirs.max(axis=1))
    return outside.max(axis=(1, 2))[is_between].astype(float)
