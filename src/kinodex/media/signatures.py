"""Signatures: tiny copies of frames that were decoded anyway.

Sampling works on them in colour, 32 pixels a side. They are stored halved and grey, so that copies can be aligned.
"""

import zlib

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats, Pixels
from kinodex.media.types import SIGNATURE_SIDE

_FAINT_LEVELS = 80
_CELLS = SIGNATURE_SIDE**2
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# Of one cell. Noise and compression stay below it, and an arm that moves goes above.
_MOVEMENT_LEVELS = 20
# In dark or flat footage, this share of the picture's range counts instead.
_MOVEMENT_SHARE = 1 / 8
_LEAST_MOVEMENT_LEVELS = 6
_SAME_SCENE_CORRELATION = 0.4


def halved(signatures: Pixels) -> Floats:
    """[frames, 32, 32, 3] to [frames, 16, 16, 3]."""
    pixels = signatures.astype(np.float32)
    rows = pixels[:, ::2] + pixels[:, 1::2]
    return (rows[:, :, ::2] + rows[:, :, 1::2]) * np.float32(0.25)


def largest_change(one: Pixels, other: Pixels) -> int:
    """In levels, of any one cell."""
    return int(np.abs(one.astype(np.int16) - other).max())


def has_moved(before: Pixels, after: Pixels) -> bool:
    least = np.clip(np.ptp(before) * _MOVEMENT_SHARE, _LEAST_MOVEMENT_LEVELS, _MOVEMENT_LEVELS)
    return bool(largest_change(before, after) > least)


def same_scene(one: Pixels, other: Pixels) -> bool:
    """Whether their edges lie in the same places, whatever their colours."""
    first = _edges(one)
    second = _edges(other)
    return bool(first @ second > _SAME_SCENE_CORRELATION * np.linalg.norm(first) * np.linalg.norm(second))


def _edges(signature: Pixels) -> Floats:
    grey = halved(signature[None])[0] @ _LUMA
    edges = np.concatenate([np.diff(grey, axis=0).ravel(), np.diff(grey, axis=1).ravel()])
    # Or the edges of black bars would outweigh the picture.
    return np.sign(edges) * np.sqrt(np.abs(edges))


def pack(seconds: NDArray[np.float64], signatures: Pixels) -> bytes:
    """Times in milliseconds, then each signature's difference from the one before, deflated."""
    greys = (halved(signatures) @ _LUMA).round().astype(np.uint8)
    differences = np.diff(greys, axis=0, prepend=np.zeros_like(greys[:1]))
    milliseconds = (seconds * 1000).round().astype("<u4")
    return zlib.compress(milliseconds.tobytes() + differences.tobytes())


def unpack(packed: bytes) -> tuple[NDArray[np.float64], Pixels]:
    """Seconds [frames] and signatures [frames, 16, 16]."""
    data = zlib.decompress(packed) if packed else b""
    count = len(data) // (4 + _CELLS)
    differences = np.frombuffer(data[4 * count :], np.uint8).reshape(count, SIGNATURE_SIDE, SIGNATURE_SIDE)
    milliseconds = np.frombuffer(data[: 4 * count], "<u4")
    return milliseconds / 1000, differences.cumsum(axis=0, dtype=np.uint8)


def is_faint(signature: Pixels) -> bool:
    """Near black or near white throughout, as the first frames of a fade are."""
    return bool(signature.max() <= _FAINT_LEVELS or signature.min() >= 255 - _FAINT_LEVELS)
