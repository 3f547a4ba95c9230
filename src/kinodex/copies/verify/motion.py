"""How well what moves in a copy agrees with what moves in a source, along any mapping of time between them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.copies.verify.projection import Mask, edge_mask, edges, standardised
from kinodex.media.types import SIGNATURE_SIDE

Seconds = NDArray[np.float64]

# Long enough to show slow movement, and to forgive a frame that is a little early or late.
_STEP_SECONDS = 0.35
# A step across frames that were never decoded is one observation, however long it lasts.
_MOST_SECONDS_PER_STEP = 0.8
# Squared grey levels: of compression noise in one cell, and of the least change in a picture that is motion.
_CELL_NOISE = 1.5
_STILLNESS = 40.0


class Track(NamedTuple):
    """Cells [frames, 256] and their times."""

    seconds: Seconds
    cells: Floats

    def between(self, start_seconds: float, end_seconds: float) -> "Track":
        kept = (self.seconds >= start_seconds) & (self.seconds <= end_seconds)
        return Track(self.seconds[kept], self.cells[kept])


class TimeMapping(NamedTuple):
    """The copy shows at `copy_seconds` what the source shows at `source_seconds`, and plays `speed` times as fast."""

    copy_seconds: float
    source_seconds: float
    speed: float

    def in_copy(self, source_seconds: Seconds) -> Seconds:
        return self.copy_seconds + (source_seconds - self.source_seconds) / self.speed

    def in_source(self, copy_seconds: Seconds) -> Seconds:
        return self.source_seconds + (copy_seconds - self.copy_seconds) * self.speed


@dataclass(frozen=True)
class Steps:
    """For the step from each of the source's frames to a later one. Arrays are [..., steps]."""

    inside: Mask
    """Whether the copy reaches both ends of the step."""
    agreement: Floats
    """The correlation of the two changes."""
    activity: Floats
    """From 0 where neither picture changes, to 1."""
    likeness: Floats
    """The correlation of the pictures' edges, at the worse end."""


class Comparison:
    """Holds the products of all frames with each other, from which any step's correlation follows by four look-ups."""

    def __init__(self, source: Track, copy: Track, mask: Mask) -> None:
        self.source_seconds, self.copy_seconds = source.seconds, copy.seconds
        ours, theirs = standardised(source.cells, mask), standardised(copy.cells, mask)
        self.later = np.searchsorted(source.seconds, source.seconds + _STEP_SECONDS).clip(max=len(ours) - 1)
        """The frame at which each step ends."""
        self.seconds_each = np.diff(source.seconds, append=source.seconds[-1]).clip(max=_MOST_SECONDS_PER_STEP)
        self._likeness = _detail(source.cells, mask) @ _detail(copy.cells, mask).T
        # Cells in which the source is still hold only noise.
        restlessness = np.square(ours[self.later] - ours).mean(axis=0)
        weights = np.sqrt(restlessness / (restlessness + 2 * _CELL_NOISE))
        ours, theirs = (ours - ours.mean(axis=0)) * weights, (theirs - theirs.mean(axis=0)) * weights
        changes = ours[self.later] - ours
        self._energy = np.square(changes).sum(axis=1)
        self._products, self._gram = changes @ theirs.T, theirs @ theirs.T
        self._between_frames = (copy.seconds[1:] + copy.seconds[:-1]) / 2
        self._slack = float(np.median(np.diff(copy.seconds))) / 2 + 0.02

    def frame_at(self, copy_seconds: Seconds) -> NDArray[np.intp]:
        return np.searchsorted(self._between_frames, copy_seconds)

    def steps(self, first: NDArray[np.intp], anchor: float, source_at_anchor: Seconds, speed: Seconds) -> Steps:
        """The steps that start at the source's frames `first`, along lines through the copy's time `anchor`."""
        later = self.later[first]
        starts, ends = (anchor + (self.source_seconds[at] - source_at_anchor) / speed for at in (first, later))
        earliest, latest = self.copy_seconds[0] - self._slack, self.copy_seconds[-1] + self._slack
        inside = (np.minimum(starts, ends) >= earliest) & (np.maximum(starts, ends) <= latest) & (later > first)
        a, b = self.frame_at(starts), self.frame_at(ends)
        energy, diagonal = self._energy[first], np.diagonal(self._gram)
        copy_energy = np.maximum(diagonal[a] + diagonal[b] - 2 * self._gram[a, b], 0)
        agreement = (self._products[first, b] - self._products[first, a]) / np.sqrt((energy + 1) * (copy_energy + 1))
        # The source is the cleaner of the two, so the copy's changes count only when they are large.
        most = np.maximum(energy, copy_energy / 8)
        activity = most**2 / (most**2 + _STILLNESS**2)
        likeness = np.minimum(self._likeness[first, a], self._likeness[later, b])
        # Any two cuts from light to dark agree. Movement counts only between pictures that are themselves alike.
        return Steps(inside, np.minimum(agreement, 1.4 * likeness), activity, likeness)

    def along(self, line: TimeMapping) -> Steps:
        every = np.arange(len(self.source_seconds))
        return self.steps(every, line.copy_seconds, np.array(line.source_seconds), np.array(line.speed))


def _detail(cells: Floats, mask: Mask) -> Floats:
    """Unit vectors of the edges within the mask. Unlike broad light and shade, edges seldom agree by chance."""
    side = SIGNATURE_SIDE
    detail = edges(cells.reshape(-1, side, side)) * edge_mask(mask.reshape(1, side, side))
    return detail / (np.linalg.norm(detail, axis=1, keepdims=True) + 1)
