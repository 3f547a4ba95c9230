"""From the instants at which something differs to the spans that a person is told of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from kinodex.text import clock

ALLOWANCE_SECONDS = 0.35
"""How much may go unmatched. Encoders add or lose a frame or two at the ends; more would hide a short insert."""
_JOINED_SECONDS = 1.0
_MOST_NAMED = 3


@dataclass(frozen=True)
class Spans:
    bounds: Sequence[tuple[float, float]] = ()
    seconds: float = 0.0
    """Not counting the short gaps that were joined over."""

    @classmethod
    def of(cls, starts: ArrayLike, seconds_each: float) -> Self:
        ordered = np.sort(np.asarray(starts, float))
        groups = np.split(ordered, np.flatnonzero(np.diff(ordered) > seconds_each + _JOINED_SECONDS) + 1)
        bounds = [(float(group[0]), float(group[-1]) + seconds_each) for group in groups if len(group)]
        return cls(bounds, len(ordered) * seconds_each)

    def __bool__(self) -> bool:
        """Whether there is more than the allowance."""
        return self.seconds > ALLOWANCE_SECONDS

    def told(self, shift_seconds: float = 0.0) -> str:
        return when([(start + shift_seconds, end + shift_seconds) for start, end in self.bounds])


def when(bounds: Sequence[tuple[float, float]]) -> str:
    named = [f"from {clock(max(start, 0))} to {clock(end)}" for start, end in bounds[:_MOST_NAMED]]
    rest = len(bounds) - len(named)
    return ", ".join(named) + (f" and {rest} more times" if rest else "")
