"""A whole search, from an encoded query to its hits."""

from dataclasses import dataclass, replace

import numpy as np

from kinodex.files.volumes import Volumes
from kinodex.models.model import Model
from kinodex.search.background import Background, background_of
from kinodex.search.blending import STEP, Found, blend
from kinodex.search.conditions import Conditions
from kinodex.search.explain import Explainer
from kinodex.search.hits import Hit, best_file
from kinodex.search.meaning import Meanings, asks_for_speech, sounds_retold
from kinodex.search.meant_lines import with_meant
from kinodex.search.moments import ScoredSpan
from kinodex.search.order import with_weights
from kinodex.search.picture_hits import PictureHits
from kinodex.search.query import PICTURE_SCALE, Query
from kinodex.search.same_footage import SameFootage
from kinodex.search.shot_sizes import shot_sizes_of
from kinodex.search.shots import certain_part
from kinodex.search.sieve import Sieve
from kinodex.search.word_hits import WordHits
from kinodex.search.words import quoted_in
from kinodex.store import Store
from kinodex.store.vectors import VectorIndex
from kinodex.store.videos import Scope

_FIRST_TRY = 32
_GROWTH = 4
# Of a hit that only had to meet some conditions: about as often as they are judged rightly.
_LISTED_PROBABILITY = 0.9


@dataclass(frozen=True)
class Searcher:
    """For one search."""

    store: Store
    index: VectorIndex
    model: Model
    meanings: Meanings
    sieve: Sieve

    @property
    def background(self) -> Background:
        return background_of(self.store, self.index, self.model.card)

    def hits(
        self, query: Query, scope: Scope, k: int | None, *, by_video: bool, explain: bool = False, offset: int = 0
    ) -> list[Hit]:
        """After the first `offset`, the best `k`, or with None all that are confident."""
        if query.steps and not query.steps.is_explicit:
            query = self._weighted(query, scope)
        if k is None:
            ranked = self._find_all(query, scope, by_video=by_video)
        else:
            ranked = self._find(query, scope, offset + k, by_video=by_video)[: offset + k]
        self.sieve.camera.warn_of_guesses()
        volumes = Volumes()
        explainer = Explainer(self.store, self.model, query) if explain else None
        has_people = bool(self.store.people.names())
        return [
            self._hit(query, place, found, scope, volumes, explainer, has_people=has_people)
            for place, found in enumerate(ranked[offset:], offset + 1)
        ]

    def _hit(
        self,
        query: Query,
        place: int,
        found: Found,
        scope: Scope,
        volumes: Volumes,
        explainer: Explainer | None,
        *,
        has_people: bool,
    ) -> Hit:
        span = found.span
        passes = {self.store.videos.video_of(pass_id): pass_id for pass_id in (span.pass_id, *span.same_in)}
        worded = {video_id for video_id, pass_id in passes.items() if pass_id in found.worded_in}
        # A copy may have other sound, but a telling name is no reason to prefer it to its master.
        is_named_only = set(found.matched) <= {"picture", "name"}
        file = best_file(self.store, volumes, passes, scope.folders, among=() if is_named_only else worded)
        met = query.required if found.words else query.required | query.shown
        time = span.time_seconds
        if met.people and not found.words:
            time = self.sieve.time_seen(met, span, keeps_time=not query.lists_all)
        thumbnail_id = span.sample_id
        if passes[file.video_id] != span.pass_id or time != span.time_seconds:
            thumbnail_id = int(self.store.samples.at(passes[file.video_id], time).id[0])
        start, end = self._bounds(query, replace(span, time_seconds=time))
        scale = PICTURE_SCALE if query.words is None else 1.0
        return Hit(
            query=query.label,
            rank=place,
            path=file.path,
            start=round(start, 3),
            end=round(end, 3),
            time=round(time, 3),
            score=round(span.score / scale, 5),
            confident=found.confident,
            online=file.online,
            video_id=file.video_id,
            thumbnail_id=thumbnail_id,
            matched=_matched(query, found, met),
            words=found.words,
            explanation=explainer(span) if explainer else None,
            probability=found.probability,
            also_in=file.others,
            camera=met.camera or self.sieve.camera.known_move(span.pass_id, time),
            shot=met.shot or shot_sizes_of(self.model)(span.vector[None])[0],
            people=self.store.people.named_in(next(iter(passes)), start, end) if has_people else [],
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
        query = replace(query, shown=query.shown | query.preferred, preferred=Conditions())
        k = _FIRST_TRY
        while True:
            ranked = self._find(query, scope, k, by_video=by_video, only_confident=True)
            confident = [found for found in ranked if found.confident]
            if len(confident) < k:
                return confident
            k *= _GROWTH

    def _find(self, query: Query, scope: Scope, k: int, *, by_video: bool, only_confident: bool = False) -> list[Found]:
        pictures = PictureHits(
            store=self.store,
            index=self.index,
            model=self.model,
            sieve=self.sieve,
            query=query,
            scope=scope,
            by_video=by_video,
        )
        words = WordHits(pictures, k + query.marks)
        quoted = quoted_in(query.text or "")
        spans, calibration = ([], None) if quoted else pictures.best(k + query.marks, only_confident=only_confident)
        # Beside a picture or clip, words only describe it, unless they are quoted.
        has_words = bool(quoted or (query.text and query.picture is None))
        read = words.by_words() if has_words else []
        if calibration is None:
            calibration = pictures.calibration(sorted((found.span for found in read), key=lambda span: -span.score))
        seen = [Found(span=span, probability=_LISTED_PROBABILITY, matched=["picture"]) for span in spans]
        if calibration:
            for found in [*seen, *read]:
                found.probability = round(calibration.probability(found.span.score), 3)
        elif spans:
            # In a listing, a mention's picture means nothing, and must not lift it above what is listed.
            for found in read:
                found.span.score = min(found.span.score, spans[-1].score - 2 * STEP)
        same_footage = SameFootage(self.store)
        ranked = blend(seen, read, same_footage, by_video=by_video)
        if quoted or query.lists_all or not has_words:
            return ranked
        return with_meant(
            ranked,
            words.by_meaning(self.meanings),
            same_footage,
            by_video=by_video,
            asks_for_speech=asks_for_speech(query.text or ""),
            sounds_retold=sounds_retold(query.text or ""),
        )


def _matched(query: Query, found: Found, met: Conditions) -> list[str]:
    if not met.people:
        return found.matched
    is_only_people = query.lists_all and not (met.camera or met.shot)
    return ["person", *(kind for kind in found.matched if kind != "picture" or not is_only_people)]
