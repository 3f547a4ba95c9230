"""Saving a graph in the fastest precision that agrees with its float32."""

import platform
import shutil
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path

import openvino
from PIL import Image, ImageOps

from kinodex.arrays import Floats
from kinodex.errors import KinodexError
from kinodex.media.pictures import model_input
from kinodex.media.types import Framing
from kinodex.models import card
from kinodex.models.card import Precision
from kinodex.models.openvino import cpu, quantize

Inputs = Sequence[cpu.Arrays]
Build = Callable[[], openvino.Model]
"""Graphs are made when they are wanted, since each holds a tower's weights."""


def export_fastest(
    plain: Build, thinned: Build | None, calibration: Inputs, check: Inputs, least_agreement: float, file: Path
) -> tuple[Precision, Floats]:
    """Write the fastest variant whose vectors for `check` agree with those of `plain`, which are returned too."""
    seen, expected = quantize.observe(plain(), calibration, check)
    for (weights, floats, bits), build in product(_precisions(), filter(None, (thinned, plain))):
        save(quantize.quantized(build(), seen, bits) if bits else build(), file)
        # Compiled as its users will want it, so that they need not wait.
        found = cpu.CpuGraph(file, floats, keep_compiled=True).vectors(check)
        if (agreement := float((found * expected).sum(axis=-1).mean())) >= least_agreement:
            return Precision(weights, floats, build is thinned, agreement), expected
        shutil.rmtree(cpu.compiled_folder(file))
    raise KinodexError("no precision agrees with the original weights")


def save(graph: openvino.Model, file: Path) -> None:
    openvino.save_model(graph, file, compress_to_fp16=False)


def picture_inputs(framing: Framing) -> tuple[Inputs, Inputs]:
    """Views of the shipped pictures: some to calibrate on, and others to check with."""
    calibration, check = [], []
    for number, path in enumerate(sorted((card.ASSETS / "pictures").glob("*.jpg"))):
        image = Image.open(path).convert("RGB")
        width, height = image.size
        close = image.crop((width // 4, height // 8, width * 3 // 4, height * 5 // 8))
        blurred_between_bars = ImageOps.expand(image.resize((60, 45)), (0, 8))
        calibration += [[model_input(view, framing)] for view in (image, (close, blurred_between_bars)[number % 2])]
        unseen = ImageOps.mirror(image.crop((width // 8, height // 5, width * 7 // 8, height)))
        check.append([model_input(unseen, framing)])
    return calibration, check


def _precisions() -> Iterator[tuple[str, str, int | None]]:
    """Fastest first: the weights' type, that of the other numbers, and the bits of integer weights."""
    floats = cpu.fastest_floats()
    # On Arm, OpenVINO only simulates int8.
    if "int8" in cpu.capabilities() and platform.machine().lower() in ("x86_64", "amd64"):
        # Without VNNI, products of 8-bit weights overflow; those of 7-bit ones cannot.
        yield from (("int8", floats, bits) for bits in (8, 7))
    yield from ((precision, precision, None) for precision in dict.fromkeys((floats, "f32")))
