"""Which frames to encode: one for every shot, and more where the picture moves on within a shot."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats, Pixels
from kinodex.media.signatures import halved
from kinodex.media.types import Effort

# Past this many grey levels, pictures are simply different: shaky footage must not take every sample.
_SATURATION = 35.0
# These give layout, colour and detail the same say in usual footage.
_LAYOUT_WEIGHT, _COLOUR_WEIGHT, _DETAIL_WEIGHT = 0.33, 3.5, 4.8
_QUANTILES = 64
_USUAL_CONTRAST = 40.0
_CUT_LEVELS = 12.0
_CUT_PROMINENCE = 2.0
# Between stills, such as slides, a far smaller step is a cut.
_STILL_CUT_LEVELS = 1.0
_STILL_CUT_PROMINENCE = 8.0
_NEIGHBOURHOOD_SECONDS = 0.8
_CLOSE_SECONDS = 0.55
# Lone keyframes are few, and any of them may be a shot of its own.
_SPARSE_PRICE_FACTOR = 0.55


@dataclass(frozen=True)
class Timeline:
    """What was seen of a chunk. The last entry only closes it: it is the next chunk's first, or a repeat."""

    seconds: NDArray[np.float64]
    since_seconds: NDArray[np.float64]
    """When each frame's content is thought to begin. Earlier than `seconds` where frames before it were skipped."""
    glances: Pixels
    candidate: NDArray[np.bool_]
    """Whether the frame's picture was kept, so that it can be chosen."""
    blank: NDArray[np.bool_]


@dataclass(frozen=True)
class Choice:
    """The frame `chosen` stands for those from `first` up to `stop`."""

    first: int
    stop: int
    chosen: int
    cut: float


def choose(timeline: Timeline, effort: Effort) -> list[Choice]:
    looks = _appearance(timeline.glances)
    steps = np.abs(np.diff(looks, axis=0, prepend=looks[:1])).mean(axis=1)
    cuts = _cuts(timeline, steps)
    sparse = np.median(np.diff(timeline.seconds)) > _CLOSE_SECONDS
    price, choices = effort.sample_price * (_SPARSE_PRICE_FACTOR if sparse else 1), []
    for first, stop in _shots(timeline, cuts, effort.shortest_shot_seconds):
        candidates = first + np.flatnonzero(timeline.candidate[first:stop] & ~timeline.blank[first:stop])
        if len(candidates) == 0:
            continue
        # Each candidate speaks for the frames back to the biggest step since the candidate before it.
        edges = [first, *(a + 1 + int(steps[a + 1 : b + 1].argmax()) for a, b in pairwise(candidates.tolist())), stop]
        weights = np.diff(timeline.since_seconds[edges]).clip(min=1e-3)
        traits = _traits(looks[candidates], timeline.glances[candidates])
        for low, high, medoid in _segments(traits, weights, price):
            choices.append(Choice(edges[low], edges[high], int(candidates[medoid]), float(cuts[edges[high]])))
    return choices


