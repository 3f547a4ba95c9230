"""Each vector's nearest others in other videos, without comparing all pairs of a large library."""

from collections.abc import Iterator

import numpy as np

from kinodex.arrays import Floats
from kinodex.store import compressed
from kinodex.store.samples import Ids

EXACT_UP_TO = 30_000
_BLOCK_ROWS = 1024
_SEARCH_ROWS = 65_536
_PROBED_LISTS = 6
_TRAINING_ROWS_PER_LIST = 40


def near_pairs(vectors: np.ndarray, owners: Ids, count: int, least_cosine: float) -> Iterator[tuple[Ids, Ids, Floats]]:
    """Blocks of (row, other row, cosine) among unit float16 `vectors` whose `owners` differ: about `count` a row."""
    exact = len(vectors) <= EXACT_UP_TO or not compressed.usable_here()
    blocks = _exact(vectors, owners, count) if exact else _by_lists(vectors, count)
    for first, cosines, others in blocks:
        rows = np.broadcast_to(np.arange(first, first + len(others))[:, None], others.shape)
        kept = (cosines >= least_cosine) & (others >= 0) & (owners[rows] != owners[others])
        yield rows[kept], others[kept], cosines[kept]


def _exact(halves: np.ndarray, owners: Ids, count: int) -> Iterator[tuple[int, Floats, Ids]]:
    vectors = halves.astype(np.float32)
    count = min(count, len(halves))
    step = max(_BLOCK_ROWS * EXACT_UP_TO // max(len(vectors), EXACT_UP_TO), 1)
    for first in range(0, len(vectors), step):
        cosines = vectors[first : first + step] @ vectors.T
        cosines[owners[first : first + step, None] == owners] = -1
        others = np.argpartition(cosines, -count)[:, -count:]
        yield first, np.take_along_axis(cosines, others, axis=1), others


def _by_lists(halves: np.ndarray, count: int) -> Iterator[tuple[int, Floats, Ids]]:
    """An inverted file: each vector meets only those in the few clusters nearest to it."""
    import faiss

    lists = round(2 * len(halves) ** 0.5)
    width = halves.shape[1]
    index = faiss.index_factory(width, f"IVF{lists},PQ{width // 2}x4fs", faiss.METRIC_INNER_PRODUCT)
    index.train(halves[:: max(len(halves) // (lists * _TRAINING_ROWS_PER_LIST), 1)].astype(np.float32))
    index.nprobe = _PROBED_LISTS
    blocks = range(0, len(halves), _SEARCH_ROWS)
    for first in blocks:
        index.add(halves[first : first + _SEARCH_ROWS].astype(np.float32))
    for first in blocks:
        # Twice as many, since a vector's own video takes some of the places.
        cosines, others = index.search(halves[first : first + _SEARCH_ROWS].astype(np.float32), 2 * count)
        yield first, cosines, others
