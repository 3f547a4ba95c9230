"""Choosing the quickest tokenizer that gives the same ids as a checkpoint's own."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer

from kinodex.errors import KinodexError
from kinodex.models.card import TextFormat
from kinodex.models.dual_encoder.layout import Layout
from kinodex.models.dual_encoder.tokenizer import Tokenizer, tidy

UNUSUAL_TEXTS = [
    "dog",
    "Zwei Kinder spielen im Garten, während es regnet.",
    "一个男人在厨房里切菜",
    "женщина играет на скрипке",
    "رجل يركب حصانا",
    'A sign that reads "EXIT 42" - in red/white!',
    "a wide shot of a harbour at dawn, where fishermen in yellow coats unload crates as gulls circle the boats " * 4,
    "un chat noir dort près de la fenêtre",
]


def find_tokenizer(checkpoint: Path, layout: Layout) -> tuple[bytes, TextFormat]:
    """What `Tokenizer` is made from."""
    texts = [tidy(text) for text in UNUSUAL_TEXTS]
    if layout.is_open_clip:
        from kinodex.models.dual_encoder.open_clip_towers import tokenizers_of

        own, general = tokenizers_of(checkpoint)
        expected = own(texts).tolist()
    else:
        general = AutoTokenizer.from_pretrained(checkpoint, local_files_only=True, padding_side="right")
        length = layout.config.text_config.max_position_embeddings
        expected = general(texts, padding="max_length", max_length=length, truncation=True)["input_ids"]
    # The first text is one word, so it ends in padding.
    format_for = partial(TextFormat, length=len(expected[0]), pad_id=expected[0][-1])
    for reader, stored in _readers(checkpoint, general):
        for strip in (False, True):
            text_format = format_for(reader=reader, strip_punctuation=strip)
            if [ids.tolist() for ids in map(Tokenizer(stored, text_format), texts)] == expected:
                return stored, text_format
    raise KinodexError(f"The tokenizer of {checkpoint} is of an unknown kind.")


def _readers(checkpoint: Path, general: Any) -> Iterator[tuple[str, bytes]]:
    pieces = next(checkpoint.glob("*.model"), None)
    if pieces:
        yield "sentencepiece", pieces.read_bytes()
    if hasattr(general, "backend_tokenizer"):
        yield "tokenizers", general.backend_tokenizer.to_str().encode()
