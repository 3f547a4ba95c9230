"""The shot around a stored sample."""

import numpy as np
from numpy.typing import NDArray

from kinodex.indexing.cuts import shot_bounds
from kinodex.media import signatures
from kinodex.store.samples import SampleRows, Samples

# Signatures further apart than this have frames between them that were never decoded.
_UNDECODED_SECONDS = 0.55
# In a longer GOP, a cut that is marked as certain was found in the packets.
_SEARCHED_GOP_SECONDS = 2.2
_LEAST_SECONDS = 1.0
_FIRST_REACH = 8


def shot_around(rows: SampleRows, at: int) -> slice:
    bounds = shot_bounds(rows)
    after = int(np.searchsorted(bounds, at, side="right"))
    return slice(int(bounds[after - 1]), int(bounds[after]))


def whole_shot(samples: Samples, row: SampleRows) -> SampleRows:
    """The shot that one sample lies in, however long it is."""
    position = int(row.position[0])
    reach = _FIRST_REACH
    while True:
        near = samples.between([(int(row.pass_id[0]), position - reach, position + reach)])
        shot = near[shot_around(near, position - int(near.position[0]))]
        if position - reach < shot.position[0] and shot.position[-1] < position + reach:
            return shot
        reach *= _FIRST_REACH


def certain_part(samples: Samples, pass_id: int, start: float, end: float) -> tuple[float, float]:
    """A span less its ends that are guesses. Between lone keyframes, a cut may lie anywhere up to the next of them."""
    packed = samples.signatures(pass_id, start - 1e-3, start) + samples.signatures(pass_id, end, end + 1e-3)
    seconds = np.unique([time for each in packed for time in signatures.unpack(each)[0]])
    first, stop = np.searchsorted(seconds, [start - 1e-3, end - 1e-3])
    if stop == first:
        return start, end
    certain_start, certain_end = start, end
    if start > 0 and _is_guessed(samples, pass_id, start, seconds[max(first - 1, 0) : first + 1]):
        certain_start = max(float(seconds[first]), start)
    is_last = end >= samples.at(pass_id, np.inf).end_seconds[0]
    if not is_last and _is_guessed(samples, pass_id, end, seconds[stop - 1 : stop + 1]):
        certain_end = float(seconds[stop - 1])
    lacking = max(_LEAST_SECONDS - (certain_end - certain_start), 0)
    return max(certain_start - lacking / 2, start), min(certain_end + lacking / 2, end)


def _is_guessed(samples: Samples, pass_id: int, boundary: float, either_side: NDArray[np.float64]) -> bool:
    """`either_side` are the times of the nearest signatures, of which one may be lacking."""
    gap = either_side[1] - either_side[0] if len(either_side) == 2 else np.inf
    if gap <= _UNDECODED_SECONDS:
        return False
    return not (gap > _SEARCHED_GOP_SECONDS and samples.at(pass_id, boundary - 1e-3).cut[0] == 1)
