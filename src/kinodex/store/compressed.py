"""A FAISS index over a large library's vectors. It is a cache: if it is missing, stale or damaged, it is not used."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
import xxhash
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.isolation import IsolationError
from kinodex.store.database import PRIVATE_FOLDER
from kinodex.store.index_process import IndexProcess
from kinodex.store.samples import Ids, SampleRows, Samples

# Below this many vectors exact search is as quick, even counting the time to read them.
FROM_ROWS = 16_000
_MOST_LEFT_OUT = 4_000
_TRAINING_ROWS = 4_096
_RETRAIN_AT_GROWTH = 4
_RIDGE = 0.1
_DIGEST_BYTES = 8
_READ_BYTES = 2**20
_ROUNDING = 1e-6
_log = logging.getLogger(__name__)


@dataclass
class CompressedIndex:
    """Product quantisation at two bits a dimension, which keeps text queries' neighbours where RaBitQ loses them."""

    trained_at_rows: NDArray[np.int64]
    hub_direction: Floats
    """Most of a vector's hubness is its product with this, so that part can be put into the query."""
    last_vector: Floats
    id: Ids
    pass_id: Ids
    hub_remainder: Floats
    codes: IndexProcess

    @classmethod
    def load(cls, file: Path, samples: Samples) -> Self | None:
        try:
            with file.open("rb") as stored:
                codes = IndexProcess()
                digest = stored.read(_DIGEST_BYTES)
                if digest != _digest_of_rest(stored):
                    return None
                stored.seek(_DIGEST_BYTES)
                index = cls(**{name: np.load(stored) for name in _ARRAYS}, codes=codes)
                if not index._is_of(samples, encoder=file.stem):
                    return None
                codes.read(file, digest, stored.tell())
        except OSError:
            return None
        except IsolationError as error:
            _log.warning("%s", error)
            return None
        return index

    def _is_of(self, samples: Samples, encoder: str) -> bool:
        """A library that was put back from a backup gives old ids to new samples, and the newest would show it."""
        last_id = int(self.id[-1])
        newest = samples.newest_up_to(encoder, last_id)
        if not len(newest) or samples.last_id_given() < last_id:
            return False
        if newest.id[0] == last_id:
            return np.array_equal(newest.vector, self.last_vector)
        # The very last has been deleted. Of the others no vector is kept, but a number that follows from it is.
        at = np.searchsorted(self.id, newest.id[0])
        same_place = (self.id[at], self.pass_id[at]) == (newest.id[0], newest.pass_id[0])
        return bool(same_place and abs(self.hub_remainder[at] - self._remainder(newest)[0]) < _ROUNDING)

    def _remainder(self, rows: SampleRows) -> Floats:
        return (rows.hubness - rows.vector @ self.hub_direction).astype(np.float32)

    @classmethod
    def train(cls, some: SampleRows, rows: int) -> Self:
        width = some.vector.shape[1]
        codes = IndexProcess()
        # Every vector is scanned, since a sentence lies far from all clusters of pictures. It is an inverted file all
        # the same, because that is the only kind that the FAISS of macOS 14 can filter.
        codes.train(some.vector, lists=1)
        centred = some.vector - some.vector.mean(axis=0)
        direction = np.linalg.solve(centred.T @ centred + _RIDGE * np.eye(width), centred.T @ some.hubness)
        return cls(
            trained_at_rows=np.array(rows),
            hub_direction=direction.astype(np.float32),
            last_vector=centred[:0],
            id=some.id[:0],
            pass_id=some.id[:0],
            hub_remainder=centred[:0, 0],
            codes=codes,
        )

    def add(self, rows: SampleRows) -> None:
        self.codes.add(rows.vector)
        self.id = np.append(self.id, rows.id)
        self.pass_id = np.append(self.pass_id, rows.pass_id)
        self.hub_remainder = np.append(self.hub_remainder, self._remainder(rows))
        self.last_vector = rows.vector[-1:]

    def save(self, file: Path) -> None:
        file.parent.mkdir(PRIVATE_FOLDER, exist_ok=True)
        draft = file.with_suffix(".draft")
        with draft.open("wb") as stored:
            stored.seek(_DIGEST_BYTES)
            for name in _ARRAYS:
                np.save(stored, getattr(self, name))
        self.codes.append_to(draft)
        with draft.open("r+b") as stored:
            stored.seek(_DIGEST_BYTES)
            digest = _digest_of_rest(stored)
            stored.seek(0)
            stored.write(digest)
        # Windows refuses while a search is reading the old one, which then serves until the next update.
        with suppress(PermissionError):
            draft.replace(file)

    def nearest(
        self, queries: Floats, count: int, allowed: NDArray[np.bool_], hubness_weight: float
    ) -> tuple[Floats, Ids]:
        """Rough scores and sample ids [queries, count]. Where there were no more, the score is minus infinity."""
        leaning = queries - hubness_weight * self.hub_direction
        scores, rows = self.codes.search(leaning, min(count, len(self.id)), allowed=allowed)
        return np.where(rows >= 0, scores - hubness_weight * self.hub_remainder[rows], -np.inf), self.id[rows]


_ARRAYS = [name for name in CompressedIndex.__annotations__ if name != "codes"]


def cache_file(library: Path, encoder: str) -> Path:
    return library / "cache" / f"{encoder}.index"


def update_cache(library: Path, samples: Samples, encoder: str, *, rebuild: bool = False) -> None:
    """Bring the cache near enough to date. Only for the library's writer."""
    file = cache_file(library, encoder)
    if rebuild:
        for stale in [*file.parent.glob("*.index"), *file.parent.glob("*.draft")]:
            stale.unlink()
    if samples.count_after(encoder, 0, FROM_ROWS) < FROM_ROWS:
        return
    index = CompressedIndex.load(file, samples)
    if index and samples.count_after(encoder, int(index.id[-1]), _MOST_LEFT_OUT) < _MOST_LEFT_OUT:
        return
    ids = samples.ids(encoder)
    if index is None or len(ids) > _RETRAIN_AT_GROWTH * index.trained_at_rows:
        index = CompressedIndex.train(samples.with_ids(ids[:: max(len(ids) // _TRAINING_ROWS, 1)]), len(ids))
    for rows in samples.pages(encoder, int(index.id.max(initial=0)), with_drafts=True):
        index.add(rows)
    index.save(file)


def _digest_of_rest(file: BinaryIO) -> bytes:
    digest = xxhash.xxh3_64()
    while chunk := file.read(_READ_BYTES):
        digest.update(chunk)
    return digest.digest()
