"""Saving a graph in the fastest precision that agrees with its float32."""

import platform
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import openvino
from PIL import Image, ImageOps

from kinodex.arrays import Floats
from kinodex.errors import KinodexError
from kinodex.media.pictures import model_input
from kinodex.media.types import Framing
from kinodex.models import card
from kinodex.models.card import Precision
from kinodex.models.dual_encoder import merging_schedule
from kinodex.models.openvino import compiled, cpu, quantize

Inputs = Sequence[cpu.Arrays]
Build = Callable[[], openvino.Model]
"""Graphs are made when they are wanted, since each holds a tower's weights."""


def export_fastest(
    plain: Build,
    file: Path,
    *,
    merged: Build | None = None,
    calibration: Inputs,
    check: Inputs,
    least_agreement: float,
    is_unsteady: bool = False,
) -> tuple[Precision, Floats]:
    """Write the fastest variant whose vectors for `check` agree with those of `plain`, which are returned too.

    A picture tower `is_unsteady` if the least change makes other tokens merge. A variant may then also stray as far as
    `plain` itself does for noise that nobody could see.
    """
    noisy = _with_least_noise(check) if is_unsteady else []
    seen, vectors = quantize.observe(plain(), calibration, [*check, *noisy])
    expected = vectors[: len(check)]
    if is_unsteady:
        least_agreement *= float((vectors[len(check) :] * expected).sum(axis=-1).mean())

    def agreement_of(graph: cpu.CpuGraph) -> float:
        return float((graph.vectors(check) * expected).sum(axis=-1).mean())

    build = plain
    # Decided in float32, so that every machine decides alike.
    if merged and agreement_of(cpu.CpuGraph(merged(), "f32")) >= merging_schedule.LEAST_AGREEMENT:
        build = merged
    for floats, bits in _precisions():
        if bits and not seen:
            # The graph has no layer of a kind that is quantised.
            continue
        save(quantize.quantized(build(), seen, bits) if bits else build(), file)
        try:
            # Compiled as its users will want it, so that they need not wait.
            agreement = agreement_of(cpu.CpuGraph(file, floats, keep_compiled=True))
        except RuntimeError:
            # A processor may offer a precision, and lack a kernel in it for some layer.
            if floats == "f32" and not bits:
                raise
            agreement = 0.0
        if agreement >= least_agreement:
            chosen = Precision(
                weights="int8" if bits else floats, floats=floats, merged_tokens=build is merged, agreement=agreement
            )
            return chosen, expected
        shutil.rmtree(compiled.folder_for(file), ignore_errors=True)
    raise KinodexError("no precision agrees with the original weights")


def save(graph: openvino.Model, file: Path) -> None:
    openvino.save_model(graph, file, compress_to_fp16=False)


def picture_inputs(framing: Framing) -> tuple[Inputs, Inputs]:
    """Views of the shipped pictures: some to calibrate on, and others to check with."""
    calibration = []
    check = []
    for number, path in enumerate(sorted((card.ASSETS / "pictures").glob("*.jpg"))):
        image = Image.open(path).convert("RGB")
        width, height = image.size
        close = image.crop((width // 4, height // 8, width * 3 // 4, height * 5 // 8))
        blurred_between_bars = ImageOps.expand(image.resize((60, 45)), (0, 8))
        altered = blurred_between_bars if number % 2 else close
        calibration += [[model_input(image, framing)], [model_input(altered, framing)]]
        unseen = ImageOps.mirror(image.crop((width // 8, height // 5, width * 7 // 8, height)))
        check.append([model_input(unseen, framing)])
    return calibration, check


def _with_least_noise(pictures: Inputs) -> Inputs:
    rng = np.random.default_rng(0)
    return [[pixels ^ rng.integers(2, size=pixels.shape, dtype=np.uint8)] for (pixels,) in pictures]


def _precisions() -> Iterator[tuple[str, int | None]]:
    """Fastest first: the type of floating-point numbers, and the bits of the weights if they are integers."""
    floats = cpu.fastest_floats()
    # On Arm, OpenVINO only simulates int8.
    if "int8" in cpu.capabilities() and platform.machine().lower() in ("x86_64", "amd64"):
        yield floats, 8
        # Without VNNI, products of 8-bit weights overflow; those of 7-bit ones cannot.
        yield floats, 7
    yield floats, None
    if floats != "f32":
        yield "f32", None
