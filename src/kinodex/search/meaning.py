"""The lines of speech and subtitles that mean what a query does, in whatever words or language."""

import logging
import re
import threading
from collections.abc import Collection
from statistics import NormalDist
from typing import TYPE_CHECKING

from kinodex.errors import KinodexError
from kinodex.models.sentences import chosen_model
from kinodex.search.confidence import CONFIDENT, logistic
from kinodex.search.words import Said, content_terms
from kinodex.store import Store
from kinodex.store.line_vectors import LineVectors, NearLines

if TYPE_CHECKING:
    from kinodex.models.sentences.encoder import SentenceEncoder

_TELLING = re.compile(
    r"\s*(?:(?:the\s+)?(?:part|bit|moment|scene|line)\s+)?(?:(?:where|when)\s+)?"
    r"(?:(?:he|she|they|someone|somebody)\s+|(?P<described>(?:an?|the)\s+(?:\w+\s+){1,2}?))?(?:(?:is|are|was)\s+)?"
    r"(?:(?:talk(?:s|ing|ed)?|speak(?:s|ing)?|spoke|asks?|complain(?:s|ing)?)\s+(?:about|of)"
    r"|(?:says?|saying|said|mention(?:s|ing|ed)?|explain(?:s|ing|ed)?|discuss(?:es|ing|ed)?|describ(?:es?|ing|ed)"
    r"|recalls?|remembers?|admits?)(?:\s+that)?)\s+(?=\w)",
    re.IGNORECASE,
)
# People tell of themselves as "I", and are searched for as "he" or "she".
_FIRST_PERSON = {
    "he": "I",
    "she": "I",
    "they": "we",
    "his": "my",
    "her": "my",
    "their": "our",
    "him": "me",
    "them": "us",
}
# A picture is described in the present tense, and its people are introduced.
_RETOLD = re.compile(
    r"^\W*(?:he|she|they|his|her|their|how|why|where)\b|\b(?:was|were|had|did|not)\b|n't\b", re.IGNORECASE
)
# A line is as likely right as wrong at this cosine, or if it is higher, at this many deviations above the best
# that luck gives among so many lines.
_EVEN_COSINE = 0.5
_DEVIATIONS_ABOVE_LUCK = 1.5
_LEAST_LINES_FOR_LUCK = 50
# Where all the talk is of one thing, many lines are near, and rightly so.
_HIGHEST_EVEN_COSINE = 0.65
_SOFTNESS = 0.06
_TOLD_ALLOWANCE = 0.08
# A word or two is near to every line that touches on it, and is far more likely meant of the picture.
_FEW_WORDS = 2
_FEW_WORDS_MARGIN = 0.1
_LEAST_PROBABILITY = 0.01
_WEAK_LINES = 2
# A sentence and its cues are separate lines, which overlap.
_CANDIDATES_PER_LINE = 3
_log = logging.getLogger(__name__)


def asks_for_speech(text: str) -> bool:
    """As "he talks about his father" does. "A man talks about cars" may as well describe a picture."""
    telling = _TELLING.match(text)
    return telling is not None and not telling["described"]


def sounds_retold(text: str) -> bool:
    """Whether it is worded more like something that was said than like something to be seen."""
    return bool(asks_for_speech(text) or _RETOLD.search(text))


class Meanings:
    """It lasts as long as a library is open. The model is loaded only once there are lines to search."""

    def __init__(self, store: Store) -> None:
        self._text_tracks = store.text_tracks
        self._vectors = LineVectors(store.database)
        self._lock = threading.Lock()
        self._encoders: dict[str, SentenceEncoder | None] = {}

    def find(self, text: str, videos: Collection[int] | None, k: int) -> list[tuple[Said, float]]:
        """Each with its probability, best first: up to `k` that are confident, and the few best of the rest."""
        name = self._vectors.version()
        encode = self._encoder(name) if name and chosen_model(name) else None
        if not (name and encode):
            return []
        telling = _TELLING.match(text)
        topic = text[telling.end() :] if telling else text
        near = self._vectors.nearest(
            encode([_as_spoken(topic)])[0], name, _CANDIDATES_PER_LINE * (k + _WEAK_LINES), videos
        )
        even_cosine = _even_cosine(near)
        if asks_for_speech(text):
            even_cosine -= _TOLD_ALLOWANCE
        elif len(content_terms(topic)) <= _FEW_WORDS:
            even_cosine += _FEW_WORDS_MARGIN
        found: list[tuple[Said, float]] = []
        taken: set[int] = set()
        for (first_id, last_id), cosine in zip(near.cues.tolist(), near.cosines.tolist(), strict=True):
            probability = logistic((cosine - even_cosine) / _SOFTNESS)
            if probability < _LEAST_PROBABILITY or len(found) >= (k if probability >= CONFIDENT else _WEAK_LINES):
                break
            cues = self._text_tracks.line(first_id, last_id)
            if taken.isdisjoint(cue.id for cue in cues):
                taken.update(cue.id for cue in cues)
                said = Said.of(self._text_tracks.get(cues[0].track_id), cues, share=0.0, is_phrase=False)
                found.append((said, probability))
        return found

    def _encoder(self, name: str) -> SentenceEncoder | None:
        from kinodex.models.sentences.encoder import SentenceEncoder

        with self._lock:
            if name not in self._encoders:
                try:
                    self._encoders = {name: SentenceEncoder(name, for_queries=True)}
                except KinodexError as error:
                    _log.warning("Speech and subtitles are searched by their words alone. %s", error)
                    self._encoders = {name: None}
            return self._encoders[name]


def _as_spoken(text: str) -> str:
    return re.sub(r"\w+", lambda word: _FIRST_PERSON.get(word[0].lower(), word[0]), text)


def _even_cosine(near: NearLines) -> float:
    if len(near.usual_cosines) < _LEAST_LINES_FOR_LUCK or near.searched < 2:
        return _EVEN_COSINE
    luck = NormalDist().inv_cdf(1 - 1 / near.searched)
    by_luck = near.usual_cosines.mean() + (luck + _DEVIATIONS_ABOVE_LUCK) * near.usual_cosines.std()
    return min(max(_EVEN_COSINE, float(by_luck)), _HIGHEST_EVEN_COSINE)
