"""Words, a picture or a clip as directions in the model's space."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from PIL import Image

from kinodex.arrays import Floats
from kinodex.errors import KinodexError, UnsuitableError
from kinodex.indexing.writer import fresh_pictures, vectors_of
from kinodex.media import pictures
from kinodex.media.types import EFFORTS, Job
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.methods.scoring import HUBNESS_WEIGHT
from kinodex.models.dual_encoder.tokenizer import tidy
from kinodex.models.model import Model, Sentence
from kinodex.models.openvino.cpu import unit
from kinodex.search import phrasing
from kinodex.search.background import Background
from kinodex.search.conditions import Conditions
from kinodex.search.unwanted import Unwanted
from kinodex.search.words import quoted_in, unquoted
from kinodex.store.samples import SampleRows

MAX_QUERY_CHARACTERS = 10_000
MAX_STEPS = 16
# Cosines between pictures spread four times as wide as those between a picture and a sentence.
PICTURE_SCALE = 0.25
# Rocchio's weights, for hits marked right and wrong. More of either follows the examples and forgets the words.
_RIGHT_WEIGHT = 0.2
_WRONG_WEIGHT = 0.1
_LEAST_MATCH_DEVIATIONS = 0.7


@dataclass(frozen=True)
class QuerySteps:
    """The parts of a query that is about several things in turn."""

    sentences: list[Sentence]
    directions: Floats
    weights: Floats
    """Each step's share in the score."""
    is_explicit: bool
    """Whether the order was asked for. A paragraph's sentences may as well all describe one frame."""


@dataclass(frozen=True)
class Query:
    label: str
    text: str | None = None
    sentence: Sentence | None = None
    """What the text asks to see."""
    words: Floats | None = None
    """The direction that the sentence is searched along."""
    least_match: float = -1.0
    """Footage that scores less than this is no match at all."""
    picture: Floats | None = None
    unwanted: Unwanted | None = None
    steps: QuerySteps | None = None
    feedback: Floats | None = None
    """Towards the hits that were marked right, and away from those marked wrong."""
    right: SampleRows | None = None
    wrong: SampleRows | None = None
    required: Conditions = field(default_factory=Conditions)
    """What every hit must meet."""
    shown: Conditions = field(default_factory=Conditions)
    """What hits must meet too, unless they are found by their words."""
    preferred: Conditions = field(default_factory=Conditions)
    lists_all: bool = False
    """Whether whatever meets the conditions is a match. The sentence then only puts them in order."""

    @property
    def direction(self) -> Floats:
        return self._with_examples(self.words)

    @property
    def step_directions(self) -> Floats:
        """[steps, width]."""
        if self.steps is None:
            return self.direction[None]
        return np.array([self._with_examples(words) for words in self.steps.directions])

    @property
    def marks(self) -> int:
        return len(self.right or ()) + len(self.wrong or ())

    @property
    def hubness_weight(self) -> float:
        return 0.0 if self.words is None else HUBNESS_WEIGHT

    def probes(self) -> Floats:
        """Directions [probes, width] to shortlist by: each step's, and one that leans away from the unwanted."""
        if not self.unwanted:
            return self.step_directions
        return np.vstack([self.step_directions, self.unwanted.avoided(self.direction)])

    def penalties(self, rows: SampleRows) -> Floats:
        penalties = self.hubness_weight * rows.hubness
        if self.unwanted:
            penalties = penalties + self.unwanted.penalties(rows)
        return penalties.astype(np.float32)

    def scores(self, rows: SampleRows) -> Floats:
        """For the step that each row matches best."""
        return (rows.vector @ self.step_directions.T).max(axis=1) - self.penalties(rows)

    def _with_examples(self, words: Floats | None) -> Floats:
        parts = [words, None if self.picture is None else PICTURE_SCALE * self.picture, self.feedback]
        return np.sum([part for part in parts if part is not None], axis=0)


def check_text(text: str) -> None:
    if not isinstance(text, str):
        raise KinodexError(f"A query is a string, not {type(text).__name__}. Give one sentence at a time.")
    if len(text) > MAX_QUERY_CHARACTERS:
        raise KinodexError(f"The query is past the limit of {MAX_QUERY_CHARACTERS:,} characters. Give a paragraph.")
    if not tidy(text):
        raise KinodexError('The query is empty. Describe what to find, such as "a dog catches a frisbee".')


