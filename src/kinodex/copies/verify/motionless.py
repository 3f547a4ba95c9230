"""Footage in which nothing moves, such as slides or a still over a talk. Only its detail and its sound can tell."""

import numpy as np

from kinodex.copies.segments import Segment
from kinodex.copies.verify.motion import Track
from kinodex.media.comparing.job import Comparison

MOST_TRIES = 3
"""Sources that one video is decoded beside. A fixed camera's files all look the same, and would be compared in full."""
SAME_LENGTH_SECONDS = 0.5
# Grey levels by which no cell of a signature may differ. More lets through takes that a decoding must then reject.
_SAME_CELL_LEVELS = 12
_PROBES = 24
_MOST_OFFERED = 4096


def look_the_same(copy: Track, source: Track) -> bool:
    """Whether nearly all that the copy shows is among the source's stored signatures, as it is if little moves."""
    if not len(copy.cells) or not len(source.cells):
        return False
    probes = copy.cells[np.unique(np.linspace(0, len(copy.cells) - 1, _PROBES).astype(int))]
    offered = source.cells[:: len(source.cells) // _MOST_OFFERED + 1]
    likest = (np.square(offered).sum(axis=1) - 2 * probes @ offered.T).argmin(axis=1)
    return bool((np.abs(probes - offered[likest]).max(axis=1) <= _SAME_CELL_LEVELS).mean() >= 0.9)


def likely_offset(copy_seconds: float, source_seconds: float) -> float | None:
    return 0.0 if abs(copy_seconds - source_seconds) <= SAME_LENGTH_SECONDS else None


def segments_of(comparison: Comparison, copy_seconds: float, source_seconds: float) -> list[Segment]:
    """The same slide under another talk is no copy. An edited slide under the same talk is one."""
    same_picture = comparison.picture == "same" and comparison.sound != "other"
    if same_picture or (comparison.picture == "edited" and comparison.sound == "same"):
        return [Segment.at_offset(comparison.offset_seconds, copy_seconds, source_seconds)]
    return []
