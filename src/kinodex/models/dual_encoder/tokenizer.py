"""Text to token ids, without importing transformers."""

import string
import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kinodex.models.card import TextFormat

TOKENIZER_FILES = {"sentencepiece": "tokenizer.model", "tokenizers": "tokenizer.json"}
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def tidy(text: str) -> str:
    """Text as these models were trained on it. SigLIP 2 fails silently on capitals."""
    whole_characters = text.encode(errors="replace").decode()
    return " ".join(unicodedata.normalize("NFC", whole_characters).lower().split())


class Tokenizer:
    def __init__(self, stored: bytes, text_format: TextFormat) -> None:
        """`stored` is the contents of its reader's file."""
        self._format = text_format
        # SentencePiece loads SigLIP 2's vocabulary in a fortieth of the time, so it is used wherever it agrees.
        if text_format.reader == "sentencepiece":
            from sentencepiece import SentencePieceProcessor

            pieces = SentencePieceProcessor(model_proto=stored)
            self._encode = lambda text: pieces.encode(text, add_eos=True)
        else:
            import tokenizers

            general = tokenizers.Tokenizer.from_buffer(stored)
            general.no_padding()
            general.no_truncation()
            self._encode = lambda text: general.encode(text).ids

    @property
    def end_id(self) -> int:
        return int(self._encode("")[-1])

    def __call__(self, text: str) -> NDArray[np.int64]:
        return self._padded(self.unpadded(text))

    def batch(self, texts: Sequence[str], most: int | None = None) -> tuple[NDArray[np.int64], list[int]]:
        """[count, length], and how many of each text's ids are not padding."""
        each = [self.unpadded(text, most) for text in texts]
        return np.stack([self._padded(ids) for ids in each]), [len(ids) for ids in each]

    def unpadded(self, text: str, most: int | None = None) -> list[int]:
        """The ids of as much as the tower reads, or fewer if `most` says so. The last is always the end of text."""
        if self._format.strip_punctuation:
            text = text.translate(_NO_PUNCTUATION)
        *words, end = self._encode(tidy(text))
        length = min(self._format.length, most or self._format.length)
        return [*words[: length - 1], end]

    def _padded(self, ids: list[int]) -> NDArray[np.int64]:
        """Exactly `length` ids: SigLIP pools the last position, so padding is part of its input."""
        padding = [self._format.pad_id] * (self._format.length - len(ids))
        return np.array(ids + padding, np.int64)
