"""The rate that a video was shot at, which is not always what its header says."""

from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

_NTSC = Fraction(1000, 1001)
_CAMERA_RATES = (24, 25, 30, 48, 50, 60, 90, 100, 120, 240)
_STANDARD_RATES = {rate * pull for rate in _CAMERA_RATES for pull in (1, _NTSC)}
_SAME = 0.02
# A phone that is meant to shoot at 30 frames a second falls about this far short.
_NEAR = 0.08
_HIGHEST_PLAUSIBLE_GUESS = 61


def nominal_rate(
    guessed: Fraction | None, average: Fraction | None, first_times: Callable[[], Sequence[float]]
) -> Fraction:
    """FFmpeg guesses a rate on whose ticks every frame falls, which uneven frames push up to 120 or 90,000.

    The average is pulled down by every pause. So where the two disagree, the first frames are timed.
    """
    guessed = guessed or average or Fraction(25)
    agreed = guessed == average or (guessed in _STANDARD_RATES and abs((average or 0) / guessed - 1) < _SAME)
    if agreed and guessed < _HIGHEST_PLAUSIBLE_GUESS:
        return guessed
    measured = _usual_rate(first_times())
    if measured is None or ((agreed or guessed in _STANDARD_RATES) and abs(measured / guessed - 1) < _SAME):
        return guessed
    pull = _NTSC if guessed.denominator == 1001 else Fraction(1)
    near = [rate * pull for rate in _CAMERA_RATES if abs(measured / rate - 1) < _NEAR]
    if near:
        # Between 24 and 25, the ticks tell.
        return min(near, key=lambda rate: (guessed % rate != 0, abs(measured - rate)))
    if guessed < _HIGHEST_PLAUSIBLE_GUESS:
        return guessed
    return pull * next((rate for rate in (30, 60, 120, 240) if rate > measured), round(measured))


def _usual_rate(times: Sequence[float]) -> float | None:
    """With pauses left out."""
    steps = np.diff(np.unique(times))
    if len(steps) == 0:
        return None
    return float(1 / steps[steps < 1.9 * np.quantile(steps, 0.6)].mean())
