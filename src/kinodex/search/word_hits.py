"""A query's hits by their words and by their meaning, each scored by the picture at its place."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from kinodex.media.types import LONG_SHOT_SECONDS
from kinodex.search.blending import Found
from kinodex.search.meaning import Meanings
from kinodex.search.moments import ScoredSpan, span_of
from kinodex.search.picture_hits import PictureHits
from kinodex.search.words import Said, Words
from kinodex.store.videos import Scope

_LEAST_SECONDS = 1.0
# Conditions are applied to words once they are found, so this many times more are looked for.
_FOUND_PER_SIFTED = 10


class WordHits:
    def __init__(self, pictures: PictureHits, k: int) -> None:
        self._pictures = pictures
        self._store = pictures.store
        self._query = pictures.query
        self._passes = pictures.index.passes(pictures.scope)
        self._k = k
        self._count = k * _FOUND_PER_SIFTED if self._query.required else k
        peopled = pictures.sieve.videos(self._query.required)
        self._videos: list[int] | None = None
        if peopled is not None or pictures.scope != Scope():
            self._videos = [video_id for video_id in self._passes if peopled is None or video_id in peopled]

    def by_words(self) -> list[Found]:
        said, named = Words(self._store.text_tracks, self._query.text or "", self._videos, self._count).find()
        placed = filter(None, (self._found_at(place, probability=0.0) for place in said))
        found = self._sifted(sorted(placed, key=lambda each: (-each.is_phrase, -each.share, -each.span.score)))
        names = {self._passes[video_id]: name for video_id, name in named.items() if video_id in self._passes}
        for span in self._pictures.best_of_each(list(names), self._k) if names else ():
            if not self._pictures.is_wrong(span):
                found.append(Found(span=span, probability=0.0, matched=["name"], words=names[span.pass_id], share=1.0))
        return found

    def by_meaning(self, meanings: Meanings) -> list[Found]:
        lines = meanings.find(self._query.text or "", self._videos, self._count)
        return self._sifted(filter(None, (self._found_at(said, round(chance, 3)) for said, chance in lines)))

    def _sifted(self, best_first: Iterable[Found]) -> list[Found]:
        unmarked = (found for found in best_first if not self._pictures.is_wrong(found.span))
        required = self._query.required
        if not required:
            return list(unmarked)
        meeting = (found for found in unmarked if self._pictures.sieve.parts_of(required, found.span))
        # Twice as many, since speech and subtitles often hold the same line.
        return list(islice(meeting, 2 * self._k))

    def _found_at(self, said: Said, probability: float) -> Found | None:
        span = self._span_at(self._passes[said.video_id], said) if said.video_id in self._passes else None
        if span is None:
            return None
        return Found(
            span=span,
            probability=probability,
            matched=[said.kind],
            words=said.text,
            share=said.share,
            is_phrase=said.is_phrase,
        )

    def _span_at(self, pass_id: int, said: Said) -> ScoredSpan | None:
        """None if the words come after the video's end, or with something unwanted."""
        query = self._query
        rows = self._store.samples.at(pass_id, said.start_seconds)
        duration = self._store.videos.get(said.video_id).duration
        if not len(rows) or said.start_seconds >= duration:
            return None
        start = said.start_seconds
        end = min(max(said.end_seconds, start + _LEAST_SECONDS), duration)
        if said.stands and end - start >= LONG_SHOT_SECONDS:
            # A logo says nothing of when, so the picture does.
            under = self._store.samples.during(pass_id, start, end)
            rows = under[[int(query.scores(under).argmax())]]
            start = max(start, float(rows.start_seconds[0]))
            end = min(end, float(rows.end_seconds[0]))
        # A whole phrase may hold "without" as a word like any other.
        if query.unwanted and query.unwanted.shown_in(rows)[0] and not (said.is_phrase and query.unwanted.is_implied):
            return None
        span = span_of(rows, slice(0, 1), best=0, score=float(query.scores(rows)[0]))
        return replace(span, start_seconds=start, end_seconds=end, time_seconds=start)
