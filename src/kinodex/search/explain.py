"""Which frames, captions, words and concepts made a hit match."""

import string
from functools import cached_property

import numpy as np

from kinodex.arrays import Floats
from kinodex.methods.scoring import TEMPERATURE
from kinodex.models.model import Model
from kinodex.search.hits import Explanation, FrameShare, TermShare
from kinodex.search.moments import ScoredSpan
from kinodex.search.query import Query, whole_sentence
from kinodex.search.rescoring import window_of
from kinodex.search.words import content_terms
from kinodex.store import Store
from kinodex.store.samples import SampleRows
from kinodex.text import terms

_MOST_WORDS = 24
_MOST_CONCEPTS = 5


class Explainer:
    def __init__(self, store: Store, model: Model, query: Query) -> None:
        self._store = store
        self._model = model
        self._query = query

    def __call__(self, span: ScoredSpan) -> Explanation:
        rows = span.rows
        cosines = rows.vector @ self._query.direction
        weights = np.exp((cosines - cosines.max()) / TEMPERATURE)
        weights /= weights.sum()
        pooled = weights @ rows.vector
        return Explanation(
            frames=self._frames(rows, cosines, weights),
            words=[TermShare(word, round(float(part @ pooled), 4)) for word, part in self._word_parts],
            concepts=self._concepts(rows, pooled),
            rescored_by=round(span.rescored_by, 4),
        )

    def _frames(self, rows: SampleRows, cosines: Floats, weights: Floats) -> list[FrameShare]:
        captions = self._store.text_tracks.captions(rows.id.tolist())
        frames = []
        for at, sample_id in enumerate(rows.id.tolist()):
            caption = captions.get(sample_id)
            frames.append(
                FrameShare(
                    time=round(float(rows.time_seconds[at]), 3),
                    weight=round(float(weights[at]), 3),
                    score=round(float(cosines[at]), 4),
                    thumbnail_id=sample_id,
                    caption=caption.text if caption else None,
                    caption_score=round(float(caption.vector @ self._query.direction), 4) if caption else None,
                )
            )
        return frames

    @cached_property
    def _word_parts(self) -> list[tuple[str, Floats]]:
        """What each uncommon word among the first adds to the direction of their sentence."""
        if self._query.sentence is None:
            return []
        words = self._query.sentence.text.split()[:_MOST_WORDS]
        whole = self._model.sharpened(whole_sentence(self._model, " ".join(words)).vector)
        content = set(content_terms(" ".join(words)))
        keys = [tuple(terms(word)) for word in words]
        shown = {key: word.strip(string.punctuation) for key, word in zip(keys, words, strict=True) if content & {*key}}
        if not shown:
            return []
        others = [" ".join(word for word in words if tuple(terms(word)) != left_out) for left_out in shown]
        return list(zip(shown.values(), whole - self._model.sharpened(self._model.encode_texts(others)), strict=True))

    def _concepts(self, rows: SampleRows, pooled: Floats) -> list[TermShare]:
        rescorer = self._model.rescorer
        if rescorer and rescorer.concepts and self._query.sentence:
            names = rescorer.concepts
            weights = rescorer.shared_concepts(self._query.sentence, window_of(self._store, rows))
        else:
            names = self._model.thing_names
            weights = self._model.things @ pooled
        return [TermShare(names[at], round(float(weights[at]), 4)) for at in np.argsort(-weights)[:_MOST_CONCEPTS]]
