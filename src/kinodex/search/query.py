"""Words, a picture or a clip as one direction in the model's space."""

from dataclasses import dataclass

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
from kinodex.search.words import unquoted
from kinodex.store.samples import SampleRows

MAX_QUERY_CHARACTERS = 10_000
# Cosines between pictures spread four times as wide as those between a picture and a sentence.
PICTURE_SCALE = 0.25
# What a frame shows scores within about this much of the generic sentences that suit it best.
_UNWANTED_MARGIN = 0.045
_UNWANTED_PULL = 0.6


@dataclass(frozen=True)
class Query:
    label: str
    text: str | None
    sentence: Sentence | None
    """The text, less any quoted words."""
    words: Floats | None
    """The direction that the sentence is searched along."""
    look: Floats | None
    unwanted: Floats
    """Vectors [count, width] of what hits must not show."""

    @property
    def direction(self) -> Floats:
        parts = [self.words, None if self.look is None else PICTURE_SCALE * self.look]
        return np.sum([part for part in parts if part is not None], axis=0)

    @property
    def hubness_weight(self) -> float:
        return 0.0 if self.words is None else HUBNESS_WEIGHT

    def probes(self) -> Floats:
        """Directions [probes, width] to shortlist by: the query's, and one that leans away from the unwanted."""
        leaning = [self.direction - _UNWANTED_PULL * self.unwanted.mean(axis=0)] if len(self.unwanted) else []
        return np.array([self.direction, *leaning])

    def penalties(self, rows: SampleRows) -> Floats:
        shown = rows.vector @ self.unwanted.T - rows.hubness[:, None] + _UNWANTED_MARGIN
        return (self.hubness_weight * rows.hubness + shown.max(axis=1, initial=0)).astype(np.float32)


def check_text(text: str) -> None:
    if len(text) > MAX_QUERY_CHARACTERS:
        raise KinodexError(f"The query is past the limit of {MAX_QUERY_CHARACTERS:,} characters. Give a sentence.")
    if not tidy(text):
        raise KinodexError('The query is empty. Describe what to find, such as "a dog catches a frisbee".')


def encode_query(
    model: Model,
    decoder: QueryDecoder,
    text: str | None,
    image: str | Image.Image | None,
    clip: str | None,
    like: Floats | None,
    unwanted: list[str],
) -> Query:
    looks = [] if like is None else [like]
    if image is not None:
        shown = pictures.read_picture(image) if isinstance(image, str) else pictures.as_shown(image)
        looks.append(model.encode_pictures([pictures.model_input(pictures.trim_bars(shown)[0], model.card.framing)])[0])
    if clip is not None:
        looks.append(_encode_clip(model, decoder, clip))
    sentence = None if text is None else model.encode_query(unquoted(text))
    return Query(
        label=text or clip or (image if isinstance(image, str) else "picture"),
        text=text,
        sentence=sentence,
        words=model.sharpened(sentence.vector) if sentence else None,
        look=unit(np.sum(looks, axis=0)) if looks else None,
        unwanted=model.encode_texts(unwanted),
    )


def _encode_clip(model: Model, decoder: QueryDecoder, path: str) -> Floats:
    """The mean of its samples, each weighted by how long it lasts."""
    total = np.zeros_like(model.bank[0])
    for chunk in decoder.chunks(Job(path, EFFORTS["balanced"], model.card.framing)):
        vectors = vectors_of(chunk, model.encode_clips([fresh_pictures(chunk)]))
        total += np.array([sample.end_seconds - sample.start_seconds for sample in chunk.samples]) @ vectors
    if not total.any():
        raise UnsuitableError(f"Every frame of {path} is blank. Give a clip that shows something.")
    return unit(total)
