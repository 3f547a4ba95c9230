"""What the pairing of frames says of time: the true offset, a change of speed or rate, and frames with no match."""

import numpy as np
from numpy.typing import NDArray

from kinodex.media.comparing.pictures import FrameLog, Measurements
from kinodex.media.comparing.spans import Spans

# A frame's partner fixes the offset if some other frame nearby is this many times as unlike it.
_DECISIVE = 6.0
# The usual distance between signatures counts up to this many grey levels. Past that it is an edit itself.
_MOST_USUAL_LEVELS = 4.0
# Rates such as 29.97 and 30 count as one.
SAME_RATE = 1.04
# A frame repeats the one before if it moves less than this share of what its rate leads one to expect.
_REPEAT_SHARE = 0.6


def lags_by_second(measured: Measurements) -> NDArray[np.float64]:
    """For each second in which something moves, how much later than was thought the second file shows it."""
    log = measured.logs[measured.leader]
    noise = log.column("distance") + 0.3
    steps = log.column("step")
    # Of a frame that is held for long, any showing could be the partner.
    following = np.append(steps, [0, 0])
    is_brief = np.minimum(steps, np.maximum(following[1:-1], following[2:])) > noise
    decisive = is_brief & (log.column("farthest") > _DECISIVE * noise)
    seconds = log.column("seconds")[decisive]
    lags = (log.column("partner_seconds")[decisive] - seconds) * (-1 if measured.leader else 1)
    groups = np.split(lags, np.flatnonzero(np.diff(seconds // 1)) + 1)
    least = min(len(log.column("seconds")) / (np.ptp(log.column("seconds")) + 1) / 4, 5)
    return np.array([np.median(group) for group in groups if len(group) > least])


def unmatched(log: FrameLog, shared: tuple[float, float], least_levels: float) -> Spans:
    seconds = log.column("seconds")
    inside = (seconds >= shared[0]) & (seconds <= shared[1])
    if not inside.any():
        return Spans()
    levels = np.sqrt(log.column("distance")[inside])
    limit = least_levels + 2 * min(float(np.median(levels)), _MOST_USUAL_LEVELS)
    lasting = np.diff(seconds, append=max(shared[1], seconds[-1]))[inside]
    found = Spans.of(seconds[inside][levels > limit], float(np.median(lasting)))
    # Slides last as long as they like.
    return Spans(found.bounds, float(lasting[levels > limit].sum()))


def _rate(log: FrameLog, shared: tuple[float, float]) -> float:
    """Frames a second."""
    seconds = log.column("seconds")
    inside = seconds[(seconds >= shared[0]) & (seconds <= shared[1])]
    return (len(inside) - 1) / float(np.ptp(inside)) if len(inside) > 1 and np.ptp(inside) else 0.0


def has_more_frames(ours: FrameLog, theirs: FrameLog, shared: tuple[float, float]) -> bool:
    """Whether our rate is higher, and not only by showing frames twice."""
    ratio = _rate(ours, shared) / max(_rate(theirs, shared), 1e-3)
    if ratio <= SAME_RATE:
        return False
    seconds = ours.column("seconds")
    inside = (seconds >= shared[0]) & (seconds <= shared[1])
    their_steps = np.sqrt(theirs.column("step").clip(max=1e4))
    around = np.minimum(their_steps, np.append(their_steps[1:], np.inf))
    expected = np.interp(seconds[inside], theirs.column("seconds"), around) / ratio
    repeats = np.sqrt(ours.column("step")[inside]) <= _REPEAT_SHARE * expected
    # An encoder goes on refining a frame that repeats, so a few are always missed.
    return ratio * (1 - repeats.mean()) > max(SAME_RATE, 1 + (ratio - 1) / 5)


def rate_advantage(ours: FrameLog, theirs: FrameLog, shared: tuple[float, float]) -> list[str]:
    if not _rate(theirs, shared) or not has_more_frames(ours, theirs, shared):
        return []
    return [f"{_rate(ours, shared):.3g} frames a second, against {_rate(theirs, shared):.3g}"]
