"""Finds a crop, zoom, inset or mirror by trying them all against a source's signatures.

Features need a thumbnail of nearly the same instant, which a moving camera denies. Signatures cover every instant,
and an upright transform is a product of one across and one down, so hundreds can be tried in a millisecond.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

from kinodex.arrays import Floats, Pixels
from kinodex.copies.verify.geometry import Transform
from kinodex.copies.verify.motion import Track
from kinodex.copies.verify.projection import CELL_CENTRES, Mask, edge_mask, edges
from kinodex.media.types import SIGNATURE_SIDE

# The width of the source over that of the copy's frame. Finer steps cost time, and refinement closes the gaps.
_SCALES = 1.12 ** np.arange(-6, 7)
# Of a signature's 256 cells. Fewer would let a small patch fit by chance.
_LEAST_CELLS = 60
# A correlation of edges. Lower offers more guesses, each of which costs an alignment.
_LEAST_SIGNIFICANCE = 0.45
# Negatives are rare, so theirs must be higher.
_NEGATIVE_ODDS = 0.7


@dataclass(frozen=True)
class _Axis:
    offsets: Floats
    weights: Floats
    """[offsets, cells, pixels]"""
    visible: Floats
    """[offsets, cells]"""


@dataclass(frozen=True)
class _Transforms:
    """All that are tried for one shape of frame."""

    axes: list[tuple[_Axis, _Axis]]
    usable: Mask
    """Of every pair of offsets on each pair of axes, those that show enough of the source. The rest are of these."""
    boxes: Floats
    """Width, left, height and top [transforms, 4]."""
    masks: Floats
    """[transforms, edges]"""
    weights: Floats


class Reframings:
    """One frame of a copy under many transforms. `widening` is the copy's aspect ratio over the source's."""

    def __init__(self, frame: Pixels, widening: float) -> None:
        tried = _transforms(widening, len(frame))
        self._tried = tried
        pixels = frame.astype(np.float32)
        grids = ((down.weights @ pixels)[:, None] @ across.weights.transpose(0, 2, 1) for across, down in tried.axes)
        cells = np.concatenate([grid.reshape(-1, SIGNATURE_SIDE, SIGNATURE_SIDE) for grid in grids])
        self._edges = edges(cells[tried.usable])
        self._edges *= tried.masks
        self._edges *= (tried.weights / (np.sqrt(np.einsum("pe,pe->p", self._edges, self._edges)) + 1))[:, None]

    def best(self, source: Track) -> tuple[Transform, bool] | None:
        """The likeliest transform, and whether the copy is a negative."""
        if not len(source.seconds):
            return None
        signatures = source.cells.reshape(-1, SIGNATURE_SIDE, SIGNATURE_SIDE)
        detail = edges(np.concatenate([signatures, signatures[:, :, ::-1]]))
        significance = self._edges @ detail.T / (np.sqrt(self._tried.masks @ np.square(detail).T) + 1)
        either_sign = np.maximum(significance, -_NEGATIVE_ODDS * significance)
        at, frame = np.unravel_index(either_sign.argmax(), significance.shape)
        if abs(significance[at, frame]) < _LEAST_SIGNIFICANCE:
            return None
        width, x, height, y = self._tried.boxes[at]
        mirrored = frame >= len(signatures)
        across = [-width, 0, x + width] if mirrored else [width, 0, x]
        return np.array([across, [0, height, y], [0, 0, 1]]), bool(significance[at, frame] < 0)


@lru_cache(16)
def _transforms(widening: float, pixels: int) -> _Transforms:
    # Editors keep the picture's shape, or stretch it to fill the frame. Some fit the height, as in a vertical crop.
    shapes = [*((scale, scale * ratio) for ratio in {1.0, widening} for scale in _SCALES.tolist()), (1 / widening, 1.0)]
    axes = []
    boxes = []
    masks = []
    for width, height in shapes:
        across = _axis(width, pixels)
        down = _axis(height, pixels)
        axes.append((across, down))
        boxes += [(width, x, height, y) for y, x in product(down.offsets.tolist(), across.offsets.tolist())]
        both = down.visible[:, None, :, None] * across.visible[:, None]
        masks.append(both.reshape(-1, SIGNATURE_SIDE, SIGNATURE_SIDE))
    visible = np.concatenate(masks)
    usable = visible.sum(axis=(1, 2)) >= _LEAST_CELLS
    seen = edge_mask(visible[usable])
    # Agreement over a small part of the source comes more easily by chance.
    return _Transforms(
        axes=axes, usable=usable, boxes=np.array(boxes)[usable], masks=seen, weights=seen.mean(axis=1) ** 0.25
    )


def _axis(scale: float, pixels: int) -> _Axis:
    """Every position, a cell apart, at which the source fills the frame or lies within it."""
    steps = round(abs(1 - scale) / scale * SIGNATURE_SIDE / 2)
    offsets = ((1 - scale) * (0.5 + np.arange(-steps, steps + 1) / max(2 * steps, 1))).astype(np.float32)
    centres = offsets[:, None] + scale * CELL_CENTRES
    distances = np.abs((np.arange(pixels) + 0.5) / pixels - centres[..., None]) * SIGNATURE_SIDE / scale
    weights = np.clip(1.5 - 2 * distances, 1e-6, 1)
    visible = (centres > 0) & (centres < 1)
    weights /= weights.sum(axis=-1, keepdims=True)
    return _Axis(offsets=offsets, weights=weights.astype(np.float32), visible=visible.astype(np.float32))
