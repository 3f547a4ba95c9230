"""Which frames, captions, words and concepts carried a hit."""

from functools import cached_property

import numpy as np

from kinodex.arrays import Floats
from kinodex.methods.scoring import TEMPERATURE
from kinodex.models.model import Model
from kinodex.search.hits import Explanation, FrameShare, TermShare
from kinodex.search.moments import ScoredSpan
from kinodex.search.query import Query
from kinodex.search.rescoring import window_of
from kinodex.store import Store

_MOST_WORDS, _MOST_CONCEPTS = 24, 5


class Explainer:
    def __init__(self, store: Store, model: Model, query: Query) -> None:
        self._store, self._model, self._query = store, model, query
        self._words = query.sentence.text.split()[:_MOST_WORDS] if query.sentence else []

    def __call__(self, moment: ScoredSpan) -> Explanation:
        rows, direction = moment.rows, self._query.direction
        cosines = rows.vector @ direction
        weights = np.exp((cosines - cosines.max()) / TEMPERATURE)
        weights /= weights.sum()
        captions, frames = self._store.text_tracks.captions(rows.id.tolist()), []
        for at, sample_id in enumerate(rows.id.tolist()):
            text, vector = captions.get(sample_id, (None, None))
            figures = round(float(rows.time_seconds[at]), 3), round(float(weights[at]), 3), round(float(cosines[at]), 4)
            frames.append(
                FrameShare(*figures, sample_id, text, None if vector is None else round(float(vector @ direction), 4))
            )
        pooled = weights @ rows.vector
        words = list(map(TermShare, self._words, (self._word_parts @ pooled).astype(float).round(4).tolist()))
        return Explanation(frames, words, self._concepts(moment, pooled), round(moment.rescored_by, 4))

    @cached_property
    def _word_parts(self) -> Floats:
        """What each word adds to the sentence's vector [words, width]."""
        if self._query.words is None:
            return self._model.bank[:0]
        words = self._words
        without_each = self._model.encode_texts([" ".join(words[:n] + words[n + 1 :]) for n in range(len(words))])
        return self._query.words - self._model.sharpened(without_each)

    def _concepts(self, moment: ScoredSpan, pooled: Floats) -> list[TermShare]:
        rescorer, sentence = self._model.rescorer, self._query.sentence
        if rescorer and rescorer.concepts and sentence:
            names, weights = rescorer.concepts, rescorer.shared_concepts(sentence, window_of(self._store, moment.rows))
        else:
            names, weights = self._model.thing_names, self._model.things @ pooled
        return [TermShare(names[at], round(float(weights[at]), 4)) for at in np.argsort(-weights)[:_MOST_CONCEPTS]]
