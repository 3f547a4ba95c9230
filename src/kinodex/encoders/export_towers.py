"""Prepares a search model's two towers, its tokenizer and its banks of sentences."""

import gc
import shutil
import sys
from dataclasses import astuple
from pathlib import Path

import numpy as np
import torch
import xxhash
from transformers import AutoTokenizer

from kinodex.encoders import card, checkpoints, cpu, gpu, trained
from kinodex.encoders.card import Card, Precision, TextFormat
from kinodex.encoders.precision import Inputs, export_fastest, picture_inputs
from kinodex.encoders.tokenizer import TOKENIZER_FILES, Tokenizer, tidy
from kinodex.encoders.towers import TextTower, load_towers
from kinodex.media.fingerprint import full_digest

_LEAST_PICTURE_AGREEMENT = 0.985
# A query is encoded once, so its tower can afford to be stricter.
_LEAST_TEXT_AGREEMENT = 0.995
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


def export(checkpoint: Path, folder: Path) -> None:
    base, tuning = checkpoints.base_of(checkpoint), trained.read_config(checkpoint)
    # One tower at a time: weights are mapped from their file, and let go of with the tower.
    _export_token_table(load_towers(checkpoint)[1].token_table, folder)
    gc.collect()
    text_format, text_precision = _export_texts(load_towers(checkpoint)[1], base, folder)
    gc.collect()
    tower = load_towers(checkpoint)[0]
    calibration, check = picture_inputs(tower.framing)
    if tower.clip_frames:
        calibration, check = _as_clips(calibration, tower.clip_frames), _as_clips(check, tower.clip_frames)
    graph = folder / card.PICTURE_GRAPH
    picture_precision, vectors = export_fastest(tower, calibration, check, _LEAST_PICTURE_AGREEMENT, graph)
    by_chance = vectors @ np.load(folder / card.SENTENCE_BANK).T
    facts = [full_digest(file) for file in checkpoints.weight_files(base)]
    if tuning:
        facts += [full_digest(checkpoint / trained.WEIGHTS_FILE), ascii(tuning["schedule"]).encode()]
    facts.append(ascii((astuple(tower.framing), tower.scale.tolist(), tower.shift.tolist())).encode())
    # The card goes last: it marks the folder as complete.
    Card(
        fingerprint=xxhash.xxh3_128_hexdigest(b"".join(facts)),
        checkpoint=str(checkpoint),
        accelerator=gpu.accelerator(),
        framing=tower.framing,
        clip_frames=tower.clip_frames,
        wants_even_frames=bool(tuning and tuning["schedule"]["groups"] and not tuning.get("distilled")),
        text_format=text_format,
        picture_precision=picture_precision,
        text_precision=text_precision,
        chance_cosine=float(by_chance.mean()),
        chance_spread=float(by_chance.std()),
    ).save(folder)


def _as_clips(pictures: Inputs, frames: int) -> Inputs:
    return [
        [np.stack([pictures[(first + n) % len(pictures)][0] for n in range(frames)])]
        for first in range(0, len(pictures), frames)
    ]


def _export_token_table(table: torch.Tensor, folder: Path) -> None:
    np.save(folder / card.TOKEN_TABLE, table.half().numpy())


def _export_texts(tower: TextTower, checkpoint: Path, folder: Path) -> tuple[TextFormat, Precision]:
    text_format = _export_tokenizer(checkpoint, folder, tower.length)
    tokenizer = Tokenizer(folder, text_format)
    table = np.load(folder / card.TOKEN_TABLE, mmap_mode="r")

    def inputs(texts: list[str]) -> Inputs:
        return [[ids, table[ids].astype(np.float32)] for ids in map(tokenizer, texts)]

    sentences, things = ((card.ASSETS / name).read_text().splitlines() for name in ("sentences.txt", "things.txt"))
    calibration = inputs(sentences[::16] + things[::64] + _UNUSUAL_TEXTS[::2])
    check = inputs(sentences[8::48] + _UNUSUAL_TEXTS[1::2])
    precision, _ = export_fastest(tower, calibration, check, _LEAST_TEXT_AGREEMENT, folder / card.TEXT_GRAPH)
    exported = cpu.CpuGraph(folder / card.TEXT_GRAPH, precision.floats)
    np.save(folder / card.SENTENCE_BANK, exported.vectors(inputs(sentences)))
    np.save(folder / card.THING_BANK, exported.vectors(inputs(things)))
    # Compiled now as a search will want it, so that the first one is as quick as the rest.
    cpu.CpuGraph(folder / card.TEXT_GRAPH, precision.floats, for_one_input=True, keep_compiled=True)
    return text_format, precision


def _export_tokenizer(checkpoint: Path, folder: Path, length: int) -> TextFormat:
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
        if [ids.tolist() for ids in map(Tokenizer(folder, text_format), texts)] == expected:
            return text_format
    sys.exit("its tokenizer is of an unknown kind")
