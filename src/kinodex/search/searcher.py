"""A whole search, from an encoded query to its hits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from kinodex.files.volumes import Volumes
from kinodex.models.model import Model
from kinodex.search import rescoring
from kinodex.search.background import Background, background_of
from kinodex.search.blending import Found, blend
from kinodex.search.confidence import LEADERS, Calibration
from kinodex.search.explain import Explainer
from kinodex.search.hits import Hit, best_file
from kinodex.search.moments import ScoredSpan, span_of
from kinodex.search.order import with_weights
from kinodex.search.query import PICTURE_SCALE, Query
from kinodex.search.ranking import rank
from kinodex.search.same_footage import SameFootage
from kinodex.search.shots import certain_part
from kinodex.search.words import Said, Words, quoted_in
from kinodex.store import Store
from kinodex.store.samples import SampleRows
from kinodex.store.vectors import VectorIndex
from kinodex.store.videos import Scope

_LEAST_SECONDS = 1.0
_FIRST_TRY = 32
_GROWTH = 4


@dataclass(frozen=True)
class Searcher:
    store: Store
    index: VectorIndex
    model: Model

    @property
    def background(self) -> Background:
        return background_of(self.store, self.index, self.model.card)

    def hits(self, query: Query, scope: Scope, k: int | None, *, by_video: bool, explain: bool = False) -> list[Hit]:
        """The best `k`, or with None all that are confident."""
        if query.steps and not query.steps.is_explicit:
            query = self._weighted(query, scope)
        if k is None:
            ranked = self._find_all(query, scope, by_video=by_video)
        else:
            ranked = self._find(query, scope, k, by_video=by_video)[:k]
        volumes = Volumes()
        explainer = Explainer(self.store, self.model, query) if explain else None
        return [self._hit(query, place, found, scope, volumes, explainer) for place, found in enumerate(ranked, 1)]

    def _hit(
        self, query: Query, place: int, found: Found, scope: Scope, volumes: Volumes, explainer: Explainer | None
    ) -> Hit:
        span = found.span
        passes = {self.store.videos.video_of(pass_id): pass_id for pass_id in (span.pass_id, *span.same_in)}
        worded = {video_id for video_id, pass_id in passes.items() if pass_id in found.worded_in}
        file = best_file(self.store, volumes, passes, scope.folders, among=worded)
        thumbnail_id = span.sample_id
        if passes[file.video_id] != span.pass_id:
            thumbnail_id = int(self.store.samples.at(passes[file.video_id], span.time_seconds).id[0])
        start, end = self._bounds(query, span)
        scale = PICTURE_SCALE if query.words is None else 1.0
        return Hit(
            query=query.label,
            rank=place,
            path=file.path,
            start=round(start, 3),
            end=round(end, 3),
            time=round(span.time_seconds, 3),
            score=round(span.score / scale, 5),
            confident=found.confident,
            online=file.online,
            video_id=file.video_id,
            thumbnail_id=thumbnail_id,
            matched=found.matched,
            words=found.words,
            explanation=explainer(span) if explainer else None,
            probability=found.probability,
            also_in=file.others,
        )

    def _bounds(self, query: Query, span: ScoredSpan) -> tuple[float, float]:
        """A picture asks for one shot, so its hit leaves out whatever may belong to the next."""
        bounds = span.start_seconds, span.end_seconds
        if query.words is not None:
            return bounds
        start, end = certain_part(self.store.samples, span.pass_id, *(span.shot or bounds))
        return min(max(start, bounds[0]), span.time_seconds), max(min(end, bounds[1]), span.time_seconds)

    def _weighted(self, query: Query, scope: Scope) -> Query:
        assert query.steps
        directions = query.steps.directions
        nearest = self.index.nearest(directions, 1, scope, query.hubness_weight)
        rows = self.store.samples.with_ids(np.concatenate(nearest))
        if not len(rows):
            return query
        scores = directions @ rows.vector.T - query.hubness_weight * rows.hubness
        return with_weights(query, scores.max(axis=1), self.background)

    def _find_all(self, query: Query, scope: Scope, *, by_video: bool) -> list[Found]:
        k = _FIRST_TRY
        while True:
            confident = [found for found in self._find(query, scope, k, by_video=by_video) if found.confident]
            if len(confident) < k:
                return confident
            k *= _GROWTH

    def _find(self, query: Query, scope: Scope, k: int, *, by_video: bool) -> list[Found]:
        quoted = quoted_in(query.text or "")
        marks = len(query.right or ()) + len(query.wrong or ())
        spans = [] if quoted else self._pictures(query, scope, max(k, LEADERS) + marks, by_video=by_video)
        # Beside a picture or clip, words only describe it, unless they are quoted.
        read = list(self._words(query, scope, k + marks)) if quoted or (query.text and query.picture is None) else []
        spans = [span for span in spans if not _holds(span, query.wrong, by_video=by_video)]
        read = [found for found in read if not _holds(found.span, query.wrong, by_video=by_video)]
        everything = spans or sorted((found.span for found in read), key=lambda span: -span.score)
        if not everything:
            return []
        # A hit that was marked right matches itself, which says nothing of how well others can match.
        leaders = [span for span in everything if not _holds(span, query.right, by_video=by_video)] or everything
        calibration = Calibration.of(self.model, self.background, query, leaders[:LEADERS], self.index.size(scope))
        seen = [Found(span=span, probability=0.0, matched=["picture"]) for span in spans]
        for found in [*seen, *read]:
            found.probability = round(calibration.probability(found.span.score), 3)
        return blend(seen, read, SameFootage(self.store), by_video=by_video)

    def _words(self, query: Query, scope: Scope, k: int) -> Iterator[Found]:
        passes = self.index.passes(scope)
        videos = None if scope == Scope() else list(passes)
        said, named = Words(self.store.text_tracks, query.text or "", videos, k).find()
        for place in said:
            span = self._span_at(query, passes[place.video_id], place) if place.video_id in passes else None
            if span:
                yield Found(
                    span=span,
                    probability=0.0,
                    matched=[place.kind],
                    words=place.text,
                    share=place.share,
                    is_phrase=place.is_phrase,
                )
        names = {passes[video_id]: name for video_id, name in named.items() if video_id in passes}
        if names:
            for span in rank(self.index, self.store, query, scope, k, by_video=True, only_passes=list(names)):
                yield Found(span=span, probability=0.0, matched=["name"], words=names[span.pass_id], share=1.0)

    def _pictures(self, query: Query, scope: Scope, k: int, *, by_video: bool) -> list[ScoredSpan]:
        rescorer = self.model.rescorer
        if not (rescorer and query.sentence and query.picture is None and query.steps is None):
            return rank(self.index, self.store, query, scope, k, by_video=by_video)
        spans = rank(self.index, self.store, query, scope, max(k, rescoring.SHORTLIST), by_video=by_video)
        windows = [rescoring.window_of(self.store, span.rows) for span in spans[: rescoring.SHORTLIST]]
        for at, gain in enumerate(rescoring.gains(rescorer, query.sentence, windows).tolist()):
            spans[at] = replace(spans[at], score=spans[at].score + gain, rescored_by=gain)
        return sorted(spans, key=lambda span: -span.score)

    def _span_at(self, query: Query, pass_id: int, said: Said) -> ScoredSpan | None:
        """The span of the words, scored by the picture there. None if they come after the video's end."""
        rows = self.store.samples.at(pass_id, said.start_seconds)
        duration = self.store.videos.get(said.video_id).duration
        if not len(rows) or said.start_seconds >= duration:
            return None
        # A whole phrase may hold "without" as a word like any other.
        if query.unwanted and query.unwanted.shown_in(rows)[0] and not (said.is_phrase and query.unwanted.is_implied):
            return None
        return replace(
            span_of(rows, slice(0, 1), best=0, score=float(query.scores(rows)[0])),
            start_seconds=said.start_seconds,
            end_seconds=min(max(said.end_seconds, said.start_seconds + _LEAST_SECONDS), duration),
            time_seconds=said.start_seconds,
        )


def _holds(span: ScoredSpan, marked: SampleRows | None, *, by_video: bool) -> bool:
    if not marked:
        return False
    inside = (span.start_seconds <= marked.time_seconds) & (marked.time_seconds <= span.end_seconds)
    is_there = inside | (marked.id == span.sample_id) | by_video
    return bool((is_there & np.isin(marked.pass_id, [span.pass_id, *span.same_in])).any())
