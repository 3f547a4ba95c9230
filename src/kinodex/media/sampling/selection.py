"""Which frames to encode: one for every shot, and more where the picture moves on within a shot."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats, Pixels
from kinodex.media.signatures import halved, largest_change, same_scene
from kinodex.media.types import Effort

# Past this many grey levels, pictures are simply different: shaky footage must not take every sample.
_SATURATION = 35.0
# These give layout, colour and detail the same say in usual footage.
_LAYOUT_WEIGHT = 0.33
_COLOUR_WEIGHT = 3.5
_DETAIL_WEIGHT = 4.8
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
class FrameSeries:
    """The decoded frames of a chunk, as columns. The last only closes it: the next chunk's first, or a repeat."""

    seconds: NDArray[np.float64]
    since_seconds: NDArray[np.float64]
    """When each frame's content is thought to begin. Earlier than `seconds` where frames before it were skipped."""
    signatures: Pixels
    candidate: NDArray[np.bool_]
    """Whether the frame's picture was kept, so that it can be chosen."""
    blank: NDArray[np.bool_]
    found_cuts: dict[int, bool] = field(default_factory=dict)
    """For frames that follow a long skip, whether the skipped packets showed a cut."""


@dataclass(frozen=True)
class Choice:
    """The frame `chosen` stands for those from `first` up to `stop`."""

    first: int
    stop: int
    chosen: int
    cut: float


def choose(frames: FrameSeries, effort: Effort) -> list[Choice]:
    appearance = _appearance(frames.signatures)
    steps = np.abs(np.diff(appearance, axis=0, prepend=appearance[:1])).mean(axis=1)
    cuts = _cuts(frames, steps)
    sparse = np.median(np.diff(frames.seconds)) > _CLOSE_SECONDS
    price = effort.sample_price * (_SPARSE_PRICE_FACTOR if sparse else 1)
    choices = []
    for first, stop in _shots(frames, cuts, effort.shortest_shot_seconds):
        candidates = first + np.flatnonzero(frames.candidate[first:stop] & ~frames.blank[first:stop])
        if len(candidates) == 0:
            continue
        # Each candidate speaks for the frames back to the biggest step since the candidate before it.
        between = [a + 1 + int(steps[a + 1 : b + 1].argmax()) for a, b in pairwise(candidates.tolist())]
        edges = [first, *between, stop]
        weights = np.diff(frames.since_seconds[edges]).clip(min=1e-3)
        traits = _traits(appearance[candidates], frames.signatures[candidates])
        for low, high, medoid in _segments(traits, weights, price):
            cut = float(cuts[edges[high]])
            choices.append(Choice(first=edges[low], stop=edges[high], chosen=int(candidates[medoid]), cut=cut))
    return choices


