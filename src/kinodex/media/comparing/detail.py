"""Which of two files has the truer detail, from the spectra of the same patches of the same frames.

Every lossy encoder and every scaler takes a little from the contrast of middling detail, so the copy is the one with
less of it, however many pixels and bits it spends. Fine detail is a worse guide, since blocking and ringing add to it.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats, Pixels
from kinodex.media.comparing.planes import Size, shared_size

# In pixels of the smaller picture. Patches lie on a grid, which moves from one frame to the next.
_PATCH_SIDE = 16
_GRID = 8
_GRID_POSITIONS = 5
# As shares of the highest frequency that the smaller picture can hold.
_BANDS = ((0.1, 0.3), (0.3, 0.5), (0.5, 0.75), (0.75, 1.0), (1.1, 1.5))
COARSE, MIDDLING, FINE, FINEST, BEYOND = range(len(_BANDS))
_FREQUENCIES = round(_PATCH_SIDE * _BANDS[BEYOND][1])
# The patch at this rank, of 64, is taken to be flat but for noise.
_FLAT_RANK = 8


class _PatchAxis(NamedTuple):
    pixels: NDArray[np.intp]
    """Those that the patches cover [patches * span]."""
    cosines: Floats
    """[patches, frequencies, span]"""


@dataclass(frozen=True)
class Spectra:
    """Mean squares of a coefficient in each band [..., bands], for pairs of frames. Both files: [..., 2, bands]."""

    power: Floats
    noise: Floats
    """The power in flat patches."""
    cross_power: Floats

    is_keyframe: NDArray[np.bool_]
    """In either file."""

    def __getitem__(self, chosen: slice | NDArray[np.bool_]) -> Spectra:
        return Spectra(**{name: column[chosen] for name, column in vars(self).items()})


class DetailMeter:
    def __init__(self, sizes: tuple[Size, Size]) -> None:
        self._shared = shared_size(sizes)
        self._members = [_band_members(size, self._shared) for size in sizes]
        self._rows: list[tuple[Floats, Floats, Floats, bool]] = []
        self._keyframes = 0

    def add(self, ours: Pixels, theirs: Pixels, *, is_keyframe: bool) -> None:
        # Keyframes may be few, and count for much, so the first are measured all over.
        self._keyframes += is_keyframe
        for _ in range(_GRID_POSITIONS if is_keyframe and self._keyframes <= 2 else 1):
            self._add_grid(ours, theirs, is_keyframe)

    def _add_grid(self, ours: Pixels, theirs: Pixels, is_keyframe: bool) -> None:
        position = len(self._rows) % _GRID_POSITIONS
        coefficients = [self._transformed(luma, position) for luma in (ours, theirs)]
        by_patch = np.array(
            [np.square(each) @ members for each, members in zip(coefficients, self._members, strict=True)]
        )
        noise = np.partition(by_patch, _FLAT_RANK, axis=1)[:, _FLAT_RANK]
        cross_power = (coefficients[0] * coefficients[1]).mean(axis=0) @ self._members[0]
        self._rows.append((by_patch.mean(axis=1), noise, cross_power, is_keyframe))

    def spectra(self) -> Spectra | None:
        if not self._rows:
            return None
        power, noise, cross_power, is_keyframe = (np.array(column) for column in zip(*self._rows, strict=True))
        return Spectra(power=power, noise=noise, cross_power=cross_power, is_keyframe=is_keyframe)

    def _transformed(self, luma: Pixels, position: int) -> Floats:
        """[patches, frequencies * frequencies]"""
        across = _axis(luma.shape[1], self._shared[0], position)
        down = _axis(luma.shape[0], self._shared[1], position)
        patches = luma.take(down.pixels, 0, mode="clip").take(across.pixels, 1, mode="clip").astype(np.float32)
        rows = down.cosines @ patches.reshape(_GRID, -1, patches.shape[1])
        columns = across.cosines @ rows.reshape(_GRID * _FREQUENCIES, _GRID, -1).transpose(1, 2, 0)
        return columns.reshape(_GRID, _FREQUENCIES, _GRID, -1).transpose(0, 2, 1, 3).reshape(_GRID**2, -1)


@lru_cache(64)
def _axis(own_pixels: int, shared_pixels: int, position: int) -> _PatchAxis:
    """Windowed cosines, evaluated at a picture's own pixels. No scaler then comes between two sizes to favour one."""
    scale = own_pixels / shared_pixels
    room = max(shared_pixels - _PATCH_SIDE - 4, 0)
    starts = 2 + room * (np.arange(_GRID) + (position + 0.5) / _GRID_POSITIONS) / _GRID
    pixels = (starts * scale).astype(int)[:, None] + np.arange(int(_PATCH_SIDE * scale) + 2)
    shares = (((pixels + 0.5) / scale - starts[:, None]) / _PATCH_SIDE).clip(0, 1)[:, None]
    window = np.sin(np.pi * shares) ** 2
    cosines = window * np.cos(np.pi * np.arange(_FREQUENCIES)[:, None] * shares)
    # Brightness is no detail.
    cosines[:, 1:] -= window * cosines[:, 1:].sum(axis=2, keepdims=True) / window.sum(axis=2, keepdims=True)
    # White noise in the smaller picture then has its own variance as its power.
    cosines *= (16 / 3 / _PATCH_SIDE) ** 0.5 / scale
    return _PatchAxis(pixels.ravel(), cosines.astype(np.float32))


def _band_members(size: Size, shared: Size) -> Floats:
    """[coefficients, bands], to take each band's mean. Frequencies that a picture cannot hold are in none."""
    across, down = np.meshgrid(*[np.arange(_FREQUENCIES) / _PATCH_SIDE] * 2, indexing="ij")
    possible = (across < size[0] / shared[0]) & (down < size[1] / shared[1])
    highest = np.maximum(across, down)
    members = np.stack([possible & (low <= highest) & (highest < high) for low, high in _BANDS], axis=-1)
    members = members.reshape(-1, len(_BANDS)).astype(np.float32)
    return members / members.sum(axis=0).clip(min=1)
