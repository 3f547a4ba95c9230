"""A page of matches that needs nothing but itself: frames side by side, and the aligned spans."""

from collections.abc import Sequence

import numpy as np

from kinodex.copies.previews import Preview, Previews
from kinodex.copies.results import Copy, Duplicates, Findings
from kinodex.pages import render_page

_FRAMES = 3


def render(results: Sequence[Copy | Duplicates], previews: Previews) -> str:
    def sides(copy: Copy) -> list[tuple[str, float, float, Preview]]:
        # An offline source has few frames, so it chooses the instants and the query follows.
        shares = (np.arange(_FRAMES) + 0.5) / _FRAMES
        source = previews.of(copy.path, (copy.start + shares * (copy.end - copy.start)).tolist(), copy.video_id)
        ends = [copy.query_start, copy.query_end][:: 1 if copy.speed > 0 else -1]
        instants = np.interp(source.seconds or [copy.start], [copy.start, copy.end], ends)
        query = previews.of(copy.query, instants.tolist())
        return [(copy.query, copy.query_start, copy.query_end, query), (copy.path, copy.start, copy.end, source)]

    return render_page(
        "kinodex.copies",
        groups=[result for result in results if isinstance(result, Duplicates)],
        copies=[result for result in results if isinstance(result, Copy)],
        unchecked=results.unchecked if isinstance(results, Findings) else {},
        sides=sides,
    )