def evenly(timeline: Timeline, count: int) -> list[Choice]:
    """At most `count` frames that are equally far apart."""
    last = len(timeline.seconds) - 1
    offered = np.flatnonzero(timeline.candidate[:last] & ~timeline.blank[:last])
    chosen = np.unique(offered[np.linspace(0, len(offered) - 1, count).round().astype(int)]).tolist()
    edges = [0, *((earlier + later + 1) // 2 for earlier, later in pairwise(chosen)), last]
    return [Choice(first, stop, frame, 0.0) for frame, (first, stop) in zip(chosen, pairwise(edges), strict=True)]


def _appearance(glances: Pixels) -> Floats:
    """[frames, cells], brightened so that a change in dark or flat footage counts as it would in any other."""
    cells = halved(glances).reshape(len(glances), -1)
    contrast = cells.std(axis=1, keepdims=True)
    mean = cells.mean(axis=1, keepdims=True)
    return mean + (cells - mean) * np.clip(_USUAL_CONTRAST / (contrast + 1e-3), 1, 4)


def _traits(looks: Floats, glances: Pixels) -> Floats:
    """[frames, traits], whose summed differences follow the model's better than those of pixels do.

    Motion moves every pixel, yet shows nothing new. It leaves the mix of colours and the amount of detail alone.
    """
    count = len(looks)
    cells, grey = looks.reshape(count, -1, 3), glances.mean(axis=3, dtype=np.float32)
    colours = (cells - cells.mean(axis=2, keepdims=True)).transpose(0, 2, 1)
    details = np.stack([np.abs(np.diff(grey, axis=axis)).reshape(count, -1) for axis in (1, 2)], axis=1)
    parts = ((looks, _LAYOUT_WEIGHT), (_quantiles(colours), _COLOUR_WEIGHT), (_quantiles(details), _DETAIL_WEIGHT))
    return np.hstack([part * (weight / part.shape[1]) for part, weight in parts])


def _quantiles(values: Floats) -> Floats:
    """[frames, kinds, cells] to [frames, kinds * quantiles]."""
    at = ((np.arange(_QUANTILES) + 0.5) * values.shape[2] / _QUANTILES).astype(int)
    return np.sort(values)[..., at].reshape(len(values), -1)


def _cuts(timeline: Timeline, steps: Floats) -> NDArray[np.float64]:
    """For each frame, whether a cut comes just before it: 1, 0, or 0.5 for a big change across skipped frames."""
    seconds = timeline.seconds
    cuts = np.zeros(len(steps))
    lows = np.searchsorted(seconds, seconds - _NEIGHBOURHOOD_SECONDS)
    highs = np.searchsorted(seconds, seconds + _NEIGHBOURHOOD_SECONDS, side="right")
    for at in np.flatnonzero(steps > _STILL_CUT_LEVELS).tolist():
        low, high = max(min(lows[at], at - 2), 1), max(highs[at], at + 3)
        around = sorted(steps[low:at].tolist() + steps[at + 1 : high].tolist())
        # The second biggest, so that one more cut nearby does not hide this one.
        usual = around[-2] if len(around) > 2 else max(around, default=0.0)
        big = steps[at] > _CUT_LEVELS
        # A keyframe that sharpens a still picture changes all of it a little, and no part much.
        if not big and np.abs(timeline.glances[at].astype(np.int16) - timeline.glances[at - 1]).max() < _CUT_LEVELS:
            continue
        if steps[at] > usual * (_CUT_PROMINENCE if big else _STILL_CUT_PROMINENCE):
            cuts[at] = 1.0
        elif big and seconds[at] - seconds[at - 1] > _CLOSE_SECONDS:
            cuts[at] = 0.5
    cuts[1:][timeline.blank[1:] != timeline.blank[:-1]] = 1.0
    return cuts


def _shots(timeline: Timeline, cuts: NDArray[np.float64], shortest_seconds: float) -> Iterator[tuple[int, int]]:
    """Spans of frames that are sampled apart. Flashes and quick montages are pooled until they are long enough."""
    last = len(cuts) - 1
    bounds = [0, *(np.flatnonzero(cuts[1:last] == 1) + 1).tolist(), last]
    since = timeline.since_seconds
    long = [since[stop] - since[first] >= shortest_seconds for first, stop in pairwise(bounds)]
    kept = [0]
    for bound, long_before, long_after in zip(bounds[1:], long, long[1:], strict=False):
        enough = min(since[bound] - since[kept[-1]], since[last] - since[bound]) >= shortest_seconds
        if (long_before or long_after) and enough:
            kept.append(bound)
    return pairwise([*kept, last])


def _segments(traits: Floats, weights: NDArray[np.float64], price: float) -> list[tuple[int, int, int]]:
    """(first, stop, medoid) for the split that minimises weighted distance to the medoids plus `price` for each."""
    count = len(traits)
    distances = np.array([np.abs(traits - each).sum(axis=1) for each in traits])
    misfit = _SATURATION * np.tanh(distances / _SATURATION) * weights
    # misfit_before[m, j]: of frames before j, were m their medoid.
    misfit_before = np.hstack([np.zeros((count, 1)), misfit.cumsum(axis=1)])
    best = np.zeros(count + 1)
    opening, opened_at, medoid_for = np.zeros(count), np.zeros(count, int), np.zeros(count + 1, int)
    for stop in range(1, count + 1):
        openings = best[:stop] - misfit_before[stop - 1, :stop]
        opened_at[stop - 1] = openings.argmin()
        opening[stop - 1] = openings.min()
        totals = opening[:stop] + misfit_before[:stop, stop]
        medoid_for[stop] = totals.argmin()
        best[stop] = totals.min() + price
    segments, stop = [], count
    while stop:
        medoid = int(medoid_for[stop])
        segments.append((int(opened_at[medoid]), stop, medoid))
        stop = segments[-1][0]
    return segments[::-1]
