"""Exporting a torch module to OpenVINO, in the fastest precision that agrees with it."""

import platform
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import openvino
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps

from kinodex.encoders import card, cpu, quantize
from kinodex.encoders.card import Precision
from kinodex.encoders.towers import MergingEncoder
from kinodex.media.pictures import model_input
from kinodex.media.types import Floats, Framing

Inputs = Sequence[Sequence[NDArray[Any]]]


def write_graph(
    module: torch.nn.Module, arguments: Sequence[NDArray[Any]], graph: Path, *, freeze: bool = False
) -> None:
    """For one input at a time, of the shapes of `arguments`, which are given without their batch axis.

    `freeze` lets the converter take any arrangement of modules, but would turn int8 weights back into floats.
    """
    example = tuple(torch.tensor(argument[None]) for argument in arguments)
    traced = torch.jit.trace(module, example, check_trace=False)
    traced = torch.jit.freeze(traced.eval()) if freeze else traced
    converted = openvino.convert_model(traced, example_input=example, input=[list(x.shape) for x in example])
    openvino.save_model(converted, graph, compress_to_fp16=False)


def export_fastest(
    tower: Any, calibration: Inputs, check: Inputs, least_agreement: float, graph: Path
) -> tuple[Precision, Floats]:
    """Write the fastest variant that agrees with torch's float32, whose vectors are returned too."""
    expected = _run(tower, check)
    for weights, floats, merged in _variants(tower, calibration):
        write_graph(tower, check[0], graph)
        agreement = float((cpu.CpuGraph(graph, floats).vectors(check) * expected).sum(axis=-1).mean())
        if agreement >= least_agreement:
            return Precision(weights, floats, merged, agreement), expected
    sys.exit("no precision agrees with the original weights")


def picture_inputs(framing: Framing) -> tuple[Inputs, Inputs]:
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


def _variants(tower: Any, calibration: Inputs) -> Iterator[tuple[str, str, bool]]:
    """Turns the tower into each variant in turn, fastest first, and yields its weights, floats and merging."""
    plain, floats = tower.backbone.encoder, cpu.fastest_floats()
    precisions: list[tuple[str, str, AbstractContextManager[None]]] = []
    # On Arm, OpenVINO only simulates int8.
    if "int8" in cpu.capabilities() and platform.machine().lower() in ("x86_64", "amd64"):
        seen = quantize.observe(plain, lambda: _run(tower, calibration))
        # Without VNNI, products of 8-bit weights overflow; those of 7-bit ones cannot.
        precisions += [("int8", floats, quantize.quantized(plain, seen, bits)) for bits in (8, 7)]
    precisions += [(precision, precision, nullcontext()) for precision in dict.fromkeys((floats, "f32"))]
    for weights, floats, layers in precisions:
        with layers:
            for merged in (True, False) if tower.may_merge else (False,):
                tower.backbone.encoder = MergingEncoder(plain).eval() if merged else plain
                yield weights, floats, merged


def _run(tower: torch.nn.Module, inputs: Inputs) -> Floats:
    outputs = [tower(*(torch.tensor(argument[None]) for argument in arguments)) for arguments in inputs]
    return cpu.unit(np.concatenate([each[0] if isinstance(each, tuple) else each for each in outputs]))
