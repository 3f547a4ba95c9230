"""The best moments that meet some conditions. Samples are tried best first, so that few need a closer look."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from kinodex.media.types import LONG_SHOT_SECONDS
from kinodex.search import takes
from kinodex.search.camera import Bounds
from kinodex.search.conditions import Conditions
from kinodex.search.moments import ScoredSpan, span_of
from kinodex.search.query import Query
from kinodex.search.same_footage import LEAST_LIKENESS, SameFootage
from kinodex.search.sieve import Sieve
from kinodex.search.windows import REACH
from kinodex.store import Store
from kinodex.store.people import Appearance
from kinodex.store.samples import SampleRows
from kinodex.store.vectors import VectorIndex
from kinodex.store.videos import Scope

_PAGE = 256
_GROWTH = 4
# A copy scores within this of its original. Once the list is full, such samples are still tried as copies.
_COPY_MARGIN = 0.015
_MOST_COMPARED = 24


class Candidate(NamedTuple):
    row: SampleRows
    score: float
    rough_score: float
    """What they are in order of. It lacks the penalty for what is unwanted."""


def appearing(store: Store, appearances: Iterable[Appearance], passes: Mapping[int, int]) -> Iterator[Candidate]:
    """The samples of each appearance, scored by how surely it is of that person. `passes` are by video."""
    for each in appearances:
        if each.video_id in passes:
            rows = store.samples.during(passes[each.video_id], each.start_seconds, each.end_seconds)
            for at in range(len(rows)):
                yield Candidate(rows[at : at + 1], score=each.likeness, rough_score=each.likeness)


def best_first(
    index: VectorIndex, store: Store, query: Query, scope: Scope, only_passes: list[int] | None
) -> Iterator[Candidate]:
    """Each sample within the scope."""
    count = _PAGE
    seen = np.zeros(0, np.int64)
    while True:
        (ids,) = index.nearest(query.direction[None], count, scope, query.hubness_weight, only_passes=only_passes)
        fresh = ids[~np.isin(ids, seen)]
        for first in range(0, len(fresh), _PAGE):
            rows = store.samples.with_ids(fresh[first : first + _PAGE])
            rough_scores = rows.vector @ query.direction - query.hubness_weight * rows.hubness
            for at, rough_score in enumerate(rough_scores.tolist()):
                row = rows[at : at + 1]
                yield Candidate(row, score=float(query.scores(row)[0]), rough_score=rough_score)
        if len(ids) < count:
            return
        seen = np.union1d(seen, ids)
        count *= _GROWTH


class Sifting:
    def __init__(self, store: Store, sieve: Sieve, query: Query, conditions: Conditions, *, by_video: bool) -> None:
        self._samples = store.samples
        self._sieve = sieve
        self._query = query
        self._conditions = conditions
        self._by_video = by_video
        self._same_footage = SameFootage(store)
        self._spans: list[ScoredSpan] = []
        self._vectors = np.empty((_PAGE, len(query.direction)), np.float32)
        self._taken: dict[int, list[Bounds]] = defaultdict(list)

    def best(self, candidates: Iterator[Candidate], k: int, least_score: float) -> list[ScoredSpan]:
        unwanted = self._query.unwanted
        for row, score, rough_score in candidates:
            is_full = len(self._spans) >= k
            if rough_score < (self._spans[k - 1].score - _COPY_MARGIN if is_full else least_score):
                break
            if not (unwanted and unwanted.shown_in(row)[0]):
                self._offer(row, score, only_as_copy=is_full)
        return sorted(self._spans, key=lambda span: -span.score)[:k]

    def _offer(self, row: SampleRows, score: float, *, only_as_copy: bool) -> None:
        sample = span_of(row, slice(0, 1), best=0, score=score)
        bounds = sample.start_seconds, sample.end_seconds
        if self._is_taken(sample.pass_id, bounds) or (only_as_copy and not self._original_of(sample)):
            return
        for part in self._sieve.parts(self._conditions, row, bounds):
            if self._is_taken(sample.pass_id, part):
                continue
            whole = self._untaken(sample.pass_id, self._sieve.whole_part(self._conditions, row, part), part)
            for span in self._moments(sample, whole):
                self._add(span, only_as_copy=only_as_copy)

    def _add(self, span: ScoredSpan, *, only_as_copy: bool) -> None:
        if self._by_video and self._taken[span.pass_id]:
            return
        self._taken[span.pass_id].append(span.shot or (span.start_seconds, span.end_seconds))
        if original := self._original_of(span):
            original.same_in.add(span.pass_id)
        elif not only_as_copy:
            if len(self._spans) == len(self._vectors):
                self._vectors = np.concatenate([self._vectors, self._vectors])
            self._vectors[len(self._spans)] = span.vector
            self._spans.append(span)

    def _is_taken(self, pass_id: int, bounds: Bounds) -> bool:
        return any(self._by_video or start <= bounds[0] <= bounds[1] <= end for start, end in self._taken[pass_id])

    def _untaken(self, pass_id: int, whole: Bounds, part: Bounds) -> Bounds:
        """What better moments leave of it, around the end of `part` that is free."""
        start, end = whole
        for taken_start, taken_end in self._taken[pass_id]:
            if taken_start <= part[0]:
                start = max(start, taken_end)
            else:
                end = min(end, taken_start)
        return start, end

    def _original_of(self, span: ScoredSpan) -> ScoredSpan | None:
        likeness = self._vectors[: len(self._spans)] @ span.vector
        (alike,) = (likeness > LEAST_LIKENESS).nonzero()
        for at in alike[np.argsort(-likeness[alike], kind="stable")[:_MOST_COMPARED]]:
            other = self._spans[at]
            overlaps = other.start_seconds < span.end_seconds and span.start_seconds < other.end_seconds
            if other.pass_id != span.pass_id and (overlaps or self._by_video) and self._same_footage(other, span):
                return other
        return None

    def _moments(self, sample: ScoredSpan, whole: Bounds) -> list[ScoredSpan]:
        """None if another sample stands for this part better. A long one is narrowed to where the query stands out."""
        position = int(sample.neighbours.position[0])
        near = self._samples.between([(sample.pass_id, position - takes.CONTEXT, position + takes.CONTEXT)])
        covered = np.minimum(near.end_seconds, whole[1]) - np.maximum(near.start_seconds, whole[0])
        is_inside = (whole[0] <= near.time_seconds) & (near.time_seconds < whole[1])
        is_own = is_inside if is_inside.any() else (covered == covered.max()) & (covered > 0)
        if not is_own[position - near.position[0]]:
            return []
        rows = near[is_own]
        rows.start_seconds[0] = max(rows.start_seconds[0], whole[0])
        rows.end_seconds[-1] = min(rows.end_seconds[-1], whole[1])
        if not self._query.lists_all and whole[1] - whole[0] >= LONG_SHOT_SECONDS:
            narrowed = self._narrowed(rows, sample.score)
            if narrowed:
                return narrowed
        best = position - int(rows.position[0])
        span = _span_about(rows, slice(0, len(rows)), min(best, len(rows) - 1), sample.score)
        time = span.time_seconds if is_inside.any() else sum(whole) / 2
        return [replace(span, start_seconds=whole[0], end_seconds=whole[1], time_seconds=time)]

    def _narrowed(self, rows: SampleRows, score: float) -> list[ScoredSpan]:
        scores = self._query.scores(rows)
        spans: list[ScoredSpan] = []
        for part in islice(takes.standing_out(rows, scores), 1 if self._by_video else None):
            best = part.start + int(scores[part].argmax())
            span = _span_about(rows, part, best, min(score, float(scores[best])) if spans else score)
            span.shot = float(rows.start_seconds[0]), float(rows.end_seconds[-1])
            spans.append(span)
        return spans


def _span_about(rows: SampleRows, part: slice, best: int, score: float) -> ScoredSpan:
    span = span_of(rows, part, best=best, score=score)
    span.pooled = slice(max(part.start, best - REACH), min(part.stop, best + REACH + 1))
    return span
