"""A copy's frames as the source's signatures would show them, given a transform."""

from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats, Pixels
from kinodex.copies.verify.geometry import Transform, moved
from kinodex.media.types import SIGNATURE_SIDE

Mask = NDArray[np.bool_]

_SIDE = 4 * SIGNATURE_SIDE
# Frames are brought to the first. One flatter than the second is not, since that would only raise its noise.
_USUAL_CONTRAST = 40.0
_LEAST_CONTRAST = 6.0
_CENTRES = (np.arange(_SIDE) + 0.5) / _SIDE
CELL_CENTRES = (np.arange(SIGNATURE_SIDE) + 0.5) / SIGNATURE_SIDE
# How a signature's cell weighs the pixels about it: FFmpeg's triangle filter, then the mean of two.
_POOL = np.clip(1.5 - 2 * SIGNATURE_SIDE * np.abs(_CENTRES - CELL_CENTRES[:, None]), 0, 1).astype(np.float32)
_POOL /= _POOL.sum(axis=1, keepdims=True)
_CELLS = np.stack(np.meshgrid(CELL_CENTRES, CELL_CENTRES), axis=-1).reshape(-1, 2)
# Grey levels of misfit at which a cell has half its say in a refinement. Higher lets a caption drag the transform.
_OUTLIER_LEVELS = 8.0


def visible_cells(transform: Transform, reach: float = 0.4 / SIGNATURE_SIDE) -> Mask:
    """Which of the source's cells [256] lie inside the copy's frame, as far as `reach` from their centres."""
    corners = [moved(_CELLS + np.array([x, y]), transform) for x in (-reach, reach) for y in (-reach, reach)]
    return np.all((np.array(corners) >= 0) & (np.array(corners) <= 1), axis=(0, 2))


def project(frames: Pixels, transform: Transform) -> Floats:
    """[frames, side, side] to cells [frames, 256]."""
    return _pooled(_warped(frames, transform))


def standardised(cells: Floats, mask: Mask) -> Floats:
    """The masked cells [frames, masked] at one brightness and contrast, so that a fade or a grade is not motion."""
    centred = cells[:, mask] - cells[:, mask].mean(axis=1, keepdims=True)
    return centred * (_USUAL_CONTRAST / np.maximum(centred.std(axis=1, keepdims=True), _LEAST_CONTRAST))


def edges(cells: Floats) -> Floats:
    """Differences between neighbouring cells, compressed so that a caption's hard edge does not outweigh the rest."""
    differences = _side_by_side(np.diff(cells, axis=2), np.diff(cells, axis=1))
    softening = np.abs(differences)
    softening += 1
    return np.divide(differences, np.sqrt(softening, out=softening), out=differences)


def edge_mask(visible: np.ndarray) -> Floats:
    """Which `edges` lie between two visible cells of [count, 16, 16]."""
    return _side_by_side(visible[:, :, 1:] * visible[:, :, :-1], visible[:, 1:] * visible[:, :-1])


def _side_by_side(across: Floats, down: Floats) -> Floats:
    return np.hstack([across.reshape(len(across), -1), down.reshape(len(down), -1)])


def refined(transform: Transform, frames: Pixels, source: Floats, mask: Mask) -> Transform:
    """A better transform, given `frames` that show the same instants as the `source` cells [frames, 256].

    One robust Gauss-Newton step on the eight parameters of a homography, with a tone curve and an offset per frame.
    """
    warped = _warped(frames, transform)
    down, across = (gradient * _SIDE for gradient in np.gradient(warped, axis=(1, 2)))
    x, y = (grid.astype(np.float32) for grid in np.meshgrid(_CENTRES - 0.5, _CENTRES - 0.5))
    outward = -(across * x + down * y)
    changes = [across * x, across * y, across, down * x, down * y, down, outward * x, outward * y]
    target = source[:, mask] - source[:, mask].mean()
    columns = [
        *(_pooled(np.asarray(change))[:, mask] for change in changes),
        -target,
        -(target**2) / 100,
        -np.ones_like(target),
    ]
    jacobian = np.stack(columns, axis=-1).reshape(-1, len(columns)).astype(float)
    values = _pooled(warped)[:, mask].ravel()
    weights = np.ones(len(values))
    for _ in range(4):
        normal = (jacobian.T * weights) @ jacobian
        # Damped, so that a featureless picture stays where it is.
        normal[range(8), range(8)] += 10 * len(values)
        step = np.linalg.lstsq(normal, -(jacobian.T * weights) @ values)[0]
        weights = 1 / (1 + ((jacobian @ step + values) / _OUTLIER_LEVELS) ** 2) ** 2
    centring = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])
    update = np.eye(3) + np.append(step[:8].clip(-0.15, 0.15), 0).reshape(3, 3)
    return transform @ np.linalg.inv(centring) @ update @ centring


def _warped(frames: Pixels, transform: Transform) -> Floats:
    def from_pixels(side: int) -> Transform:
        return np.array([[1 / side, 0, 0.5 / side], [0, 1 / side, 0.5 / side], [0, 0, 1]])

    matrix = np.linalg.inv(from_pixels(frames.shape[1])) @ transform @ from_pixels(_SIDE)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warp = partial(cv2.warpPerspective, M=matrix, dsize=(_SIDE, _SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.array([warp(frame) for frame in frames], np.float32)


def _pooled(pictures: Floats) -> Floats:
    across = (pictures.reshape(-1, _SIDE) @ _POOL.T).reshape(len(pictures), _SIDE, -1)
    return (_POOL @ across).reshape(len(pictures), -1)
