"""The contract for an encoder, which `tests/test_encoders.py` holds every implementation to."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from kinodex.arrays import Floats, Pixels
from kinodex.media.types import Framing


class Sentence(NamedTuple):
    text: str
    vector: Floats
    tokens: Floats
    """A vector for each token that is not padding [tokens, width]."""


@runtime_checkable
class Encoder(Protocol):
    """Pictures and sentences to float32 unit vectors in one space.

    A vector depends on its own picture, clip or sentence alone, and never on its batch. Any thread may call.
    """

    @property
    def fingerprint(self) -> str:
        """The same for two encoders only if their vectors may be mixed, on whatever machine each runs."""

    @property
    def framing(self) -> Framing:
        """How a picture is to be fitted into the square [side, side, 3] that is given here."""

    def encode_pictures(self, pictures: Sequence[Pixels]) -> Floats:
        """[count, width] from unrelated pictures."""

    def encode_clips(self, clips: Sequence[Sequence[Pixels]]) -> Floats:
        """[pictures, width] for all the pictures of each clip in turn. A tower may look at a clip's together."""

    def encode_texts(self, texts: Sequence[str]) -> Floats:
        """[count, width]. Letter case and spacing do not count. Words past the model's length are left out."""

    def encode_sentences(self, texts: Sequence[str]) -> list[Sentence]:
        """The same vectors, with those of their tokens."""
