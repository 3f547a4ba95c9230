"""Nearest samples to a query: compressed for what the cache holds, exact for every row since."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.store.compressed import CompressedIndex, cache_file
from kinodex.store.database import Database
from kinodex.store.samples import Ids, SampleRows, Samples
from kinodex.store.videos import Scope, Videos

# FAISS's scores are rough, so this many times more are scored exactly, chosen from twice as many again.
_OVERSAMPLING = 8
_SMALL_PAGE = 1024
_KEPT_VIEWS = 8
_TIE, _MOST_WITH_TIES = 1e-6, 8


@dataclass(frozen=True)
class _View:
    """What one scope sees of one state of the library."""

    passes: dict[int, int]
    pages: list[SampleRows]
    compressed: CompressedIndex | None
    allowed: list[NDArray[np.bool_]]
    """For each page, and then for the compressed index."""


class VectorIndex:
    def __init__(self, database: Database, encoder: str) -> None:
        self._database, self.encoder = database, encoder
        self._samples = Samples(database)
        self._cache_file = cache_file(database.folder, encoder)
        self._lock = threading.Lock()
        self._cache_version: int | None = None
        self._compressed: CompressedIndex | None = None
        self._pages: list[SampleRows] = []
        self._views: dict[tuple[int, Scope], _View] = {}

    def size(self, scope: Scope) -> int:
        return sum(int(np.count_nonzero(allowed)) for allowed in self._view(scope).allowed)

    def passes(self, scope: Scope) -> dict[int, int]:
        """Those that a search within `scope` looks at, by video."""
        return self._view(scope).passes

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
        view = self._view(scope)
        allowed, parts = view.allowed, _parts(view.pages, view.compressed)
        for passes, invert in ((skip_passes or None, True), (only_passes, False)):
            if passes is not None:
                allowed = [m & np.isin(p.pass_id, passes, invert=invert) for p, m in zip(parts, allowed, strict=True)]
        scores, ids = [np.empty((len(queries), 0))], [np.empty((len(queries), 0), np.int64)]
        for page, mask in zip(view.pages, allowed, strict=False):
            scores.append(np.where(mask, queries @ page.vector.T - hubness_weight * page.hubness, -np.inf))
            ids.append(np.broadcast_to(page.id, scores[-1].shape))
        found = list(zip(np.hstack(scores), np.hstack(ids), strict=True))
        if view.compressed:
            wanted = _OVERSAMPLING * count
            rough = view.compressed.nearest(queries, wanted * (2 if hubness_weight else 1), allowed[-1], hubness_weight)
            for at, (query, its_scores, its_ids) in enumerate(zip(queries, *rough, strict=True)):
                if len(stored := self._samples.with_ids(_best(its_scores, its_ids, wanted))):
                    exact = stored.vector @ query - hubness_weight * stored.hubness
                    found[at] = np.append(found[at][0], exact), np.append(found[at][1], stored.id)
        return [_best(*both, count) for both in found]

    def _view(self, scope: Scope) -> _View:
        with self._lock:
            if (version := _modified(self._cache_file)) != self._cache_version:
                # The old one is let go of first, so that the two are never in memory together.
                self._compressed, self._pages, self._views = None, [], {}
                self._compressed = CompressedIndex.load(self._cache_file, self._samples) if version else None
                self._cache_version = version
            if (key := (self._database.setting("revision"), scope)) not in self._views:
                self._read_new_rows()
                passes = Videos(self._database).passes_in(scope, self.encoder)
                ids = np.fromiter(passes.values(), np.int64)
                allowed = [np.isin(part.pass_id, ids) for part in _parts(self._pages, self._compressed)]
                current = [(old, view) for old, view in self._views.items() if old[0] >= key[0]]
                self._views = dict(
                    [*current[1 - _KEPT_VIEWS :], (key, _View(passes, self._pages, self._compressed, allowed))]
                )
            return self._views[key]

    def _read_new_rows(self) -> None:
        """Indexing adds a few rows at a time, which are joined so that the pages stay few."""
        pages = list(self._pages)
        last_id = max((int(part.id[-1]) for part in _parts(pages, self._compressed)), default=0)
        for rows in self._samples.pages(self.encoder, last_id):
            pages.append(pages.pop() + rows if pages and len(pages[-1]) < _SMALL_PAGE else rows)
        self._pages = pages


def _parts(pages: list[SampleRows], compressed: CompressedIndex | None) -> list[SampleRows | CompressedIndex]:
    return [*pages, compressed] if compressed else [*pages]


def _modified(file: Path) -> int | None:
    return file.stat().st_mtime_ns if file.exists() else None


def _best(scores: NDArray[np.floating], ids: Ids, count: int) -> Ids:
    """Whatever ties with the last is kept too, within reason: ids follow the order of indexing, which must not show."""
    least = np.partition(scores, -count)[-count] - _TIE if count < len(scores) else -np.inf
    top = np.flatnonzero(scores > least)
    return ids[top[np.argsort(-scores[top].round(5), kind="stable")[: _MOST_WITH_TIES * count]]]
