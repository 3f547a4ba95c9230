"""How the camera moves, from points that are followed through a few seconds of decoded frames.

People move too, so the camera is taken to be whatever most of the frame's area agrees on, its edges above all.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Pixels
from kinodex.media.camera_moves import SWEEPS, Camera

LONGEST_SIDE = 320
"""Of the frames that the thresholds in pixels suit."""
# Each cell gives one point, so that a patterned shirt counts for no more than a plain wall of its size.
_CELLS = 14
_LEAST_CORNER = 2e-5
_WINDOW = (15, 15)
_ROUND_TRIP_PIXELS = 0.5
_LEAST_POINTS = 10
_TRIALS = 200
_AGREEING_PIXELS = 0.35
_AGREEING_SHARE_OF_MOVE = 0.04
_LEAST_AGREEMENT = 0.25
_EDGE_WEIGHT = 3.0
_STILL_BONUS = 1.3
# Shares of the frame each second. Slower than this is the drift of a tripod or a hand, not a move.
_LEAST_SLIDE = 0.012
_LEAST_ZOOM = 0.012
# A zoom towards a corner shifts the middle of the frame too, by up to half its growth.
_ZOOM_WEIGHT = 1.4
# A move goes one way: it ends at least this share of its path from where it began.
_LEAST_STRAIGHTNESS = 0.75
_LEAST_SHAKE = 0.004
# A sweep of this much of the frame is a move, even if the camera comes back.
_WIDE_SWEEP = 0.25
_JUMP_FACTOR = 3.0


class _Step(NamedTuple):
    """From one frame to the next: shifts as shares of the frame, and the logarithm of its growth."""

    across: float
    down: float
    growth: float
    seconds: float


def tracked_move(seconds: Sequence[float], frames: Sequence[Pixels]) -> Camera | None:
    """From colour frames with square pixels. None where there is too little to follow."""
    steps = []
    greys = [np.asarray(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), np.uint8) for frame in frames]
    for (before, one), (after, other) in pairwise(zip(seconds, greys, strict=True)):
        motion = _motion(one, other) if after > before else None
        if motion is not None:
            steps.append(_Step(*motion, seconds=after - before))
    if len(steps) < max((len(frames) - 1) / 2, 2):
        return None
    return _move_of(_without_jump(np.array(steps)))


def _without_jump(steps: NDArray[np.float64]) -> NDArray[np.float64]:
    """A cut to another view of the same scene looks like one sudden move."""
    sizes = np.linalg.norm(steps[:, :3], axis=1)
    second, largest = np.argsort(sizes)[-2:]
    return np.delete(steps, largest, axis=0) if sizes[largest] > _JUMP_FACTOR * sizes[second] else steps


def _move_of(steps: NDArray[np.float64]) -> Camera:
    changes = steps[:, :3]
    duration = steps[:, 3].sum()
    net = np.abs(changes.sum(axis=0))
    path = np.abs(changes).sum(axis=0)
    sweep = np.ptp(np.vstack([np.zeros(3), changes.cumsum(axis=0)]), axis=0)
    is_fast = net / duration >= (_LEAST_SLIDE, _LEAST_SLIDE, _LEAST_ZOOM)
    is_move = (is_fast & (net >= _LEAST_STRAIGHTNESS * path)) | (sweep >= _WIDE_SWEEP)
    strength = sweep * (1, 1, _ZOOM_WEIGHT) * is_move
    if strength.any():
        return SWEEPS[int(strength.argmax())]
    shake = np.median(np.hypot(changes[:, 0], changes[:, 1]) / steps[:, 3])
    return "handheld" if shake >= _LEAST_SHAKE else "static"


def _motion(one: Pixels, other: Pixels) -> tuple[float, float, float] | None:
    if one.shape != other.shape or min(one.shape) < 2 * _CELLS:
        return None
    before, after = _followed_points(one, other)
    if len(before) < _LEAST_POINTS:
        return None
    height, width = one.shape
    outwards = 2 * np.maximum(np.abs(before.real) / width, np.abs(before.imag) / height)
    weights = 1 + (_EDGE_WEIGHT - 1) * outwards**2
    # As complex numbers, a turn and a growth are one factor. Each two points suggest one, and a shift.
    first, second = np.random.default_rng(0).integers(len(before), size=(2, _TRIALS))
    apart = np.abs(before[first] - before[second]) > min(one.shape) / 4
    first = first[apart]
    second = second[apart]
    factors = np.append(1, (after[first] - after[second]) / (before[first] - before[second]))
    shifts = np.append(0, after[first] - factors[1:] * before[first])
    errors = np.abs(factors[:, None] * before + shifts[:, None] - after)
    agreeing = errors < _AGREEING_PIXELS + _AGREEING_SHARE_OF_MOVE * np.abs(shifts[:, None])
    support = agreeing @ weights
    support[0] *= _STILL_BONUS
    chosen = agreeing[support.argmax()]
    if weights[chosen].sum() < _LEAST_AGREEMENT * weights.sum():
        return None
    design = np.column_stack([before[chosen], np.ones(chosen.sum())])
    factor, shift = np.linalg.lstsq(design, after[chosen])[0]
    return shift.real / width, shift.imag / height, float(np.log(np.abs(factor)))


def _followed_points(one: Pixels, other: Pixels) -> tuple[NDArray[np.complex128], NDArray[np.complex128]]:
    """Where they are in each frame, from its middle. Only those that can be followed there and back again."""
    points = _corners(one)
    if not len(points):
        return np.zeros(0, complex), np.zeros(0, complex)
    there, found, _ = cv2.calcOpticalFlowPyrLK(one, other, points, points.copy(), winSize=_WINDOW)
    back, found_back, _ = cv2.calcOpticalFlowPyrLK(other, one, there, there.copy(), winSize=_WINDOW)
    kept = np.logical_and(found, found_back).ravel() & (np.linalg.norm(back - points, axis=1) < _ROUND_TRIP_PIXELS)
    middle = complex(*one.shape[::-1]) / 2
    return points[kept] @ np.array([1, 1j]) - middle, there[kept] @ np.array([1, 1j]) - middle


def _corners(frame: Pixels) -> NDArray[np.float32]:
    """The best in each cell, as [points, 2]."""
    tall, wide = (side // _CELLS for side in frame.shape)
    strength = cv2.cornerMinEigenVal(frame, 7)[: tall * _CELLS, : wide * _CELLS]
    cells = strength.reshape(_CELLS, tall, _CELLS, wide).swapaxes(1, 2).reshape(_CELLS**2, -1)
    rows, columns = np.divmod(np.arange(_CELLS**2), _CELLS)
    down, across = np.divmod(cells.argmax(axis=1), wide)
    points = np.column_stack([columns * wide + across, rows * tall + down])
    return points[cells.max(axis=1) > _LEAST_CORNER].astype(np.float32)