def text_query(
    model: Model, background: Background, text: str, *, then: Sequence[str] = (), without: Sequence[str] = ()
) -> Query:
    seen = unquoted(text)
    # Words that are all in quotes are a line of speech, in which "then" is only a word.
    parsed = phrasing.Phrasing([seen], []) if quoted_in(seen) else phrasing.parse(seen)
    ordered = [*parsed.steps, *then]
    if len(ordered) > MAX_STEPS:
        raise KinodexError(f"The query has {len(ordered)} steps, and the limit is {MAX_STEPS}. Search for it in parts.")
    if len(ordered) > 1:
        parts = [whole_sentence(model, each) for each in ordered]
    else:
        parts = _grouped([piece for each in phrasing.sentences(ordered[0]) for piece in _pieces(model, each)])
    sentence = _joined(parts)
    steps = None
    if len(parts) > 1:
        steps = QuerySteps(
            sentences=parts,
            directions=model.directions(parts),
            weights=np.full(len(parts), 1 / len(parts), np.float32),
            is_explicit=len(ordered) > 1,
        )
    words = model.sharpened(sentence.vector)
    return Query(
        label=", then ".join([text, *then]),
        text=text,
        sentence=sentence,
        words=words,
        least_match=background.sentence_level(words) + _LEAST_MATCH_DEVIATIONS * model.card.chance_spread,
        unwanted=unwanted_of(model, background, [*parsed.unwanted, *without], is_implied=not without),
        steps=steps,
    )


def unwanted_of(
    model: Model, background: Background, texts: Sequence[str], *, is_implied: bool = False
) -> Unwanted | None:
    if not texts:
        return None
    directions = model.directions(whole_sentence(model, text) for text in texts)
    return Unwanted.of(directions, background, is_implied=is_implied)


def whole_sentence(model: Model, text: str) -> Sentence:
    """With every word counted, however many more it has than the model reads at once."""
    return _joined(_pieces(model, text))


def is_whole(model: Model, sentence: Sentence) -> bool:
    """Whether the model had room for all of it. One that fills its length may have been cut."""
    return len(sentence.tokens) < model.card.text_format.length - 1


def refined(query: Query, background: Background, right: SampleRows, wrong: SampleRows) -> Query:
    """Sharpened by the samples of hits that were marked."""
    if not len(right) and not len(wrong):
        return query
    usual = background.vectors.mean(axis=0)
    feedback = np.zeros_like(usual)
    for rows, weight in ((right, _RIGHT_WEIGHT), (wrong, -_WRONG_WEIGHT)):
        if len(rows):
            feedback += weight * (rows.vector.mean(axis=0) - usual)
    return replace(query, feedback=feedback, right=right, wrong=wrong)


def encode_image(model: Model, image: str | Image.Image) -> Floats:
    shown = pictures.read_picture(image) if isinstance(image, str) else pictures.as_shown(image)
    trimmed, _ = pictures.trim_bars(shown)
    return model.encode_pictures([pictures.model_input(trimmed, model.card.framing)])[0]


def encode_clip(model: Model, decoder: QueryDecoder, path: str) -> Floats:
    """The mean of its samples, each weighted by how long it lasts."""
    total = np.zeros_like(model.bank[0])
    for chunk in decoder.chunks(Job(path=path, effort=EFFORTS["balanced"], framing=model.card.framing)):
        vectors = vectors_of(chunk, model.encode_clips([fresh_pictures(chunk)]))
        total += np.array([sample.end_seconds - sample.start_seconds for sample in chunk.samples]) @ vectors
    if not total.any():
        raise UnsuitableError(f"Every frame of {path} is blank. Give a clip that shows something.")
    return unit(total)


def _pieces(model: Model, text: str) -> list[Sentence]:
    encode = cache(model.encode_query)
    return [encode(piece) for piece in phrasing.fitting(text, lambda piece: is_whole(model, encode(piece)))]


def _grouped(sentences: list[Sentence]) -> list[Sentence]:
    """At most `MAX_STEPS` runs of them."""
    runs = np.array_split(np.arange(len(sentences)), min(len(sentences), MAX_STEPS))
    return [_joined([sentences[at] for at in run]) for run in runs]


def _joined(parts: list[Sentence]) -> Sentence:
    if len(parts) == 1:
        return parts[0]
    return Sentence(
        text=" ".join(part.text for part in parts),
        vector=unit(np.sum([part.vector for part in parts], axis=0)),
        tokens=np.concatenate([part.tokens for part in parts]),
    )
