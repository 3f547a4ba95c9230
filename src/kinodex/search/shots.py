"""Where one shot ends and the next begins, among stored samples."""

import numpy as np
from numpy.typing import NDArray

from kinodex.media import signatures
from kinodex.store.samples import SampleRows, Samples

GAP_SECONDS = 0.05
# A jolt or a light switched on passes for a cut in the pixels. The vectors on its two sides are as alike as this.
_ALIKE_ACROSS_A_CUT = 0.9
# Between lone keyframes, any brisk movement does.
_ALIKE_ACROSS_A_GUESS = 0.8
# Signatures further apart than this have frames between them that were never decoded.
_UNDECODED_SECONDS = 0.55
_LEAST_SECONDS = 1.0


def cuts_between(rows: SampleRows) -> NDArray[np.bool_]:
    """For each row but the last, whether the next is of another shot."""
    likeness = np.einsum("rw,rw->r", rows.vector[:-1], rows.vector[1:])
    marked = rows.cut[:-1]
    is_cut = (marked > 0) & (likeness < np.where(marked == 1, _ALIKE_ACROSS_A_CUT, _ALIKE_ACROSS_A_GUESS))
    apart = np.abs(rows.start_seconds[1:] - rows.end_seconds[:-1]) > GAP_SECONDS
    return is_cut | apart | (np.diff(rows.pass_id) != 0)


def shot_around(rows: SampleRows, at: int) -> slice:
    bounds = np.concatenate([[0], np.flatnonzero(cuts_between(rows)) + 1, [len(rows)]])
    after = int(np.searchsorted(bounds, at, side="right"))
    return slice(int(bounds[after - 1]), int(bounds[after]))


def certain_part(samples: Samples, pass_id: int, start: float, end: float) -> tuple[float, float]:
    """A span less its ends that are guesses. Between lone keyframes, a cut may lie anywhere up to the next of them."""
    packed = samples.signatures(pass_id, start - 1e-3, start) + samples.signatures(pass_id, end, end + 1e-3)
    seconds = np.unique([time for each in packed for time in signatures.unpack(each)[0]])
    first, stop = np.searchsorted(seconds, [start - 1e-3, end - 1e-3])
    if stop == first:
        return start, end
    certain_start, certain_end = start, end
    if start > 0 and (first == 0 or seconds[first] - seconds[first - 1] > _UNDECODED_SECONDS):
        certain_start = max(float(seconds[first]), start)
    is_last = end >= samples.at(pass_id, np.inf).end_seconds[0]
    if not is_last and (stop == len(seconds) or seconds[stop] - seconds[stop - 1] > _UNDECODED_SECONDS):
        certain_end = float(seconds[stop - 1])
    lacking = max(_LEAST_SECONDS - (certain_end - certain_start), 0)
    return max(certain_start - lacking / 2, start), min(certain_end + lacking / 2, end)
