"""What is known about a model once it has been prepared for this machine."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from kinodex.media.types import Framing

CARD_FILE = "card.json"
PICTURE_GRAPH = "pictures.xml"
TEXT_GRAPH = "texts.xml"
TOKEN_TABLE = "tokens.npy"
SENTENCE_BANK = "sentences.npy"
THING_BANK = "things.npy"
SHARPENING = "sharpening.npz"
ASSETS = Path(__file__).with_name("assets")


def generic_texts() -> tuple[list[str], list[str]]:
    """The sentences, and the names of things, that stand for whatever a query might have been."""
    return (ASSETS / "sentences.txt").read_text().splitlines(), (ASSETS / "things.txt").read_text().splitlines()


@dataclass(frozen=True)
class Precision:
    """How an exported tower runs."""

    weights: str
    """`int8`, or the same as `floats`."""
    floats: str
    merged_tokens: bool
    agreement: float
    """Mean cosine to float32 on inputs that calibration did not see."""

    def __str__(self) -> str:
        mixed = self.weights if self.weights == self.floats else f"{self.weights} with {self.floats}"
        merging = ", merged tokens" if self.merged_tokens else ""
        return f"{mixed}{merging} (cosine {self.agreement:.3f} to float32)"


@dataclass(frozen=True)
class TextFormat:
    reader: str
    """`sentencepiece` or `tokenizers`."""
    length: int
    pad_id: int
    strip_punctuation: bool


@dataclass(frozen=True)
class Card:
    fingerprint: str
    """Of the weights, their preprocessing and token merging. Vectors with different fingerprints never mix."""
    checkpoint: str
    framing: Framing
    clip_frames: int | None
    """How many frames the picture tower takes together, or None if it takes plain pictures."""
    wants_even_frames: bool
    text_format: TextFormat
    picture_precision: Precision
    text_precision: Precision
    chance_cosine: float
    """The mean cosine between unrelated pictures and sentences, which differs from one family of models to another."""
    chance_spread: float
    """Its standard deviation."""

    def save(self, folder: Path) -> None:
        (folder / CARD_FILE).write_text(json.dumps(asdict(self), indent=2))

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        nested = {
            "framing": Framing,
            "text_format": TextFormat,
            "picture_precision": Precision,
            "text_precision": Precision,
        }
        return cls(**fields | {name: kind(**fields[name]) for name, kind in nested.items()})
