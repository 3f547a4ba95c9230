"""Prepares a checkpoint for this machine: `python -m kinodex.encoders.export CHECKPOINT FOLDER`."""

import gc
import platform
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
import openvino
import torch
import xxhash
from numpy.typing import NDArray
from PIL import Image, ImageOps
from transformers import AutoTokenizer

from kinodex.encoders import card, checkpoints, cpu, gpu, quantize
from kinodex.encoders.card import Card, Precision, TextFormat
from kinodex.encoders.tokenizer import TOKENIZER_FILES, Tokenizer, tidy
from kinodex.encoders.towers import MergingEncoder, PictureTower, TextTower, load_towers
from kinodex.lifeline import exit_with_parent
from kinodex.media.fingerprint import full_digest
from kinodex.media.pictures import model_input
from kinodex.media.types import Floats, Framing

Inputs = Sequence[Sequence[NDArray[Any]]]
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
    # One tower at a time: weights are mapped from their file, and let go of with the tower.
    _export_token_table(load_towers(checkpoint)[1].token_table, folder)
    gc.collect()
    text_format, text_precision = _export_texts(load_towers(checkpoint)[1], checkpoint, folder)
    gc.collect()
    tower = load_towers(checkpoint)[0]
    calibration, check = _picture_inputs(tower.framing)
    graph = folder / card.PICTURE_GRAPH
    picture_precision, vectors = _export_fastest(tower, calibration, check, _LEAST_PICTURE_AGREEMENT, graph)
    by_chance = vectors @ np.load(folder / card.SENTENCE_BANK).T
    facts = [full_digest(file) for file in checkpoints.weight_files(checkpoint)]
    facts.append(ascii((astuple(tower.framing), tower.scale.tolist(), tower.shift.tolist())).encode())
    # The card goes last: it marks the folder as complete.
    Card(
        fingerprint=xxhash.xxh3_128_hexdigest(b"".join(facts)),
        checkpoint=str(checkpoint),
        accelerator=gpu.accelerator(),
        framing=tower.framing,
        text_format=text_format,
        picture_precision=picture_precision,
        text_precision=text_precision,
        chance_cosine=float(by_chance.mean()),
        chance_spread=float(by_chance.std()),
    ).save(folder)


def _picture_inputs(framing: Framing) -> tuple[Inputs, Inputs]:
    """Views of the shipped pictures: some to calibrate on, and others to check with."""
    calibration, check = [], []
    for path in sorted((card.ASSETS / "pictures").glob("*.jpg")):
        image = Image.open(path).convert("RGB")
        width, height = image.size
        close = image.crop((width // 4, height // 8, width * 3 // 4, height * 5 // 8))
        blurred_between_bars = ImageOps.expand(image.resize((60, 45)), (0, 8))
        calibration += [[model_input(view, framing)] for view in (image, close, blurred_between_bars)]
        unseen = ImageOps.mirror(image.crop((width // 8, height // 5, width * 7 // 8, height)))
        check.append([model_input(unseen, framing)])
    return calibration, check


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
    precision, _ = _export_fastest(tower, calibration, check, _LEAST_TEXT_AGREEMENT, folder / card.TEXT_GRAPH)
    exported = cpu.CpuTower(folder / card.TEXT_GRAPH, precision.floats)
    np.save(folder / card.SENTENCE_BANK, exported(inputs(sentences)))
    np.save(folder / card.THING_BANK, exported(inputs(things)))
    # Compiled now as a search will want it, so that the first one is as quick as the rest.
    cpu.CpuTower(folder / card.TEXT_GRAPH, precision.floats, for_one_input=True, keep_compiled=True)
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


def _export_fastest(
    tower: PictureTower | TextTower, calibration: Inputs, check: Inputs, least_agreement: float, graph: Path
) -> tuple[Precision, Floats]:
    """Write the fastest variant that agrees with torch's float32, whose vectors are returned too."""
    expected = _run(tower, check)
    example = tuple(torch.tensor(argument[None]) for argument in check[0])
    for weights, floats, merged in _variants(tower, calibration):
        traced = torch.jit.trace(tower, example, check_trace=False)
        converted = openvino.convert_model(traced, example_input=example, input=[list(x.shape) for x in example])
        openvino.save_model(converted, graph, compress_to_fp16=False)
        del traced, converted
        agreement = float((cpu.CpuTower(graph, floats)(check) * expected).sum(axis=1).mean())
        if agreement >= least_agreement:
            return Precision(weights, floats, merged, agreement), expected
    sys.exit("no precision agrees with the original weights")


def _variants(tower: PictureTower | TextTower, calibration: Inputs) -> Iterator[tuple[str, str, bool]]:
    """Turns the tower into each variant in turn, fastest first, and yields its weights, floats and merging."""
    native, plain = cpu.capabilities(), tower.backbone.encoder
    floats = "bf16" if "bf16" in native else "f16" if "fp16" in native else "f32"
    precisions: list[tuple[str, str, AbstractContextManager[None]]] = []
    # On Arm, OpenVINO only simulates int8.
    if "int8" in native and platform.machine().lower() in ("x86_64", "amd64"):
        seen = quantize.observe(plain, lambda: _run(tower, calibration))
        # Without VNNI, products of 8-bit weights overflow; those of 7-bit ones cannot.
        precisions += [("int8", floats, quantize.quantized(plain, seen, bits)) for bits in (8, 7)]
    precisions += [(precision, precision, nullcontext()) for precision in dict.fromkeys((floats, "f32"))]
    for weights, floats, layers in precisions:
        with layers:
            for merged in (True, False) if isinstance(tower, PictureTower) else (False,):
                tower.backbone.encoder = MergingEncoder(plain).eval() if merged else plain
                yield weights, floats, merged


def _run(tower: torch.nn.Module, inputs: Inputs) -> Floats:
    vectors = [tower(*(torch.tensor(argument[None]) for argument in arguments)) for arguments in inputs]
    return torch.nn.functional.normalize(torch.cat(vectors)).numpy()


if __name__ == "__main__":
    exit_with_parent()
    with torch.no_grad():
        export(Path(sys.argv[1]), Path(sys.argv[2]))
