"""A short clip is filled up by repeating its frames, and work on a frame need be done only once."""

from collections.abc import Sequence

import numpy as np

from kinodex.arrays import Pixels


def without_repeats(frames: Sequence[Pixels]) -> tuple[list[Pixels], list[int]]:
    """Those that differ from the one before, and where among them each of `frames` is."""
    distinct: list[Pixels] = []
    places = []
    for frame in frames:
        if not (distinct and np.array_equal(frame, distinct[-1])):
            distinct.append(frame)
        places.append(len(distinct) - 1)
    return distinct, places
