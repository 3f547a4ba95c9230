"""A FAISS index over a large library's vectors. It is a cache: if it is missing, stale or damaged, it is not used."""

import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kinodex.media.types import Floats
from kinodex.store.samples import Ids, SampleRows, Samples

# Below this many vectors exact search is as quick, even counting the time to read them.
FROM_ROWS = 16_000
_MOST_LEFT_OUT = 4_000
_TRAINING_ROWS = 4_096
_RETRAIN_AT_GROWTH = 4


@dataclass
class CompressedIndex:
    """Product quantisation at two bits a dimension, which keeps text queries' neighbours where RaBitQ loses them."""

    codes: Any
    id: Ids
    pass_id: Ids
    hubness: Floats
    trained_at_rows: int
    last_vector: Floats

    @classmethod
    def load(cls, file: Path, samples: Samples) -> Self | None:
        if not usable_here():
            return None
        try:
            with np.load(file) as stored:
                fields = dict(stored)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None
        # A library that was put back from a backup gives old ids to new samples.
        if not np.array_equal(samples.with_ids(fields["id"][-1:]).vector, fields["last_vector"]):
            return None
        import faiss

        return cls(**fields | {"codes": faiss.deserialize_index(fields["codes"])})

    @classmethod
    def train(cls, vectors: Floats, rows: int) -> Self:
        import faiss

        width = vectors.shape[1]
        codes = faiss.IndexPQFastScan(width, width if width % 2 else width // 2, 4, faiss.METRIC_INNER_PRODUCT)
        codes.train(vectors)
        return cls(codes, np.empty(0, np.int64), np.empty(0, np.int64), vectors[:0, 0], rows, vectors[:0])

    def add(self, rows: SampleRows) -> None:
        self.codes.add(rows.vector)
        self.id, self.pass_id = np.append(self.id, rows.id), np.append(self.pass_id, rows.pass_id)
        self.hubness = np.append(self.hubness, rows.hubness.astype(np.float32))
        self.last_vector = rows.vector[-1:]

    def save(self, file: Path) -> None:
        import faiss

        file.parent.mkdir(exist_ok=True)
        draft = file.with_suffix(".draft.npz")
        np.savez(draft, **vars(self) | {"codes": faiss.serialize_index(self.codes)})
        draft.replace(file)

    def nearest(self, queries: Floats, count: int, allowed: NDArray[np.bool_]) -> tuple[Floats, Ids]:
        """Approximate cosines and row numbers [queries, count]. A row of -1 means that there were no more."""
        import faiss

        bitmap = np.packbits(allowed, bitorder="little")
        selector = None if allowed.all() else faiss.IDSelectorBitmap(bitmap)
        return self.codes.search(queries, min(count, len(self.id)), params=faiss.SearchParameters(sel=selector))


def usable_here() -> bool:
    """On macOS, FAISS and torch each bring an OpenMP runtime, and crash together in one process."""
    return sys.platform != "darwin"


def cache_file(library: Path, encoder: str) -> Path:
    return library / "cache" / f"{encoder}.npz"


def update_cache(library: Path, samples: Samples, encoder: str, *, rebuild: bool = False) -> None:
    """Bring the cache near enough to date. Only for the library's writer."""
    file = cache_file(library, encoder)
    if rebuild:
        for stale in file.parent.glob("*"):
            stale.unlink()
    if not usable_here() or len(ids := samples.ids(encoder)) < FROM_ROWS:
        return
    index = CompressedIndex.load(file, samples)
    if index is None or len(ids) > _RETRAIN_AT_GROWTH * index.trained_at_rows:
        index = CompressedIndex.train(samples.spread(encoder, _TRAINING_ROWS), len(ids))
    elif (ids > index.id[-1]).sum() <= _MOST_LEFT_OUT:
        return
    for rows in samples.pages(encoder, int(index.id.max(initial=0))):
        index.add(rows)
    index.save(file)
