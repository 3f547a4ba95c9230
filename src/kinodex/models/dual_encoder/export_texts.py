"""Prepares a search model's text tower, its tokenizer and its banks of sentences."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
from transformers import AutoTokenizer

from kinodex.errors import KinodexError
from kinodex.methods.whitening import Sharpening
from kinodex.models import card
from kinodex.models.card import Precision, TextFormat
from kinodex.models.dual_encoder import graphs
from kinodex.models.dual_encoder.layout import TOKEN_EMBEDDINGS, Layout, Weights
from kinodex.models.dual_encoder.tokenizer import TOKENIZER_FILES, Tokenizer, tidy
from kinodex.models.openvino import cpu
from kinodex.models.openvino.precision import Inputs, export_fastest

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


def export_texts(checkpoint: Path, layout: Layout, weights: Weights, folder: Path) -> tuple[TextFormat, Precision]:
    np.save(folder / card.TOKEN_TABLE, weights(TOKEN_EMBEDDINGS).astype(np.float16, order="C"))
    table = np.load(folder / card.TOKEN_TABLE, mmap_mode="r")
    length = layout.config.text_config.max_position_embeddings
    text_format, tokenizer = _export_tokenizer(checkpoint, folder, length)

    def inputs(texts: list[str]) -> Inputs:
        return [[ids, table[ids].astype(np.float32)] for ids in map(tokenizer, texts)]

    sentences = (card.ASSETS / "sentences.txt").read_text().splitlines()
    things = (card.ASSETS / "things.txt").read_text().splitlines()
    file = folder / card.TEXT_GRAPH
    precision, _ = export_fastest(
        partial(graphs.text_graph, layout, weights, tokenizer.end_id),
        file,
        calibration=inputs(sentences[::16] + things[::64] + _UNUSUAL_TEXTS[::2]),
        check=inputs(sentences[8::48] + _UNUSUAL_TEXTS[1::2]),
        least_agreement=_LEAST_AGREEMENT,
    )
    exported = cpu.CpuGraph(file, precision.floats, keep_compiled=True)
    sentence_bank = exported.vectors(inputs(sentences))
    thing_bank = exported.vectors(inputs(things))
    np.save(folder / card.SENTENCE_BANK, sentence_bank)
    np.save(folder / card.THING_BANK, thing_bank)
    np.savez(folder / card.SHARPENING, *Sharpening.fit(np.vstack([sentence_bank, thing_bank])))
    # Compiled now as a search will want it, so that the first one is as quick as the rest.
    cpu.CpuGraph(file, precision.floats, for_one_input=True, keep_compiled=True)
    return text_format, precision


def _export_tokenizer(checkpoint: Path, folder: Path, length: int) -> tuple[TextFormat, Tokenizer]:
    """Keep the quickest tokenizer that gives the same ids as transformers' own."""
    reference = AutoTokenizer.from_pretrained(checkpoint, local_files_only=True, padding_side="right")
    texts = [tidy(text) for text in _UNUSUAL_TEXTS]
    expected = reference(texts, padding="max_length", max_length=length, truncation=True)["input_ids"]
    formats = []
    format_for = partial(TextFormat, length=length, pad_id=reference.pad_token_id)
    pieces = next(checkpoint.glob("*.model"), None)
    if pieces:
        shutil.copyfile(pieces, folder / TOKENIZER_FILES["sentencepiece"])
        formats += [format_for(reader="sentencepiece", strip_punctuation=strip) for strip in (False, True)]
    if hasattr(reference, "backend_tokenizer"):
        reference.backend_tokenizer.save(str(folder / TOKENIZER_FILES["tokenizers"]), pretty=False)
        formats.append(format_for(reader="tokenizers", strip_punctuation=False))
    for text_format in formats:
        tokenizer = Tokenizer((folder / TOKENIZER_FILES[text_format.reader]).read_bytes(), text_format)
        if [ids.tolist() for ids in map(tokenizer, texts)] == expected:
            return text_format, tokenizer
    raise KinodexError("its tokenizer is of an unknown kind")
