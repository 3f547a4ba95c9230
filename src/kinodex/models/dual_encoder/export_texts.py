"""Prepares a search model's text tower, its tokenizer and its banks of sentences."""

from pathlib import Path

import numpy as np

from kinodex.arrays import Floats
from kinodex.methods.whitening import Sharpening
from kinodex.models import card
from kinodex.models.card import Precision
from kinodex.models.dual_encoder.find_tokenizer import UNUSUAL_TEXTS
from kinodex.models.dual_encoder.tokenizer import Tokenizer
from kinodex.models.openvino import cpu
from kinodex.models.openvino.precision import Build, Inputs, export_fastest

# A query is encoded once, so its tower can afford to be stricter than the pictures'.
_LEAST_AGREEMENT = 0.995


def export_texts(graph: Build, embeddings: Floats, tokenizer: Tokenizer, folder: Path) -> Precision:
    np.save(folder / card.TOKEN_TABLE, embeddings.astype(np.float16, order="C"))
    del embeddings
    table = np.load(folder / card.TOKEN_TABLE, mmap_mode="r")

    def inputs(texts: list[str]) -> Inputs:
        return [[ids, table[ids].astype(np.float32)] for ids in map(tokenizer, texts)]

    sentences, things = card.generic_texts()
    file = folder / card.TEXT_GRAPH
    precision, _ = export_fastest(
        graph,
        file,
        calibration=inputs(sentences[::16] + things[::64] + UNUSUAL_TEXTS[::2]),
        check=inputs(sentences[8::48] + UNUSUAL_TEXTS[1::2]),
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
    return precision
