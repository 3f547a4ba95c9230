"""Finds a crop, zoom, inset or mirror by trying them all against a source's signatures.

Features need a thumbnail of nearly the same instant, which a moving camera denies. Signatures cover every instant,
and an upright placement is a product of one across and one down, so hundreds can be tried in a millisecond.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

from kinodex.copies.geometry import Placement
from kinodex.copies.motion import Track
from kinodex.copies.projection import edge_mask, edges
from kinodex.media.types import SIGNATURE_SIDE, Floats, Pixels

# The width of the source over that of the copy's frame.
_SCALES = 1.12 ** np.arange(-6, 7)
_LEAST_CELLS = 60
_LEAST_SIGNIFICANCE = 0.45
_NEGATIVE_ODDS = 0.7
_CELL_CENTRES = (np.arange(SIGNATURE_SIDE) + 0.5) / SIGNATURE_SIDE


@dataclass(frozen=True)
class _Axis:
    offsets: Floats
    weights: Floats
    """[offsets, cells, pixels]"""
    visible: Floats
    """[offsets, cells]"""


class Reframings:
    """One frame of a copy under many placements. `stretch` is the copy's aspect ratio over the source's."""

    def __init__(self, frame: Pixels, stretch: float) -> None:
        placements, cells, masks = [], [], []
        # Editors keep the picture's shape, or stretch it to fill the frame. Some fit the height, as in a vertical crop.
        shapes = [(scale, scale * ratio) for ratio in {1.0, stretch} for scale in _SCALES.tolist()]
        for width, height in [*shapes, (1 / stretch, 1.0)]:
            across, down = _axis(width, len(frame)), _axis(height, len(frame))
            grid = (down.weights @ frame.astype(np.float32))[:, None] @ across.weights.transpose(0, 2, 1)
            cells.append(grid.reshape(-1, SIGNATURE_SIDE, SIGNATURE_SIDE))
            masks.append((down.visible[:, None, :, None] * across.visible[:, None]).reshape(cells[-1].shape))
            placements += [(width, x, height, y) for y, x in product(down.offsets.tolist(), across.offsets.tolist())]
        mask = np.concatenate(masks)
        usable = mask.sum(axis=(1, 2)) >= _LEAST_CELLS
        self._placements, mask = np.array(placements)[usable], mask[usable]
        self._masks = edge_mask(mask)
        detail = edges(np.concatenate(cells)[usable]) * self._masks
        # Agreement over a small part of the source comes more easily by chance.
        share = self._masks.mean(axis=1, keepdims=True) ** 0.25
        self._edges = share * detail / (np.linalg.norm(detail, axis=1, keepdims=True) + 1)

    def best(self, source: Track) -> tuple[Placement, bool] | None:
        """The likeliest placement, and whether the copy is a negative."""
        if not len(source.seconds):
            return None
        signatures = source.cells.reshape(-1, SIGNATURE_SIDE, SIGNATURE_SIDE)
        detail = edges(np.concatenate([signatures, signatures[:, :, ::-1]]))
        significance = self._edges @ detail.T / (np.sqrt(self._masks @ np.square(detail).T) + 1)
        at, frame = np.unravel_index(
            np.maximum(significance, -_NEGATIVE_ODDS * significance).argmax(), significance.shape
        )
        if abs(significance[at, frame]) < _LEAST_SIGNIFICANCE:
            return None
        width, x, height, y = self._placements[at]
        mirrored = frame >= len(signatures)
        across = [-width, 0, x + width] if mirrored else [width, 0, x]
        return np.array([across, [0, height, y], [0, 0, 1]]), bool(significance[at, frame] < 0)


@lru_cache(256)
def _axis(scale: float, pixels: int) -> _Axis:
    """Every position, a cell apart, at which the source fills the frame or lies within it."""
    steps = round(abs(1 - scale) / scale * SIGNATURE_SIDE / 2)
    offsets = ((1 - scale) * (0.5 + np.arange(-steps, steps + 1) / max(2 * steps, 1))).astype(np.float32)
    centres = offsets[:, None] + scale * _CELL_CENTRES
    distances = np.abs((np.arange(pixels) + 0.5) / pixels - centres[..., None]) * SIGNATURE_SIDE / scale
    weights = np.clip(1.5 - 2 * distances, 1e-6, 1)
    visible = (centres > 0) & (centres < 1)
    return _Axis(
        offsets, (weights / weights.sum(axis=-1, keepdims=True)).astype(np.float32), visible.astype(np.float32)
    )
