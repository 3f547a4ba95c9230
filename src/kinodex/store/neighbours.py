"""Some vectors' nearest others in other videos, without comparing all pairs of a large library."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kinodex.arrays import Floats
from kinodex.store.index_process import IndexProcess
from kinodex.store.samples import Ids

EXACT_UP_TO = 30_000
"""Vectors that are compared with as many. Fewer are compared exactly with more."""
_BLOCK_COSINES = 30_000_000
_SEARCH_ROWS = 65_536
_PROBED_LISTS = 6
_TRAINING_ROWS_PER_LIST = 40


class NearPairs(NamedTuple):
    rows: Ids
    other_rows: Ids
    cosines: Floats


def near_pairs(
    vectors: np.ndarray,
    owners: Ids,
    count: int,
    least_cosine: float,
    *,
    asking: Ids | None = None,
    among: Ids | None = None,
) -> Iterator[NearPairs]:
    """In blocks, about `count` for each row that is `asking`, from the rows `among`. Both are all rows by default.

    The `vectors` are of unit length, in float16. A pair's `owners` differ.
    """
    asking = np.arange(len(vectors)) if asking is None else asking
    among = np.arange(len(vectors)) if among is None else among
    if not len(asking) or not len(among):
        return
    if len(asking) * len(among) <= EXACT_UP_TO**2 or len(among) <= EXACT_UP_TO // 4:
        blocks = _exact(vectors, owners, count, asking, among)
    else:
        blocks = _by_lists(vectors, count, asking, among)
    for asked, cosines, places in blocks:
        rows = np.broadcast_to(asked[:, None], places.shape)
        others = among[places]
        kept = (cosines >= least_cosine) & (places >= 0) & (owners[rows] != owners[others])
        yield NearPairs(rows=rows[kept], other_rows=others[kept], cosines=cosines[kept])


def _exact(vectors: np.ndarray, owners: Ids, count: int, asking: Ids, among: Ids) -> Iterator[tuple[Ids, Floats, Ids]]:
    offered = np.concatenate([vectors[rows].astype(np.float32) for rows in _blocks(among, _SEARCH_ROWS)])
    count = min(count, len(among))
    for asked in _blocks(asking, max(_BLOCK_COSINES // len(among), 1)):
        cosines = vectors[asked].astype(np.float32) @ offered.T
        cosines[owners[asked, None] == owners[among]] = -1
        places = np.argpartition(cosines, -count)[:, -count:]
        yield asked, np.take_along_axis(cosines, places, axis=1), places


def _by_lists(vectors: np.ndarray, count: int, asking: Ids, among: Ids) -> Iterator[tuple[Ids, Floats, Ids]]:
    """An inverted file: each vector meets only those in the few clusters nearest to it."""
    lists = round(2 * len(among) ** 0.5)
    index = IndexProcess()
    training = among[:: max(len(among) // (lists * _TRAINING_ROWS_PER_LIST), 1)]
    index.train(vectors[training].astype(np.float32), lists)
    for rows in _blocks(among, _SEARCH_ROWS):
        index.add(vectors[rows].astype(np.float32))
    for asked in _blocks(asking, _SEARCH_ROWS):
        # Twice as many, since a vector's own video takes some of the places.
        cosines, places = index.search(vectors[asked].astype(np.float32), 2 * count, probed_lists=_PROBED_LISTS)
        yield asked, cosines, places


def _blocks(rows: Ids, size: int) -> Iterator[Ids]:
    return (rows[first : first + size] for first in range(0, len(rows), size))
