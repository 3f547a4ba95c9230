"""How well what moves in a copy agrees with what moves in a source, along any time mapping between them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.copies.verify.projection import Mask, edge_mask, edges, standardised
from kinodex.media.types import SIGNATURE_SIDE

Times = NDArray[np.float64]

# Longer shows slower movement and forgives a frame that is early or late, but blurs where a match ends.
_STEP_SECONDS = 0.35
# A step across frames that were never decoded is one observation, however long it lasts.
_MOST_SECONDS_PER_STEP = 0.8
# Squared grey levels of compression noise in one cell. Cells that change less than this count for little.
_CELL_NOISE = 1.5
# Squared grey levels of the least change in a picture that is movement. Lower would let noise confirm a match.
_STILLNESS = 40.0


class Track(NamedTuple):
    """Signatures as cells [frames, 256], and their times."""

    seconds: Times
    cells: Floats

    def between(self, start_seconds: float, end_seconds: float) -> Track:
        kept = (self.seconds >= start_seconds) & (self.seconds <= end_seconds)
        return Track(self.seconds[kept], self.cells[kept])

    def longest_gap(self, start_seconds: float, end_seconds: float) -> float:
        """The most seconds of a span that go by without a signature."""
        return float(np.diff([start_seconds, *self.between(start_seconds, end_seconds).seconds, end_seconds]).max())


class TimeMapping(NamedTuple):
    """The copy shows at `copy_seconds` what the source shows at `source_seconds`, and plays `speed` times as fast."""

    copy_seconds: float
    source_seconds: float
    speed: float

    def in_copy(self, source_seconds: Times) -> Times:
        return self.copy_seconds + (source_seconds - self.source_seconds) / self.speed

    def in_source(self, copy_seconds: Times) -> Times:
        return self.source_seconds + (copy_seconds - self.copy_seconds) * self.speed

    def source_at(self, copy_seconds: float) -> float:
        return float(self.in_source(np.array(copy_seconds)))


@dataclass(frozen=True, kw_only=True)
class StepScores:
    """For the step from each of the source's frames to a later one. Arrays are [..., steps]."""

    inside: Mask
    """Whether the copy reaches both ends of the step."""
    agreement: Floats
    """The correlation of the two changes."""
    activity: Floats
    """From 0 where neither picture changes, to 1."""
    likeness: Floats
    """The correlation of the pictures' edges, at the worse end."""


class Correlator:
    """Holds the products of all frames with each other, from which any step's correlation follows by four look-ups."""

    def __init__(self, source: Track, copy: Track, mask: Mask) -> None:
        self.source_seconds = source.seconds
        self.copy_seconds = copy.seconds
        ours = standardised(source.cells, mask)
        theirs = standardised(copy.cells, mask)
        self.later = np.searchsorted(source.seconds, source.seconds + _STEP_SECONDS).clip(max=len(ours) - 1)
        """The frame at which each step ends."""
        self.seconds_each = np.diff(source.seconds, append=source.seconds[-1]).clip(max=_MOST_SECONDS_PER_STEP)
        self._likeness = _detail(source.cells, mask) @ _detail(copy.cells, mask).T
        # Cells in which the source is still hold only noise.
        restlessness = np.square(ours[self.later] - ours).mean(axis=0)
        weights = np.sqrt(restlessness / (restlessness + 2 * _CELL_NOISE))
        ours = (ours - ours.mean(axis=0)) * weights
        theirs = (theirs - theirs.mean(axis=0)) * weights
        changes = ours[self.later] - ours
        self._energy = np.square(changes).sum(axis=1)
        self._products = changes @ theirs.T
        self._gram = theirs @ theirs.T
        self._between_frames = (copy.seconds[1:] + copy.seconds[:-1]) / 2
        self._slack = float(np.median(np.diff(copy.seconds))) / 2 + 0.02

    def frame_at(self, copy_seconds: Times) -> NDArray[np.intp]:
        return np.searchsorted(self._between_frames, copy_seconds)

    def steps(self, first: NDArray[np.intp], anchor: float, source_at_anchor: Times, speed: Times) -> StepScores:
        """The steps that start at the source's frames `first`, along mappings through the copy's time `anchor`."""
        later = self.later[first]
        starts = anchor + (self.source_seconds[first] - source_at_anchor) / speed
        ends = anchor + (self.source_seconds[later] - source_at_anchor) / speed
        begun = np.minimum(starts, ends) >= self.copy_seconds[0] - self._slack
        unfinished = np.maximum(starts, ends) <= self.copy_seconds[-1] + self._slack
        before = self.frame_at(starts)
        after = self.frame_at(ends)
        energy = self._energy[first]
        diagonal = np.diagonal(self._gram)
        copy_energy = np.maximum(diagonal[before] + diagonal[after] - 2 * self._gram[before, after], 0)
        products = self._products[first, after] - self._products[first, before]
        agreement = products / np.sqrt((energy + 1) * (copy_energy + 1))
        # The source is the cleaner of the two, so the copy's changes count only when they are large.
        most = np.maximum(energy, copy_energy / 8)
        likeness = np.minimum(self._likeness[first, before], self._likeness[later, after])
        return StepScores(
            inside=begun & unfinished & (later > first),
            # Any two cuts from light to dark agree. Movement counts only between pictures that are themselves alike.
            agreement=np.minimum(agreement, 1.4 * likeness),
            activity=most**2 / (most**2 + _STILLNESS**2),
            likeness=likeness,
        )

    def along(self, mapping: TimeMapping) -> StepScores:
        every = np.arange(len(self.source_seconds))
        return self.steps(every, mapping.copy_seconds, np.array(mapping.source_seconds), np.array(mapping.speed))


def _detail(cells: Floats, mask: Mask) -> Floats:
    """Unit vectors of the edges within the mask. Unlike broad light and shade, edges seldom agree by chance."""
    side = SIGNATURE_SIDE
    detail = edges(cells.reshape(-1, side, side)) * edge_mask(mask.reshape(1, side, side))
    return detail / (np.linalg.norm(detail, axis=1, keepdims=True) + 1)
