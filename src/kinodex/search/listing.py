"""From overlapping candidates, best first, to distinct moments. Only the same footage is folded."""

from collections import defaultdict
from copy import copy
from dataclasses import replace
from itertools import islice

import numpy as np

from kinodex.search import takes
from kinodex.search.moments import ScoredSpan, span_of
from kinodex.search.query import Query
from kinodex.search.same_footage import LEAST_LIKENESS, SameFootage
from kinodex.search.windows import REACH
from kinodex.store import Store

# A neighbour as alike as this, and as good a match, carries a moment on.
_SAME_SCENE = 0.85
_SAME_SCORE = 0.01
# A candidate is compared with the hits that are most like it, so that time grows only with the number of hits.
_MOST_COMPARED = 24


class Listing:
    def __init__(self, store: Store, query: Query, k: int, *, by_video: bool) -> None:
        self._samples = store.samples
        self._query = query
        self._k = k
        self._by_video = by_video
        self._same_footage = SameFootage(store)
        self._spans: list[ScoredSpan] = []
        self._by_pass: dict[int, list[ScoredSpan]] = defaultdict(list)
        # The first span that came of each accepted candidate, and its vector.
        self._leads: list[ScoredSpan] = []
        self._lead_vectors = np.empty((k, len(query.direction)), np.float32)
        self._twins: dict[int, set[int]] = defaultdict(set)

    @property
    def is_full(self) -> bool:
        return len(self._leads) >= self._k

    def best(self) -> list[ScoredSpan]:
        return sorted(self._spans, key=lambda span: -span.score)[: self._k]

    def offer(self, candidate: ScoredSpan) -> None:
        """Once the list is full, candidates still lengthen its spans and show where else they are."""
        # A further round lists the same candidates afresh, so they are left as they are.
        candidate = copy(candidate)
        candidate.same_in = set()
        siblings = self._by_pass[candidate.pass_id] + self._in_twins(candidate)
        if self._by_video and siblings:
            return
        if any(span.shot and span.shot[0] <= candidate.time_seconds < span.shot[1] for span in siblings):
            return
        if _absorbed(candidate, siblings) or self.is_full:
            return
        narrowed = [span for span in self._narrowed(candidate) if not _absorbed(span, siblings)]
        spans = narrowed or [candidate]
        self._lead_vectors[len(self._leads)] = candidate.vector
        self._leads.append(spans[0])
        self._spans += spans
        self._by_pass[candidate.pass_id] += spans

    def _in_twins(self, candidate: ScoredSpan) -> list[ScoredSpan]:
        """The spans of other videos that hold the candidate's footage at its place. They take note of its video."""
        likeness = self._lead_vectors[: len(self._leads)] @ candidate.vector
        (alike,) = (likeness > LEAST_LIKENESS).nonzero()
        if len(alike) > _MOST_COMPARED:
            alike = alike[np.argsort(-likeness[alike], kind="stable")[:_MOST_COMPARED]]
        passes = {self._leads[at].pass_id for at in alike} | self._twins[candidate.pass_id]
        found = []
        for pass_id in sorted(passes - {candidate.pass_id}):
            here = [span for span in self._by_pass[pass_id] if self._by_video or _meets(span, candidate)]
            if here and self._same_footage(here[0], candidate):
                self._twins[candidate.pass_id].add(pass_id)
                found += here
        for span in found:
            if candidate.pass_id not in span.same_in and self._same_footage(candidate, span):
                span.same_in.add(candidate.pass_id)
        return found

    def _narrowed(self, candidate: ScoredSpan) -> list[ScoredSpan]:
        """The moments of the long shot that the candidate lies in. The first has its score."""
        shot = None if self._query.steps else takes.long_shot_of(self._samples, candidate)
        if shot is None:
            return []
        scores = self._query.scores(shot)
        parts = list(islice(takes.standing_out(shot, scores), 1 if self._by_video else self._k))
        spans = []
        for part in parts:
            best = part.start + int(scores[part].round(5).argmax())
            shortfall = max(float(scores[parts[0]].mean() - scores[part].mean()), 0.0)
            span = span_of(shot, part, best=best, score=candidate.score - shortfall)
            span.shot = float(shot.start_seconds[0]), float(shot.end_seconds[-1])
            span.pooled = slice(max(part.start, best - REACH), min(part.stop, best + REACH + 1))
            if self._by_video:
                span = replace(span, neighbours=candidate.neighbours, pooled=candidate.pooled)
            spans.append(span)
        return spans


def _meets(span: ScoredSpan, candidate: ScoredSpan) -> bool:
    start, end = span.shot or (span.start_seconds, span.end_seconds)
    return start < candidate.end_seconds and candidate.start_seconds < end


def _absorbed(span: ScoredSpan, siblings: list[ScoredSpan]) -> bool:
    """Whether it overlaps a better span or carries one on. If it carries one on, that one grows."""
    touching = [s for s in siblings if s.start_seconds <= span.end_seconds and span.start_seconds <= s.end_seconds]
    if len(touching) == 1 and not (touching[0].shot or span.shot):
        better = touching[0]
        if better.vector @ span.vector > _SAME_SCENE and better.score - span.score < _SAME_SCORE:
            better.start_seconds = min(better.start_seconds, span.start_seconds)
            better.end_seconds = max(better.end_seconds, span.end_seconds)
            return True
    if any(better.start_seconds <= span.time_seconds < better.end_seconds for better in touching):
        return True
    # Its best frame is its own, so it keeps the part around that.
    for better in touching:
        if better.end_seconds <= span.time_seconds:
            span.start_seconds = max(span.start_seconds, better.end_seconds)
        else:
            span.end_seconds = min(span.end_seconds, better.start_seconds)
    return False
