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
_TIE = 1e-6
_MOST_WITH_TIES = 8


@dataclass(frozen=True)
class _ScopedRows:
    """What one scope sees of one state of the library."""

    passes: dict[int, int]
    pages: list[SampleRows]
    compressed: CompressedIndex | None
    allowed: list[NDArray[np.bool_]]
    """For each page, and then for the compressed index."""


class VectorIndex:
    def __init__(self, database: Database, encoder: str) -> None:
        self.encoder = encoder
        self._database = database
        self._samples = Samples(database)
        self._cache_file = cache_file(database.folder, encoder)
        self._lock = threading.Lock()
        self._cache_version: int | None = None
        self._compressed: CompressedIndex | None = None
        self._pages: list[SampleRows] = []
        self._views: dict[tuple[int, Scope], _ScopedRows] = {}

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
        allowed = view.allowed
        parts = _parts(view.pages, view.compressed)
        if len(skip_passes):
            allowed = [mask & ~np.isin(part.pass_id, skip_passes) for part, mask in zip(parts, allowed, strict=True)]
        if only_passes is not None:
            allowed = [mask & np.isin(part.pass_id, only_passes) for part, mask in zip(parts, allowed, strict=True)]
        scores = [np.empty((len(queries), 0))]
        ids = [np.empty((len(queries), 0), np.int64)]
        for page, mask in zip(view.pages, allowed, strict=False):
            scores.append(np.where(mask, queries @ page.vector.T - hubness_weight * page.hubness, -np.inf))
            ids.append(np.broadcast_to(page.id, scores[-1].shape))
        found = list(zip(np.hstack(scores), np.hstack(ids), strict=True))
        if view.compressed:
            wanted = _OVERSAMPLING * count
            rough = view.compressed.nearest(queries, wanted * (2 if hubness_weight else 1), allowed[-1], hubness_weight)
            for at, (query, its_scores, its_ids) in enumerate(zip(queries, *rough, strict=True)):
                stored = self._samples.with_ids(_best(its_scores, its_ids, wanted))
                if len(stored):
                    exact = stored.vector @ query - hubness_weight * stored.hubness
                    found[at] = np.append(found[at][0], exact), np.append(found[at][1], stored.id)
        return [_best(*both, count) for both in found]

    def _view(self, scope: Scope) -> _ScopedRows:
        with self._lock:
            self._load_cache()
            revision = self._database.setting("revision")
            if (revision, scope) not in self._views:
                current = [(key, view) for key, view in self._views.items() if key[0] >= revision]
                self._views = dict(current[1 - _KEPT_VIEWS :])
                self._views[revision, scope] = self._new_view(scope)
            return self._views[revision, scope]

    def _load_cache(self) -> None:
        version = _modified(self._cache_file)
        has_stopped = self._compressed is not None and not self._compressed.codes.is_running()
        if version == self._cache_version and not has_stopped:
            return
        # The old one is let go of first, so that the two are never in memory together.
        self._compressed = None
        self._pages = []
        self._views = {}
        if version:
            self._compressed = CompressedIndex.load(self._cache_file, self._samples)
        self._cache_version = version

    def _new_view(self, scope: Scope) -> _ScopedRows:
        self._read_new_rows()
        passes = Videos(self._database).passes_in(scope, self.encoder)
        ids = np.fromiter(passes.values(), np.int64)
        allowed = [np.isin(part.pass_id, ids) for part in _parts(self._pages, self._compressed)]
        return _ScopedRows(passes=passes, pages=self._pages, compressed=self._compressed, allowed=allowed)

    def _read_new_rows(self) -> None:
        """Indexing adds a few rows at a time, which are joined so that the pages stay few."""
        pages = list(self._pages)
        last_id = max((int(part.id[-1]) for part in _parts(pages, self._compressed)), default=0)
        for rows in self._samples.pages(self.encoder, last_id, with_drafts=True):
            if pages and len(pages[-1]) < _SMALL_PAGE:
                pages[-1] = pages[-1] + rows
            else:
                pages.append(rows)
        self._pages = pages


def _parts(pages: list[SampleRows], compressed: CompressedIndex | None) -> list[SampleRows | CompressedIndex]:
    return [*pages, compressed] if compressed else [*pages]


def _modified(file: Path) -> int | None:
    try:
        return file.stat().st_mtime_ns
    except OSError:
        return None


def _best(scores: NDArray[np.floating], ids: Ids, count: int) -> Ids:
    """Whatever ties with the last is kept too, within reason: ids follow the order of indexing, which must not show."""
    least = np.partition(scores, -count)[-count] - _TIE if count < len(scores) else -np.inf
    top = np.flatnonzero(scores > least)
    return ids[top[np.argsort(-scores[top].round(5), kind="stable")[: _MOST_WITH_TIES * count]]]
