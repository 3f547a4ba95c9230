"""What lies between two keyframes, judged from their pictures and the packets' sizes, without decoding it."""

import numpy as np

from kinodex.arrays import Pixels
from kinodex.media.decoding.packets import Gop
from kinodex.media.types import Effort

_STILL_LEVELS = 6
_CALM_MEAN_LEVELS = 3.0
# Coming back from a hidden shot costs a good part of a keyframe.
_BURST_SHARE = 0.15
_SURGE_SHARE = 0.1
_SURGE_FACTOR = 3.0
_SURGE_SECONDS = 0.5
_CHANGE_POINT_WEIGHT = 0.3


def is_worth_decoding(gop: Gop, opening: Pixels, closing: Pixels | None, effort: Effort, *, cheap: bool) -> bool:
    """`opening` and `closing` are signatures of the keyframes on either side; the last GOP has no closing one."""
    if not effort.blind_seconds:
        return True
    if not cheap and gop.end_seconds - gop.start_seconds <= effort.blind_seconds:
        return False
    if closing is None:
        return True
    change = np.abs(opening.astype(np.int16) - closing)
    alike = change.max() <= _STILL_LEVELS if cheap else change.mean() <= _CALM_MEAN_LEVELS
    return not alike or _shows_activity(gop)


def _shows_activity(gop: Gop) -> bool:
    key, *sizes = (packet.size for packet in gop.packets)
    if not sizes:
        return False
    # Something passing through is spread over many packets. The first window only sharpens the keyframe.
    windows = ((np.array(gop.seconds[1:]) - gop.start_seconds).clip(0, 3600) / _SURGE_SECONDS).astype(int)
    totals = np.bincount(windows, sizes)[1:]
    if len(totals) and totals.max() > max(_SURGE_FACTOR * float(np.median(totals)), _SURGE_SHARE * key):
        return True
    return max(sizes) > _BURST_SHARE * key


def likeliest_cut(gop: Gop, usual_seconds: float) -> float:
    """When the picture changed, given that it did. `usual_seconds` is the longest that GOPs have lasted so far."""
    seconds = np.array(gop.seconds)
    sizes = np.array([packet.size for packet in gop.packets], float)
    # A packet that is shown later than all before it is predicted from the past alone, so a cut makes it large.
    anchors = np.flatnonzero(seconds >= np.maximum.accumulate(seconds))[1:]
    # An encoder that breaks its rhythm of keyframes has seen a cut itself.
    early_keyframe = gop.end_seconds - gop.start_seconds < 0.9 * usual_seconds
    if len(anchors) < 3 or (early_keyframe and sizes[anchors].max() < 2 * np.median(sizes[anchors])):
        return gop.end_seconds
    anchor_sizes = np.log(sizes[anchors])
    smallest_sizes = np.log(np.minimum.reduceat(sizes, anchors))
    # Another shot also costs another number of bits from then on.
    evidence = anchor_sizes + _CHANGE_POINT_WEIGHT * (_level_shift(anchor_sizes) + _level_shift(smallest_sizes))
    at = anchors[evidence.argmax()]
    earliest = seconds[at:][seconds[at:] > seconds[:at].max()].min(initial=seconds[at])
    return float(np.clip((earliest + seconds[at]) / 2, gop.start_seconds, gop.end_seconds))


def _level_shift(values: np.ndarray) -> np.ndarray:
    """For each value, how surely those before it and those after it differ in their mean."""
    before = np.arange(len(values))
    after = before[::-1]
    sum_before = values.cumsum() - values
    sum_after = values.sum() - values.cumsum()
    difference = sum_before / np.maximum(before, 1) - sum_after / np.maximum(after, 1)
    return np.abs(difference) * np.sqrt(before * after / (len(values) - 1))
