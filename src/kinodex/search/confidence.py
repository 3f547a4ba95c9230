"""How probable it is that a hit shows what was asked for.

Scores differ from query to query, so each query gets an even score, at which a hit is as likely right as wrong. For
words, it lies about halfway from the score of unrelated footage to that of the best hit. Since there is always a best
hit, that is capped by the probability that the library holds any match. Within a query, probability follows score.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from kinodex.arrays import Floats
from kinodex.models.model import Model, Sentence
from kinodex.search.background import Background
from kinodex.search.moments import ScoredSpan
from kinodex.search.query import PICTURE_SCALE, Query
from kinodex.search.words import content_terms

CONFIDENT = 0.5
LEADERS = 5
"""How many of the best hits a calibration rests on."""
_BEST_SHARE = 0.45
# These are in standard deviations of the model's cosines between unrelated pictures and sentences.
# A word names a broad kind and scores low even where it is true. A sentence scores high where only part of it is.
_MARGINS_BY_WORDS = {1: 0.4, 2: 0.68, 3: 0.7, 5: 1.4}
_SOFTNESS = 0.28
_PRESENCE_BASE = 0.45
_PRESENCE_PER_LUCK = 0.55
_PRESENCE_FOR_SENTENCE = 0.7
_CROWD_PER_LUCK = 0.47
_LEAST_CROWD_RISE = 1.8
_RIVAL_MARGIN = 0.53
_PRESENCE_SOFTNESS = 0.15
_FALSE_ALARMS = 0.1
_LEAST_SAMPLES = 50
# From the name of a kind, which many clips fit, to a sentence, which many fit in part.
_NAME_TOKENS = 5
_SENTENCE_TOKENS = 9
# For a picture the even cosine is this, plus a share of that of unrelated footage.
_PICTURE_BASE = 0.51
_PICTURE_BACKGROUND_SHARE = 0.5
_PICTURE_SOFTNESS = 0.02


@dataclass(frozen=True)
class Calibration:
    even_score: float
    softness: float
    presence: float

    @classmethod
    def of(
        cls, model: Model, background: Background, query: Query, leaders: Sequence[ScoredSpan], samples: int
    ) -> Self:
        """From the best few hits, best first, among so many `samples`."""
        even_score = 0.0
        softness = 0.0
        presence = 1.0
        best_score = leaders[0].score
        if query.picture is not None:
            even_cosine = _PICTURE_BASE + _PICTURE_BACKGROUND_SHARE * background.picture_level(query.picture)
            even_score += PICTURE_SCALE * even_cosine
            softness += PICTURE_SCALE * _PICTURE_SOFTNESS
            best_score -= PICTURE_SCALE * float(leaders[0].vector @ query.picture)
        if query.sentence and query.words is not None:
            parts = query.steps.sentences if query.steps else [query.sentence]
            margin = float(np.mean([_margin(part) for part in parts]))
            spread = model.card.chance_spread
            level = background.sentence_level(query.words if query.feedback is None else query.words + query.feedback)
            even_score += level + _BEST_SHARE * (best_score - level) + spread * margin
            softness += spread * _SOFTNESS
            if query.steps and query.steps.is_explicit:
                presence = max(
                    min(_presence(model, part, span.rows.vector, samples) for part in parts) for span in leaders
                )
            elif not query.right:
                frames = np.array([span.vector for span in leaders])
                is_crowd = len(leaders) == LEADERS and query.picture is None
                crowd_rise = leaders[-1].score - level if is_crowd else 0.0
                presence = max(_presence(model, part, frames, samples, crowd_rise) for part in parts)
        return cls(even_score=even_score, softness=softness, presence=presence)

    def probability(self, score: float) -> float:
        return min(self.presence, logistic((score - self.even_score) / self.softness))


def _presence(model: Model, sentence: Sentence, frames: Floats, samples: int, crowd_rise: float = 0.0) -> float:
    """`crowd_rise` is how far the last of the leaders scores above unrelated footage."""
    spread = model.card.chance_spread
    # The best of more samples is better by luck alone, as the largest of that many normal draws is.
    luck = NormalDist().inv_cdf(1 - _FALSE_ALARMS / max(samples, _LEAST_SAMPLES))
    extra = _PRESENCE_FOR_SENTENCE * _wordiness(sentence)
    cosines = frames @ sentence.vector
    alone = (cosines - model.card.chance_cosine) / spread - (_PRESENCE_BASE + _PRESENCE_PER_LUCK * luck + extra)
    # No one frame is a clear match for a broad word such as "food", but many stand out together.
    together = crowd_rise / spread - (max(_CROWD_PER_LUCK * luck, _LEAST_CROWD_RISE) + extra)
    # A zebra is a fair match for "giraffe", and a large library has one. But "zebra" suits it better.
    unrivalled = (cosines - (frames @ model.things.T).max(axis=1)) / spread + _RIVAL_MARGIN
    evidence = np.minimum(np.maximum(alone, together), unrivalled)
    return logistic(float(evidence.max()) / _PRESENCE_SOFTNESS)


def _margin(sentence: Sentence) -> float:
    # Scripts without spaces have a term for each character, and fewer tokens.
    words = min(len(content_terms(sentence.text)), len(sentence.tokens) - 1)
    return float(np.interp(words, list(_MARGINS_BY_WORDS), list(_MARGINS_BY_WORDS.values())))


def _wordiness(sentence: Sentence) -> float:
    return float(np.interp(len(sentence.tokens), (_NAME_TOKENS, _SENTENCE_TOKENS), (0, 1)))


def logistic(value: float) -> float:
    return (1 + math.tanh(value / 2)) / 2
