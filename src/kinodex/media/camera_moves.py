"""How the camera moves, as far as stored signatures tell.

A signature is slid and enlarged in many ways, and each way is scored by how much better it then matches a later one.
A cell's error soon saturates, so people who cross the frame are outvoted by the background.
"""

from functools import cache
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats, Pixels

Camera = Literal["static", "pan", "tilt", "zoom", "handheld"]
SWEEPS: tuple[Camera, ...] = ("pan", "tilt", "zoom")

_PAIR_SECONDS = 0.8
_MOST_PAIRS = 4
_BAR_LEVEL = 24
_LEAST_CELLS_ACROSS = 4
# In cells, and as logarithms of the growth.
_SHIFTS = np.array([0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.3, 1.6, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8])
_GROWTHS = np.array([0.015, 0.03, 0.05, 0.075, 0.1, 0.14, 0.18, 0.23, 0.3, 0.4])
_NOISE_LEVELS = 1.5
_WORST_LEVELS = 15.0
# Only a cell on a slope shows a move. It is still if it changes by less than a move of this much of a cell would give.
_LEAST_SLOPE = 5.0
_LEAST_SLOPED_CELLS = 8
_STILL_CELLS = 0.04
_ROUNDING_LEVELS = 0.6
# Shares of those cells that are still. A hand seldom keeps a third so, and a tripod does even before a crowd.
_SURELY_STILL = 0.55
_LIKELY_STILL = 0.37
# Gains, in mean error per cell. A zoom leaves the middle of the frame as it was, and so gains less.
_LEAST_GAIN = 0.12
_SURE_GAINS = {"pan": 0.4, "tilt": 0.4, "zoom": 0.25}
_LEAST_LEAD = 0.07
_SURE_LEAD = 0.2
_STILL_GAIN = -0.3
_HAND_GAIN = -0.09
_LEAST_AGREEING_PAIRS = 0.75
# Frames that differ by more than this share too little for a shake to be told from anything else.
_MOST_SHAKE_ERROR = 3.5


class Verdict(NamedTuple):
    move: Camera | None
    is_sure: bool = False
    """Whether decoding the frames could hardly show otherwise."""


class _Pair(NamedTuple):
    gains: Floats
    """For each of `SWEEPS` in each of its two directions."""
    error: float
    still_share: float


def signed_move(seconds: NDArray[np.float64], signatures: Pixels) -> Verdict:
    """From those of a few seconds of one shot."""
    frames = _without_bars(signatures[_spaced(seconds)]).astype(np.float32)
    if len(frames) < 2 or min(frames.shape[1:]) < _LEAST_CELLS_ACROSS:
        return Verdict(None)
    pairs = [_compared(one, other) for one, other in pairwise(frames)]
    still_shares = [pair.still_share for pair in pairs]
    if min(still_shares) >= _SURELY_STILL:
        return Verdict("static", is_sure=True)
    gains = np.array([pair.gains for pair in pairs])
    sweep = _sweep(gains)
    if sweep.move:
        return sweep
    best_gain = gains.mean(axis=0).max()
    if best_gain < _HAND_GAIN or (best_gain < 0 and np.mean(still_shares) >= _LIKELY_STILL):
        return Verdict("static")
    is_shaken = len(pairs) > 1 and _NOISE_LEVELS < np.mean([pair.error for pair in pairs]) < _MOST_SHAKE_ERROR
    return Verdict("handheld" if is_shaken else None)


