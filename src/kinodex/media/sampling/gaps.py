"""What lies between two keyframes, judged from their pictures and the packets' sizes, without decoding it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from kinodex.arrays import Pixels
from kinodex.media.decoding.packets import Gop
from kinodex.media.signatures import has_moved, largest_change

_STILL_LEVELS = 6
# Coming back from a hidden shot costs a good part of a keyframe, and more than noise does in each frame.
_BURST_SHARE = 0.15
_BURST_FACTOR = 1.5
_SURGE_SHARE = 0.1
_SURGE_FACTOR = 3.0
_SURGE_SECONDS = 0.5
_CHANGE_POINT_WEIGHT = 0.6
# Anchors on each side that one is compared with. Footage with repeated frames has a large one in every few.
_NEIGHBOURS = 3
_SWELL_NEIGHBOURS = 12
_SWELL_SECONDS = 0.7
# Both are logs of ratios of sizes.
_LEAST_SWELL = 0.2
_MOST_STEP_IN_A_SWELL = 0.8


def is_calm(gop: Gop, opening: Pixels, closing: Pixels | None, *, cheap: bool) -> bool:
    """`opening` and `closing` are signatures of the keyframes on either side; the last GOP has no closing one."""
    if closing is None:
        return False
    changed = largest_change(opening, closing) > _STILL_LEVELS if cheap else has_moved(opening, closing)
    return not (changed or last_surge(gop) or _has_burst(gop, cheap=cheap))


def last_surge(gop: Gop) -> float | None:
    """When something last passed through the picture, which spreads over many packets."""
    key, *sizes = gop.sizes
    windows = ((np.array(gop.seconds[1:]) - gop.start_seconds).clip(0, 3600) / _SURGE_SECONDS).astype(int)
    # The first window only sharpens the keyframe.
    totals = np.bincount(windows, sizes)[1:]
    if len(totals) == 0:
        return None
    surges = np.flatnonzero(totals > max(_SURGE_FACTOR * float(np.median(totals)), _SURGE_SHARE * key))
    return gop.start_seconds + (int(surges[-1]) + 2) * _SURGE_SECONDS if len(surges) else None


def _has_burst(gop: Gop, *, cheap: bool) -> bool:
    sizes = np.array(gop.sizes)[gop.anchors]
    if len(sizes) < 2:
        return False
    noise = 0.0 if cheap else _BURST_FACTOR * float(np.median(sizes[1:]))
    return bool(sizes[1:].max() > max(_BURST_SHARE * sizes[0], noise))


def prominences(gop: Gop) -> NDArray[np.float64]:
    """For each anchor after the keyframe, the log of its size over that of its largest neighbours on both sides.

    An anchor is predicted from the past alone, so a cut makes it large.
    """
    sizes = np.log(np.array(gop.sizes)[gop.anchors[1:]])
    if len(sizes) < 2:
        return np.zeros(len(sizes))
    windows = _surroundings(sizes, _NEIGHBOURS)
    before = windows[:, :_NEIGHBOURS].max(axis=1)
    after = windows[:, -_NEIGHBOURS:].max(axis=1)
    return sizes - (before + after) / 2


def swells(gop: Gop) -> list[tuple[int, int]]:
    """Pairs of neighbouring anchors that are both larger than those about them, as in a dissolve. Largest first."""
    anchors = np.array(gop.anchors[1:], int)
    if len(anchors) < 3:
        return []
    sizes = np.log(np.array(gop.sizes)[anchors])
    seconds = np.array(gop.seconds)[anchors]
    windows = _surroundings(sizes, _SWELL_NEIGHBOURS)
    heights = np.minimum(sizes[:-1], sizes[1:]) - np.median(windows[:-1], axis=1)
    # That is a cut, and the anchor beside it.
    heights[np.abs(np.diff(sizes)) > _MOST_STEP_IN_A_SWELL] = 0
    found = []
    while heights[place := int(heights.argmax())] > _LEAST_SWELL:
        found.append((int(anchors[place]), int(anchors[place + 1])))
        heights[np.abs(seconds[:-1] - seconds[place]) <= _SWELL_SECONDS] = 0
    return found


def _surroundings(sizes: np.ndarray, neighbours: int) -> np.ndarray:
    """Each size amid so many on each side. The median stands in for those past the ends."""
    return sliding_window_view(np.pad(sizes, neighbours, mode="median"), 2 * neighbours + 1)


def cut_before(gop: Gop, anchor: int) -> float:
    """When a cut was, given the first anchor after it. The B frames just before that may be on either side."""
    seconds = np.array(gop.seconds)
    later = seconds[anchor:]
    earliest = later[later > seconds[:anchor].max()].min(initial=seconds[anchor])
    return float(np.clip((earliest + seconds[anchor]) / 2, gop.start_seconds, gop.end_seconds))


def likeliest_cut(gop: Gop, *, ends_early: bool) -> float:
    """When the picture changed, given that it did."""
    anchors = gop.anchors[1:]
    sizes = np.array(gop.sizes, float)
    if len(anchors) < 3 or (ends_early and sizes[anchors].max() < 2 * np.median(sizes[anchors])):
        return gop.end_seconds
    anchor_sizes = np.log(sizes[anchors])
    smallest_sizes = np.log(np.minimum.reduceat(sizes, anchors))
    # Another shot also costs another number of bits from then on.
    shifts = _level_shift(anchor_sizes) + _level_shift(smallest_sizes)
    evidence = anchor_sizes + prominences(gop) + _CHANGE_POINT_WEIGHT * shifts
    return cut_before(gop, anchors[evidence.argmax()])


def _level_shift(values: np.ndarray) -> np.ndarray:
    """For each value, how surely those before it and those after it differ in their mean."""
    before = np.arange(len(values))
    after = before[::-1]
    sum_before = values.cumsum() - values
    sum_after = values.sum() - values.cumsum()
    difference = sum_before / np.maximum(before, 1) - sum_after / np.maximum(after, 1)
    return np.abs(difference) * np.sqrt(before * after / (len(values) - 1))
