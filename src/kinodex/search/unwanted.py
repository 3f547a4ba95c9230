"""What hits must not show. Footage that plainly shows it is left out, and footage that may is pushed down."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.indexing.cuts import cuts_between
from kinodex.methods.scoring import HUBNESS_WEIGHT
from kinodex.search.background import Background
from kinodex.store.samples import SampleRows

# Above unrelated footage, in standard deviations of chance. Lower bars leave out more of what is only akin to it.
_DOUBT_DEVIATIONS = 0.6
_PLAIN_DEVIATIONS = 1.2
_SLOPE = 2.0
_PULL = 0.6


@dataclass(frozen=True)
class Unwanted:
    directions: Floats
    doubtful_scores: Floats
    """For each direction, where the push down begins."""
    doubt_range: float
    """How much higher a score shows it plainly."""
    is_implied: bool
    """Whether all of it was read from the query's wording."""

    @classmethod
    def of(cls, directions: Floats, background: Background, *, is_implied: bool) -> Self:
        spread = background.card.chance_spread
        levels = np.array([background.sentence_level(direction) for direction in directions], np.float32)
        return cls(
            directions=directions,
            doubtful_scores=levels + _DOUBT_DEVIATIONS * spread,
            doubt_range=(_PLAIN_DEVIATIONS - _DOUBT_DEVIATIONS) * spread,
            is_implied=is_implied,
        )

    def avoided(self, direction: Floats) -> Floats:
        return direction - _PULL * self.directions.mean(axis=0)

    def penalties(self, rows: SampleRows) -> Floats:
        return _SLOPE * self._excess(rows)

    def shown_in(self, rows: SampleRows) -> NDArray[np.bool_]:
        return self._excess(rows) > self.doubt_range

    def _excess(self, rows: SampleRows) -> Floats:
        scores = rows.vector @ self.directions.T - HUBNESS_WEIGHT * rows.hubness[:, None]
        own = (scores - self.doubtful_scores).max(axis=1, initial=0)
        # What the next sample of a shot shows is in this one's span too, for all that is known.
        joined = ~cuts_between(rows)
        before = np.append(0, own[:-1] * joined)
        after = np.append(own[1:] * joined, 0)
        return np.maximum(own, (own + np.maximum(before, after)) / 2).astype(np.float32)