def _sweep(gains: Floats) -> Verdict:
    """From [pairs, directions]."""
    means = gains.mean(axis=0)
    second, first = np.argsort(means)[-2:]
    move = SWEEPS[first // 2]
    agreeing = float((gains.argmax(axis=1) == first).mean())
    lead = means[first] - means[second]
    is_clear = bool(means[first] >= _SURE_GAINS[move] and lead >= _SURE_LEAD)
    if len(gains) == 1:
        return Verdict(move if is_clear else None)
    if means[first] < _LEAST_GAIN or lead < _LEAST_LEAD or agreeing < _LEAST_AGREEING_PAIRS:
        return Verdict(None)
    return Verdict(move, is_sure=is_clear and agreeing == 1)


def _spaced(seconds: NDArray[np.float64]) -> list[int]:
    """Far enough apart for a slow move to show. Those of the middle, if there are more than are needed."""
    chosen: list[int] = []
    for at, time in enumerate(seconds):
        if not chosen or time - seconds[chosen[-1]] > _PAIR_SECONDS - 0.05:
            chosen.append(at)
    if len(chosen) == 1 and len(seconds) > 1:
        chosen.append(len(seconds) - 1)
    first = max(len(chosen) - _MOST_PAIRS - 1, 0) // 2
    return chosen[first : first + _MOST_PAIRS + 1]


def _without_bars(signatures: Pixels) -> Pixels:
    """Nor the cells that a bar covers in part."""
    for axis, others in ((1, (0, 2)), (2, (0, 1))):
        (lit,) = (signatures.max(axis=others, initial=0) > _BAR_LEVEL).nonzero()
        if len(lit):
            first = lit[0] + (lit[0] > 0)
            last = lit[-1] - (lit[-1] < signatures.shape[axis] - 1)
            signatures = signatures.take(np.arange(first, last + 1), axis=axis)
    return signatures


def _compared(one: Floats, other: Floats) -> _Pair:
    errors = _errors(one - other)
    still_share = _still_share(one, other)
    if still_share >= _SURELY_STILL:
        gains = np.full(2 * len(SWEEPS), _STILL_GAIN, np.float32)
    else:
        slides = [*_sliding_gains(one.T, other.T, errors.T), *_sliding_gains(one, other, errors)]
        gains = np.array([*slides, _zooming_gain(one, other, errors), _zooming_gain(other, one, errors)], np.float32)
    return _Pair(gains=gains, error=float(errors.mean()), still_share=still_share)


def _errors(differences: Floats) -> Floats:
    return np.log1p(np.minimum(differences * differences, _WORST_LEVELS**2) / _NOISE_LEVELS**2)


def _still_share(one: Floats, other: Floats) -> float:
    slopes = np.hypot(*np.gradient(one))
    sloped = slopes > _LEAST_SLOPE
    if sloped.sum() < _LEAST_SLOPED_CELLS:
        return 0.0
    # The median is a change of exposure.
    changes = np.abs(one - other - np.median(one - other))
    return float((changes <= _STILL_CELLS * slopes + _ROUNDING_LEVELS)[sloped].mean())


def _sliding_gains(one: Floats, other: Floats, errors: Floats) -> NDArray[np.floating]:
    """The best in each direction, for slides along the first axis. One that keeps less in view counts for less."""
    weights, in_view = _slides(len(one))
    gains = ((errors - _errors(weights @ one - other)).mean(axis=2) * in_view).sum(axis=1)
    return (gains / np.sqrt(in_view.sum(axis=1) * len(one))).reshape(2, -1).max(axis=1)


def _zooming_gain(wider: Floats, closer: Floats, errors: Floats) -> float:
    enlarged = _enlargements(wider.shape[0]) @ wider @ _enlargements(wider.shape[1]).swapaxes(1, 2)
    return float(errors.mean() - _errors(enlarged - closer).mean(axis=(1, 2)).min())


@cache
def _slides(cells: int) -> tuple[Floats, NDArray[np.bool_]]:
    shifts = _SHIFTS[cells / 2 >= _SHIFTS]
    places = np.arange(cells) + np.concatenate([shifts, -shifts])[:, None]
    return _interpolating(places), (places >= -shifts[0]) & (places <= cells - 1 + shifts[0])


@cache
def _enlargements(cells: int) -> Floats:
    middle = (cells - 1) / 2
    return _interpolating(middle + (np.arange(cells) - middle) * np.exp(-_GROWTHS)[:, None])


def _interpolating(places: NDArray[np.float64]) -> Floats:
    """Matrices [ways, cells, cells] that read a row of cells at `places`, by Catmull and Rom's cubic."""
    distances = np.abs(places[..., None] - np.arange(places.shape[1]))
    near = np.polyval([1.5, -2.5, 0, 1], distances)
    far = np.polyval([-0.5, 2.5, -4, 2], distances) * (distances < 2)
    weights = np.where(distances < 1, near, far)
    return (weights / weights.sum(axis=-1, keepdims=True).clip(min=1e-3)).astype(np.float32)
