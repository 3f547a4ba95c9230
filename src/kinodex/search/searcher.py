"""A whole search, from an encoded query to its hits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from kinodex.files.volumes import Volumes
from kinodex.models.model import Model
from kinodex.search import rescoring
from kinodex.search.blending import Found, blend
from kinodex.search.confidence import Judge
from kinodex.search.explain import Explainer
from kinodex.search.hits import Hit, best_path
from kinodex.search.moments import ScoredSpan
from kinodex.search.query import PICTURE_SCALE, Query
from kinodex.search.ranking import rank
from kinodex.search.words import Said, Words, quoted_in
from kinodex.store import Store
from kinodex.store.vectors import VectorIndex
from kinodex.store.videos import Scope

_LEAST_SECONDS = 1.0


@dataclass(frozen=True)
class Searcher:
    store: Store
    index: VectorIndex
    model: Model

    def hits(self, query: Query, scope: Scope, k: int, *, by_video: bool, explain: bool = False) -> list[Hit]:
        volumes, explainer = Volumes(), Explainer(self.store, self.model, query) if explain else None
        scale = PICTURE_SCALE if query.words is None else 1.0
        hits = []
        for place, found in enumerate(self._find(query, scope, k, by_video=by_video)[:k], 1):
            moment, video_id = found.moment, self.store.videos.video_of(found.moment.pass_id)
            path, online = best_path(self.store, volumes, video_id, scope.folders)
            start, end, time = (round(t, 3) for t in (moment.start_seconds, moment.end_seconds, moment.time_seconds))
            placed = query.label, place, path, start, end, time, round(moment.score / scale, 5), found.confident, online
            explanation = explainer(moment) if explainer else None
            hits.append(Hit(*placed, video_id, moment.sample_id, found.matched, found.words, explanation))
        return hits

    def _find(self, query: Query, scope: Scope, k: int, *, by_video: bool) -> list[Found]:
        judge, quoted = Judge(self.model, query, self.index.size(scope)), quoted_in(query.text or "")
        # Beside a picture or clip, words only describe it, unless they are quoted.
        read = list(self._words(query, scope, k, judge)) if quoted or (query.text and query.look is None) else []
        moments = [] if quoted else self._pictures(query, scope, k, by_video)
        return blend([Found(m, judge.is_confident(m.vector), ["picture"]) for m in moments], read, by_video=by_video)

    def _words(self, query: Query, scope: Scope, k: int, judge: Judge) -> Iterator[Found]:
        passes = self.index.passes(scope)
        said, named = Words(
            self.store.text_tracks, query.text or "", None if scope == Scope() else list(passes), k
        ).find()
        for place in (place for place in said if place.video_id in passes):
            if moment := self._moment_at(query, passes[place.video_id], place):
                yield Found(
                    moment, judge.is_confident(moment.vector), [place.kind], place.text, place.share, place.is_phrase
                )
        if names := {passes[video_id]: name for video_id, name in named.items() if video_id in passes}:
            for moment in rank(self.index, self.store, query, scope, k, by_video=True, only_passes=list(names)):
                yield Found(moment, judge.is_confident(moment.vector), ["name"], names[moment.pass_id], 1.0)

    def _pictures(self, query: Query, scope: Scope, k: int, by_video: bool) -> list[ScoredSpan]:
        rescorer = self.model.rescorer
        if not (rescorer and query.sentence and query.look is None):
            return rank(self.index, self.store, query, scope, k, by_video=by_video)
        moments = rank(self.index, self.store, query, scope, max(k, rescoring.SHORTLIST), by_video=by_video)
        windows = [rescoring.window_of(self.store, moment.rows) for moment in moments[: rescoring.SHORTLIST]]
        for at, gain in enumerate(rescoring.gains(rescorer, query.sentence, windows).tolist()):
            moments[at] = replace(moments[at], score=moments[at].score + gain, rescored_by=gain)
        return sorted(moments, key=lambda moment: -moment.score)

    def _moment_at(self, query: Query, pass_id: int, said: Said) -> ScoredSpan | None:
        """The span of the words, scored by the picture there. None if they come after the video's end."""
        rows = self.store.samples.at(pass_id, said.start_seconds)
        duration = self.store.videos.get(said.video_id).duration
        if not len(rows) or said.start_seconds >= duration:
            return None
        score = float(np.max(rows.vector @ query.direction - query.penalties(rows)))
        end = min(max(said.end_seconds, said.start_seconds + _LEAST_SECONDS), duration)
        return ScoredSpan(
            pass_id, said.start_seconds, end, said.start_seconds, score, int(rows.id[0]), rows.vector[0], rows, slice(1)
        )
