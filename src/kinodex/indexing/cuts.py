"""Where one shot ends and the next begins, among stored samples."""

import numpy as np
from numpy.typing import NDArray

from kinodex.store.samples import SampleRows

GAP_SECONDS = 0.05
# A jolt or a light switched on passes for a cut in the pixels. The vectors on its two sides are as alike as this.
_ALIKE_ACROSS_A_CUT = 0.9
# Between lone keyframes, any brisk movement does.
_ALIKE_ACROSS_A_GUESS = 0.8


def cuts_between(rows: SampleRows) -> NDArray[np.bool_]:
    """For each row but the last, whether the next is of another shot."""
    likeness = np.einsum("rw,rw->r", rows.vector[:-1], rows.vector[1:])
    marked = rows.cut[:-1]
    is_cut = (marked > 0) & (likeness < np.where(marked == 1, _ALIKE_ACROSS_A_CUT, _ALIKE_ACROSS_A_GUESS))
    apart = np.abs(rows.start_seconds[1:] - rows.end_seconds[:-1]) > GAP_SECONDS
    return is_cut | apart | (np.diff(rows.pass_id) != 0)


def shot_numbers(rows: SampleRows) -> NDArray[np.intp]:
    """The shot that each row lies in, counted from 0."""
    return np.append(0, cuts_between(rows).cumsum())


def shot_bounds(rows: SampleRows) -> NDArray[np.intp]:
    """The row that each shot begins with, and then the count of rows."""
    return np.concatenate([[0], np.flatnonzero(cuts_between(rows)) + 1, [len(rows)]])
