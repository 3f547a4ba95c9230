"""A query's hits by their pictures: ranked, rescored, and sifted by who is in them and how they are shot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from kinodex.models.model import Model
from kinodex.search import rescoring
from kinodex.search.background import background_of
from kinodex.search.camera import Bounds
from kinodex.search.conditions import Conditions
from kinodex.search.confidence import CONFIDENT, LEADERS, Calibration
from kinodex.search.moments import ScoredSpan, holds_any
from kinodex.search.query import Query
from kinodex.search.ranking import rank
from kinodex.search.sieve import Sieve
from kinodex.search.sifting import Sifting, appearing, best_first
from kinodex.store import Store
from kinodex.store.vectors import VectorIndex
from kinodex.store.videos import Scope

_GROWTH = 4
# What is shot as the sentence says gains this much, in standard deviations of chance, among this many of the best.
_PREFERENCE = 0.8
_PREFERRED_AMONG = 30


@dataclass(frozen=True)
class PictureHits:
    store: Store
    index: VectorIndex
    model: Model
    sieve: Sieve
    query: Query
    scope: Scope
    by_video: bool

    def best(self, k: int, *, only_confident: bool) -> tuple[list[ScoredSpan], Calibration | None]:
        """The calibration is that of all footage, however it is shot. With `only_confident`, others may be left out."""
        query = self.query
        conditions = query.required | query.shown
        passes = self._passes(conditions)
        count = LEADERS + query.marks
        if not conditions:
            count = max(count, k, _PREFERRED_AMONG if query.preferred else 0)
        spans = [] if query.lists_all else self._ranked(count, passes)
        calibration = self.calibration(spans)
        if conditions:
            least_score = -math.inf
            if calibration and only_confident:
                least_score = calibration.even_score if calibration.presence >= CONFIDENT else math.inf
            spans = self._sifted(conditions, k, passes, least_score)
        return self._with_preferred(spans), calibration

    def best_of_each(self, passes: list[int], k: int) -> list[ScoredSpan]:
        """One for each video, for those that are found by their names."""
        if self.query.required:
            return replace(self, by_video=True)._sifted(self.query.required, k, passes, -math.inf)
        return rank(self.index, self.store, self.query, self.scope, k, by_video=True, only_passes=passes)

    def calibration(self, spans: Sequence[ScoredSpan]) -> Calibration | None:
        # A hit that was marked right matches itself, which says nothing of how well others can match.
        leaders = [span for span in spans if not holds_any(span, self.query.right, by_video=self.by_video)] or spans
        if not leaders or self.query.lists_all:
            return None
        background = background_of(self.store, self.index, self.model.card)
        return Calibration.of(self.model, background, self.query, leaders[:LEADERS], self.index.size(self.scope))

    def is_wrong(self, span: ScoredSpan) -> bool:
        return holds_any(span, self.query.wrong, by_video=self.by_video)

    def _passes(self, conditions: Conditions) -> list[int] | None:
        videos = self.sieve.videos(conditions)
        if videos is None:
            return None
        return [pass_id for video_id, pass_id in self.index.passes(self.scope).items() if video_id in videos]

    def _ranked(self, k: int, passes: list[int] | None) -> list[ScoredSpan]:
        count = max(k, rescoring.SHORTLIST) if self._is_rescored else k
        spans = rank(self.index, self.store, self.query, self.scope, count, by_video=self.by_video, only_passes=passes)
        return [span for span in self._rescored(spans) if not self.is_wrong(span)]

    @property
    def _is_rescored(self) -> bool:
        query = self.query
        is_plain = query.picture is None and query.steps is None and not query.lists_all
        return bool(self.model.rescorer and query.sentence and is_plain)

    def _rescored(self, spans: list[ScoredSpan]) -> list[ScoredSpan]:
        if not (spans and self._is_rescored):
            return spans
        assert self.model.rescorer and self.query.sentence
        windows = [rescoring.window_of(self.store, span.rows) for span in spans[: rescoring.SHORTLIST]]
        for at, gain in enumerate(rescoring.gains(self.model.rescorer, self.query.sentence, windows).tolist()):
            spans[at] = replace(spans[at], score=spans[at].score + gain, rescored_by=gain)
        return sorted(spans, key=lambda span: -span.score)

    def _sifted(self, conditions: Conditions, k: int, passes: list[int] | None, least_score: float) -> list[ScoredSpan]:
        query = self.query
        if query.steps is None:
            candidates = best_first(self.index, self.store, query, self.scope, passes)
            if query.lists_all and conditions.people:
                allowed = set(passes or ())
                within = {video: own for video, own in self.index.passes(self.scope).items() if own in allowed}
                candidates = appearing(self.store, self.sieve.surest_first(conditions), within)
            sifting = Sifting(self.store, self.sieve, query, conditions, by_video=self.by_video)
            spans = sifting.best(candidates, k, least_score)
            return [span for span in self._rescored(spans) if not self.is_wrong(span)]
        # Steps span several shots, so it is enough that the conditions hold somewhere among them.
        count = k
        while True:
            probable = [span for span in self._ranked(count, passes) if span.score >= least_score]
            kept = list(islice((span for span in probable if self.sieve.parts_of(conditions, span)), k))
            if len(kept) == k or len(probable) < count - query.marks:
                return kept
            count *= _GROWTH

    def _with_preferred(self, spans: list[ScoredSpan]) -> list[ScoredSpan]:
        """Of those that match nearly as well as the best, the ones that are shot as the sentence says go first."""
        if not (self.query.preferred and spans):
            return spans
        gain = _PREFERENCE * self.model.card.chance_spread
        for span in [span for span in spans[:_PREFERRED_AMONG] if span.score >= spans[0].score - gain]:
            parts = self.sieve.parts_of(self.query.preferred, span)
            if parts:
                span.score += gain
            if parts and self.query.steps is None:
                _narrow(span, parts)
        return sorted(spans, key=lambda span: -span.score)


def _narrow(span: ScoredSpan, parts: Sequence[Bounds]) -> None:
    """To the part that is nearest to its best frame."""
    time = span.time_seconds
    span.start_seconds, span.end_seconds = min(parts, key=lambda part: max(part[0] - time, time - part[1]))
    if not span.start_seconds <= time < span.end_seconds:
        span.time_seconds = (span.start_seconds + span.end_seconds) / 2
