"""The vector index for a Python that FAISS has no wheel for yet: as small, nearly as accurate, and far slower."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats

# The best four levels for a normal distribution, and the bounds between them (Max, 1960).
_LEVELS = np.array([-1.510, -0.4528, 0.4528, 1.510], np.float32)
_BOUNDS = (-0.9816, 0.0, 0.9816)
_SHIFTS = np.array([0, 2, 4, 6], np.uint8)
_LEVELS_IN_BYTE = _LEVELS[(np.arange(256)[:, None] >> _SHIFTS) & 3]
_CLUSTERING_ROUNDS = 10
_BLOCK_ROWS = 1024
_Rows = NDArray[np.int64]


class NumpyIndex:
    """An inverted file of vectors at two bits a dimension."""

    def train(self, vectors: Floats, lists: int) -> None:
        self._mean = vectors.mean(axis=0)
        self._spread = vectors.std(axis=0).clip(min=1e-9)
        self._centres = vectors[np.linspace(0, len(vectors) - 1, lists).astype(int)]
        for _ in range(_CLUSTERING_ROUNDS):
            sums = self._centres.copy()
            np.add.at(sums, self._nearest_lists(vectors, 1)[:, 0], vectors)
            self._centres = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(min=1e-9)
        self._codes: list[NDArray[np.uint8]] = []
        self._lists: list[NDArray[np.int32]] = []

    def add(self, vectors: Floats) -> None:
        levels = np.digitize((vectors - self._mean) / self._spread, _BOUNDS).astype(np.uint8)
        in_fours = np.pad(levels, ((0, 0), (0, -levels.shape[1] % 4))).reshape(len(levels), -1, 4)
        self._codes.append((in_fours << _SHIFTS).sum(axis=2, dtype=np.uint8))
        self._lists.append(self._nearest_lists(vectors, 1)[:, 0].astype(np.int32))

    def search(
        self, queries: Floats, count: int, probed_lists: int, allowed_bits: NDArray[np.uint8] | None
    ) -> tuple[Floats, _Rows]:
        codes, lists = self._joined()
        members = np.argsort(lists, kind="stable")
        if allowed_bits is not None:
            members = members[np.unpackbits(allowed_bits, bitorder="little")[members] == 1]
        starts = np.searchsorted(lists[members], np.arange(len(self._centres) + 1))
        probed = self._nearest_lists(queries, probed_lists)
        scores = np.full((len(queries), count), -np.inf, np.float32)
        rows = np.full((len(queries), count), -1)
        for number in np.unique(probed):
            asking = np.flatnonzero((probed == number).any(axis=1))
            scaled = queries[asking] * self._spread
            for block in _blocks(members[starts[number] : starts[number + 1]]):
                decoded = _LEVELS_IN_BYTE.take(codes[block], axis=0).reshape(len(block), -1)[:, : len(self._mean)]
                all_scores = np.hstack([scores[asking], scaled @ decoded.T])
                all_rows = np.hstack([rows[asking], np.broadcast_to(block, (len(asking), len(block)))])
                best = np.argpartition(-all_scores, count - 1)[:, :count]
                scores[asking] = np.take_along_axis(all_scores, best, axis=1)
                rows[asking] = np.take_along_axis(all_rows, best, axis=1)
        order = np.argsort(-scores)
        scores += (queries @ self._mean)[:, None]
        return np.take_along_axis(scores, order, axis=1), np.take_along_axis(rows, order, axis=1)

    def read(self, stored: BinaryIO) -> None:
        self._mean, self._spread, self._centres, lists, codes = (np.load(stored) for _ in range(5))
        self._codes = [codes]
        self._lists = [lists]

    def write(self, stored: BinaryIO) -> None:
        codes, lists = self._joined()
        for array in (self._mean, self._spread, self._centres, lists, codes):
            np.save(stored, array)

    def _joined(self) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
        if len(self._codes) > 1:
            self._codes = [np.concatenate(self._codes)]
            self._lists = [np.concatenate(self._lists)]
        return self._codes[0], self._lists[0]

    def _nearest_lists(self, vectors: Floats, count: int) -> _Rows:
        count = min(count, len(self._centres))
        products = (block @ self._centres.T for block in _blocks(vectors))
        return np.concatenate([np.argpartition(-each, count - 1)[:, :count].copy() for each in products])


def _blocks(array: np.ndarray) -> Iterator[np.ndarray]:
    return (array[first : first + _BLOCK_ROWS] for first in range(0, len(array), _BLOCK_ROWS))
