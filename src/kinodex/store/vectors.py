"""Nearest samples to a query: compressed for what the cache holds, exact for every row since."""

import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kinodex.media.types import Floats
from kinodex.store.compressed import CompressedIndex, cache_file
from kinodex.store.database import Database
from kinodex.store.samples import Ids, SampleRows, Samples
from kinodex.store.videos import Scope, Videos

# FAISS's cosines are rough and it knows nothing of hubness, so for each it is asked for this many times more.
_OVERSAMPLING = 4
_MOST_PAGES = 64
_TIE, _MOST_WITH_TIES = 1e-6, 8


class VectorIndex:
    def __init__(self, database: Database, encoder: str) -> None:
        self._database, self.encoder = database, encoder
        self._samples = Samples(database)
        self._cache_file = cache_file(database.folder, encoder)
        self._lock = threading.Lock()
        self._cache_version: int | None = None
        self._compressed: CompressedIndex | None = None
        self._pages: list[SampleRows] = []
        self._view: tuple[int, Scope] | None = None
        self._allowed: list[NDArray[np.bool_]] = []
        self._passes: dict[int, int] = {}

    def size(self, scope: Scope) -> int:
        with self._lock:
            self._refresh(scope)
            return sum(int(np.count_nonzero(allowed)) for allowed in self._allowed)

    def passes(self, scope: Scope) -> dict[int, int]:
        """Those that a search within `scope` looks at, by video."""
        with self._lock:
            self._refresh(scope)
            return self._passes

    def nearest(
        self,
        queries: Floats,
        count: int,
        scope: Scope,
        hubness_weight: float = 0.0,
        skip_passes: Sequence[int] = (),
        only_passes: Sequence[int] | None = None,
    ) -> list[Ids]:
        """For each of [queries, width], about `count` sample ids by cosine less weighted hubness, best first."""
        with self._lock:
            self._refresh(scope)
            compressed, pages, allowed = self._compressed, list(self._pages), self._allowed
        parts: list[SampleRows | CompressedIndex] = [*pages, compressed] if compressed else [*pages]
        for passes, invert in ((skip_passes or None, True), (only_passes, False)):
            if passes is not None:
                allowed = [
                    m & np.isin(part.pass_id, passes, invert=invert) for part, m in zip(parts, allowed, strict=True)
                ]
        scores, ids = [np.empty((len(queries), 0))], [np.empty((len(queries), 0), np.int64)]
        for page, mask in zip(pages, allowed, strict=False):
            scores.append(np.where(mask, queries @ page.vector.T - hubness_weight * page.hubness, -np.inf))
            ids.append(np.broadcast_to(page.id, scores[-1].shape))
        found = list(zip(np.hstack(scores), np.hstack(ids), strict=True))
        if compressed:
            wanted = _OVERSAMPLING * count
            cosines, rows = compressed.nearest(queries, wanted * (_OVERSAMPLING if hubness_weight else 1), allowed[-1])
            rough = np.where(rows >= 0, cosines - hubness_weight * compressed.hubness[rows], -np.inf)
            for at, query in enumerate(queries):
                if len(stored := self._samples.with_ids(_best(rough[at], compressed.id[rows[at]], wanted))):
                    exact = stored.vector @ query - hubness_weight * stored.hubness
                    found[at] = np.append(found[at][0], exact), np.append(found[at][1], stored.id)
        return [_best(*both, count) for both in found]

    def _refresh(self, scope: Scope) -> None:
        cache_version = _modified(self._cache_file)
        if cache_version != self._cache_version or len(self._pages) > _MOST_PAGES + self._full_pages():
            self._compressed = CompressedIndex.load(self._cache_file, self._samples) if cache_version else None
            self._cache_version, self._pages, self._view = cache_version, [], None
        view = (self._database.setting("revision"), scope)
        if view == self._view:
            return
        parts: list[SampleRows | CompressedIndex] = [self._compressed] if self._compressed else []
        self._pages += self._samples.pages(self.encoder, max((int(p.id[-1]) for p in parts + self._pages), default=0))
        self._passes = Videos(self._database).passes_in(scope, self.encoder)
        self._allowed = [np.isin(part.pass_id, list(self._passes.values())) for part in self._pages + parts]
        self._view = view

    def _full_pages(self) -> int:
        return sum(len(page) > 1000 for page in self._pages)


def _modified(file: Path) -> int | None:
    return file.stat().st_mtime_ns if file.exists() else None


def _best(scores: NDArray[np.float64], ids: Ids, count: int) -> Ids:
    """Whatever ties with the last is kept too, within reason: ids follow the order of indexing, which must not show."""
    least = np.partition(scores, -count)[-count] - _TIE if count < len(scores) else -np.inf
    top = np.flatnonzero(scores > least)
    return ids[top[np.argsort(-scores[top].round(5), kind="stable")[: _MOST_WITH_TIES * count]]]
