"""A page of matches that needs nothing but itself: frames side by side, and the aligned spans."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from kinodex.copies.results import Copy, Duplicates
from kinodex.pages import render_page

_FRAMES = 3


class Preview(NamedTuple):
    """What can be shown of one side of a match."""

    duration: float
    aspect: float
    seconds: list[float]
    jpegs: list[bytes]


Previewer = Callable[[str, list[float]], Preview]
"""From a path and some times to the frames nearest to those."""


def render(results: Sequence[Copy | Duplicates], preview: Previewer) -> str:
    def sides(copy: Copy) -> list[tuple[str, float, float, Preview]]:
        # An offline source has few frames, so it chooses the instants and the query follows.
        shares = (np.arange(_FRAMES) + 0.5) / _FRAMES
        source = preview(copy.path, (copy.start + shares * (copy.end - copy.start)).tolist())
        ends = [copy.query_start, copy.query_end][:: 1 if copy.speed > 0 else -1]
        query = preview(copy.query, np.interp(source.seconds or [copy.start], [copy.start, copy.end], ends).tolist())
        return [(copy.query, copy.query_start, copy.query_end, query), (copy.path, copy.start, copy.end, source)]

    groups = [result for result in results if isinstance(result, Duplicates)]
    copies = [result for result in results if isinstance(result, Copy)]
    return render_page("kinodex.copies", groups=groups, copies=copies, sides=sides)
