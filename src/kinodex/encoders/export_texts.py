"""Prepares a search model's text tower, its tokenizer and its banks of sentences."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
from transformers import AutoTokenizer

from kinodex.encoders import card, cpu, networks
from kinodex.encoders.card import TextFormat
from kinodex.encoders.layout import TOKEN_EMBEDDINGS, Layout, Weights
from kinodex.encoders.precision import Inputs, export_fastest
from kinodex.encoders.tokenizer import TOKENIZER_FILES, Tokenizer, tidy
from kinodex.errors import KinodexError

# A query is encoded once, so its tower can afford to be stricter than the pictures'.
_LEAST_AGREEMENT = 0.995
_UNUSUAL_TEXTS = [
    "dog",
    "Zwei Kinder spielen im Garten, während es regnet.",
    "一个男人在厨房里切菜",
    "женщина играет на скрипке",
    "رجل يركب حصانا",
    'A sign that reads "EXIT 42" - in red/white!',
    "a wide shot of a harbour at dawn, where fishermen in yellow coats unload crates as gulls circle the boats " * 4,
    "un chat noir dort près de la fenêtre",
]


class TextExport:
    """Writes the tower when it is made."""

    def __init__(self, checkpoint: Path, layout: Layout, weights: Weights, folder: Path) -> None:
        self._folder, self._file = folder, folder / card.TEXT_GRAPH
        np.save(folder / card.TOKEN_TABLE, weights(TOKEN_EMBEDDINGS).astype(np.float16))
        length = layout.config.text_config.max_position_embeddings
        self.format, self._tokenizer = _export_tokenizer(checkpoint, folder, length)
        calibration = self._inputs(_lines("sentences.txt")[::16] + _lines("things.txt")[::64] + _UNUSUAL_TEXTS[::2])
        check = self._inputs(_lines("sentences.txt")[8::48] + _UNUSUAL_TEXTS[1::2])
        build = partial(networks.text_graph, layout, weights, self._tokenizer.end_id)
        self.precision, _ = export_fastest(build, None, calibration, check, _LEAST_AGREEMENT, self._file)

    def write_banks(self) -> None:
        tower = cpu.CpuGraph(self._file, self.precision.floats, keep_compiled=True)
        for source, bank in (("sentences.txt", card.SENTENCE_BANK), ("things.txt", card.THING_BANK)):
            np.save(self._folder / bank, tower.vectors(self._inputs(_lines(source))))
        # Compiled now as a search will want it, so that the first one is as quick as the rest.
        cpu.CpuGraph(self._file, self.precision.floats, for_one_input=True, keep_compiled=True)

    def _inputs(self, texts: list[str]) -> Inputs:
        table = np.load(self._folder / card.TOKEN_TABLE, mmap_mode="r")
        return [[ids, table[ids].astype(np.float32)] for ids in map(self._tokenizer, texts)]


def _lines(asset: str) -> list[str]:
    return (card.ASSETS / asset).read_text().splitlines()


def _export_tokenizer(checkpoint: Path, folder: Path, length: int) -> tuple[TextFormat, Tokenizer]:
    """Keep the quickest tokenizer that gives the same ids as transformers' own."""
    reference = AutoTokenizer.from_pretrained(checkpoint, local_files_only=True, padding_side="right")
    texts = [tidy(text) for text in _UNUSUAL_TEXTS]
    expected = reference(texts, padding="max_length", max_length=length, truncation=True)["input_ids"]
    formats = []
    if pieces := next(checkpoint.glob("*.model"), None):
        shutil.copyfile(pieces, folder / TOKENIZER_FILES["sentencepiece"])
        formats += [TextFormat("sentencepiece", length, reference.pad_token_id, strip) for strip in (False, True)]
    if hasattr(reference, "backend_tokenizer"):
        reference.backend_tokenizer.save(str(folder / TOKENIZER_FILES["tokenizers"]), pretty=False)
        formats.append(TextFormat("tokenizers", length, reference.pad_token_id, False))
    for text_format in formats:
        tokenizer = Tokenizer(folder, text_format)
        if [ids.tolist() for ids in map(tokenizer, texts)] == expected:
            return text_format, tokenizer
    raise KinodexError("its tokenizer is of an unknown kind")
