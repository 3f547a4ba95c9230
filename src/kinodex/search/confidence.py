"""Whether a hit shows what was asked for, or is only the best of a bad lot."""

from statistics import NormalDist

from kinodex.arrays import Floats
from kinodex.models.model import Model
from kinodex.search.query import Query

_SAME_SUBJECT = 0.75
_FALSE_ALARMS = 0.1
_LEAST_SAMPLES = 50
# In standard deviations of the model's cosines between unrelated pictures and sentences.
_BASE, _PER_DEVIATION, _SENTENCE_EXTRA, _RIVAL_MARGIN = 0.58, 0.55, 0.55, 0.28
_SENTENCE_TOKENS = 7


class Judge:
    """Judges the hits of one query among `samples` candidates."""

    def __init__(self, model: Model, query: Query, samples: int) -> None:
        self._model, self._query = model, query
        # The best of more samples is better by luck alone, as the largest of that many normal draws is.
        luck = NormalDist().inv_cdf(1 - _FALSE_ALARMS / max(samples, _LEAST_SAMPLES))
        # A sentence scores higher than a word, whether it is true or only partly so.
        wordiness = min(max(len(query.sentence.tokens) - 3, 0) / (_SENTENCE_TOKENS - 3), 1) if query.sentence else 0
        deviations = _BASE + _PER_DEVIATION * luck + _SENTENCE_EXTRA * wordiness
        self._least_cosine = model.card.chance_cosine + model.card.chance_spread * deviations

    def is_confident(self, frame: Floats) -> bool:
        sentence, look = self._query.sentence, self._query.look
        if look is not None and frame @ look < _SAME_SUBJECT:
            return False
        if sentence is None:
            return True
        # A zebra is a fair match for "giraffe", and a large library has one. But "zebra" suits it better.
        rival = (self._model.things @ frame).max() - _RIVAL_MARGIN * self._model.card.chance_spread
        return bool(frame @ sentence.vector >= max(self._least_cosine, rival))
