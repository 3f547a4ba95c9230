"""Finds the time mapping along which a copy's movement agrees best with a source's."""

from typing import NamedTuple

import numpy as np

from kinodex.arrays import Floats
from kinodex.copies.verify.motion import Correlator, StepScores, TimeMapping

FASTEST = 2.1
"""A wider range of speeds costs time in every search, and gives chance more ways to fit."""
SAME_PICTURE = 0.6
"""The likeness of edges at which two frames show one scene. Higher would lose blurred and captioned copies."""
HOPELESS = 0.2
"""An agreement under this is not worth refining."""
DISTINCT_SECONDS = 0.3
"""Two mappings that are closer than this polish to the same one."""
_OTHER_SPEEDS = np.append(2 ** (np.delete(np.arange(-8, 9), 8) / 8), -1.0)
# The search looks this far on each side of its anchor, in so many steps. Further would be misled by splices.
_PROBE_SECONDS = 2.0
_PROBE_STEPS = 16
# Movement may repeat, so this many mappings go on to be polished.
_RIVALS = 3
# An agreement at the natural speed that spares trying the others.
_CONVINCING = 0.75
# A step that agrees this well neither lengthens a match nor ends it. Lower joins unrelated footage on.
_EVEN_AGREEMENT = 0.4


class Fit(NamedTuple):
    gain: float
    mapping: TimeMapping
    steps: slice
    """The best run of them."""


def search(correlator: Correlator, anchor: float, within: tuple[float, float]) -> list[TimeMapping]:
    """The few best mappings near the anchor. The natural speed is tried first."""
    seconds = correlator.source_seconds
    # A source of which only keyframes were decoded needs a longer probe.
    probe = max(_PROBE_SECONDS, 2.5 * float(np.median(np.diff(seconds))))
    mappings = []
    for speeds, spacing in ((np.ones(1), 0.04), (_OTHER_SPEEDS, 0.08)):
        offsets = np.arange(*within, spacing)
        reach = probe * np.abs(speeds[:, None])
        low = np.searchsorted(seconds, offsets[:, None, None] - reach)
        high = np.searchsorted(seconds, offsets[:, None, None] + reach)
        first = low + (np.arange(_PROBE_STEPS) * (high - low)) // _PROBE_STEPS
        steps = correlator.steps(first.clip(max=len(seconds) - 1), anchor, offsets[:, None, None], speeds[:, None])
        weights = steps.activity * steps.inside
        # A splice may lie on one side of the anchor, so misses cost little here.
        gains = (weights * np.maximum(steps.agreement, 0) ** 3).sum(axis=-1) * np.minimum((high - low)[..., 0], 8)
        agreements = (weights * steps.agreement).sum(axis=-1) / (weights.sum(axis=-1) + 1e-6)
        gains[agreements < HOPELESS] = 0
        best = gains.max()
        is_convinced = agreements.flat[gains.argmax()] > _CONVINCING
        for _ in range(_RIVALS):
            offset, speed = np.unravel_index(gains.argmax(), gains.shape)
            if gains[offset, speed] > 0.7 * best:
                mappings.append(
                    TimeMapping(copy_seconds=anchor, source_seconds=float(offsets[offset]), speed=float(speeds[speed]))
                )
            gains[np.abs(offsets - offsets[offset]) < DISTINCT_SECONDS] = 0
        if is_convinced:
            break
    return mappings


def best_fit(correlator: Correlator, mappings: list[TimeMapping]) -> Fit:
    return max((_polish(correlator, mapping) for mapping in mappings), key=lambda fit: fit.gain)


def mean_agreement(correlator: Correlator, steps: StepScores, chosen: slice) -> float:
    weights = (steps.activity * steps.inside * correlator.seconds_each)[chosen]
    return float((weights * steps.agreement[chosen]).sum() / (weights.sum() + 1e-6))


def _polish(correlator: Correlator, mapping: TimeMapping) -> Fit:
    """The best mapping near this one, over the whole of the copy."""
    reach = np.abs(mapping.in_copy(correlator.source_seconds) - correlator.copy_seconds.mean())
    frames = np.flatnonzero(reach <= max(0.6 * np.ptp(correlator.copy_seconds) + 1, reach.min()))
    for offset_range, speed_range in ((0.24, 0.06), (0.04, 0.012)):
        offsets = mapping.source_seconds + np.linspace(-offset_range, offset_range, 9)
        # The natural speed comes first, and wins a near tie.
        natural = 1.0 if abs(mapping.speed - 1) < 0.1 else mapping.speed
        speeds = np.append(natural, mapping.speed * (1 + np.linspace(-speed_range, speed_range, 9)))
        steps = correlator.steps(frames, mapping.copy_seconds, offsets[:, None, None], speeds[:, None])
        gains = _gains(steps) * correlator.seconds_each[frames]
        totals = np.pad(gains.cumsum(axis=-1), ((0, 0), (0, 0), (1, 0)))
        best_runs = (totals - np.minimum.accumulate(totals, axis=-1))[..., 1:]
        best_runs[:, 0] *= 1.01
        offset, speed, last = np.unravel_index(best_runs.argmax(), best_runs.shape)
        first = last - totals[offset, speed, last::-1].argmin()
        mapping = mapping._replace(source_seconds=float(offsets[offset]), speed=float(speeds[speed]))
    return Fit(gain=float(best_runs.max()), mapping=mapping, steps=slice(int(frames[first]), int(frames[last]) + 1))


def _gains(steps: StepScores) -> Floats:
    """Agreeing movement counts for a match. Stillness is neutral while the pictures are the same."""
    still = np.where(steps.likeness > SAME_PICTURE, 0.05, -0.5)
    gains = steps.activity * (steps.agreement - _EVEN_AGREEMENT) + (1 - steps.activity) * still
    return np.where(steps.inside, gains, -1).astype(np.float32)