def evenly(frames: FrameSeries, count: int) -> list[Choice]:
    """At most `count` frames that are equally far apart."""
    last = len(frames.seconds) - 1
    offered = np.flatnonzero(frames.candidate[:last] & ~frames.blank[:last])
    chosen = np.unique(offered[np.linspace(0, len(offered) - 1, count).round().astype(int)]).tolist()
    edges = [0, *((earlier + later + 1) // 2 for earlier, later in pairwise(chosen)), last]
    spans = zip(chosen, pairwise(edges), strict=True)
    return [Choice(first=first, stop=stop, chosen=frame, cut=0.0) for frame, (first, stop) in spans]


def _appearance(signatures: Pixels) -> Floats:
    """[frames, cells], brightened so that a change in dark or flat footage counts as it would in any other."""
    cells = halved(signatures).reshape(len(signatures), -1)
    contrast = cells.std(axis=1, keepdims=True)
    mean = cells.mean(axis=1, keepdims=True)
    return mean + (cells - mean) * np.clip(_USUAL_CONTRAST / (contrast + 1e-3), 1, 4)


def _traits(appearance: Floats, signatures: Pixels) -> Floats:
    """[frames, traits], whose summed differences follow the model's better than those of pixels do.

    Motion moves every pixel, yet shows nothing new. It leaves the mix of colours and the amount of detail alone.
    """
    count = len(appearance)
    cells = appearance.reshape(count, -1, 3)
    grey = signatures.mean(axis=3, dtype=np.float32)
    colours = (cells - cells.mean(axis=2, keepdims=True)).transpose(0, 2, 1)
    details = np.stack([np.abs(np.diff(grey, axis=axis)).reshape(count, -1) for axis in (1, 2)], axis=1)
    parts = ((appearance, _LAYOUT_WEIGHT), (_quantiles(colours), _COLOUR_WEIGHT), (_quantiles(details), _DETAIL_WEIGHT))
    return np.hstack([part * (weight / part.shape[1]) for part, weight in parts])


def _quantiles(values: Floats) -> Floats:
    """[frames, kinds, cells] to [frames, kinds * quantiles]."""
    at = ((np.arange(_QUANTILES) + 0.5) * values.shape[2] / _QUANTILES).astype(int)
    return np.sort(values)[..., at].reshape(len(values), -1)


def _cuts(frames: FrameSeries, steps: NDArray[np.floating]) -> NDArray[np.float64]:
    """For each frame, whether a cut comes just before it: 1, 0, or 0.5 for a big change across skipped frames."""
    seconds = frames.seconds
    cuts = np.zeros(len(steps))
    lows = np.searchsorted(seconds, seconds - _NEIGHBOURHOOD_SECONDS)
    highs = np.searchsorted(seconds, seconds + _NEIGHBOURHOOD_SECONDS, side="right")
    for at in np.flatnonzero(steps > _STILL_CUT_LEVELS).tolist():
        low = max(min(lows[at], at - 2), 1)
        high = max(highs[at], at + 3)
        around = sorted(steps[low:at].tolist() + steps[at + 1 : high].tolist())
        # The second biggest, so that one more cut nearby does not hide this one.
        usual = around[-2] if len(around) > 2 else max(around, default=0.0)
        big = steps[at] > _CUT_LEVELS
        # A keyframe that sharpens a still picture changes all of it a little, and no part much.
        if not big and largest_change(frames.signatures[at], frames.signatures[at - 1]) < _CUT_LEVELS:
            continue
        if steps[at] > usual * (_CUT_PROMINENCE if big else _STILL_CUT_PROMINENCE):
            cuts[at] = 1.0
        elif big and seconds[at] - seconds[at - 1] > _CLOSE_SECONDS:
            cuts[at] = 0.5
    for at, found in frames.found_cuts.items():
        if steps[at] <= _CUT_LEVELS:
            cuts[at] = 0.0
        elif found:
            cuts[at] = 1.0
        else:
            cuts[at] = 0.0 if same_scene(frames.signatures[at - 1], frames.signatures[at]) else 0.5
    cuts[1:][frames.blank[1:] != frames.blank[:-1]] = 1.0
    return cuts


def _shots(frames: FrameSeries, cuts: NDArray[np.float64], shortest_seconds: float) -> Iterator[tuple[int, int]]:
    """Spans of frames that are sampled apart. Flashes and quick montages are pooled until they are long enough."""
    last = len(cuts) - 1
    bounds = [0, *(np.flatnonzero(cuts[1:last] == 1) + 1).tolist(), last]
    since = frames.since_seconds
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
    opening = np.zeros(count)
    opened_at = np.zeros(count, int)
    medoid_for = np.zeros(count + 1, int)
    for stop in range(1, count + 1):
        openings = best[:stop] - misfit_before[stop - 1, :stop]
        opened_at[stop - 1] = openings.argmin()
        opening[stop - 1] = openings.min()
        totals = opening[:stop] + misfit_before[:stop, stop]
        medoid_for[stop] = totals.argmin()
        best[stop] = totals.min() + price
    segments = []
    stop = count
    while stop:
        medoid = int(medoid_for[stop])
        segments.append((int(opened_at[medoid]), stop, medoid))
        stop = segments[-1][0]
    return segments[::-1]
