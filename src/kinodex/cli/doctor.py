"""`kinodex doctor`."""

import shutil
from importlib.metadata import version

import typer

from kinodex import extras
from kinodex.cli.options import Context, JsonOption, LibraryOption, begin
from kinodex.cli.output import print_json, show
from kinodex.cores import usable_cores
from kinodex.errors import LibraryBusyError
from kinodex.library import Library
from kinodex.models import DEFAULT_MODEL, cache
from kinodex.models.card import CARD_FILE, Card
from kinodex.models.model import towers_of
from kinodex.models.openvino import cpu


def doctor(context: Context, library: LibraryOption = None, as_json: JsonOption = False) -> None:
    """Show the runtime, precision and decoder, and what would be faster. Check the library and rebuild its caches."""
    from kinodex.media.decoding.source import describe_decoder

    opened, as_json = begin(context, library, as_json)
    name = opened.model_name or DEFAULT_MODEL
    prepared = cache.prepared_folder(towers_of(name))
    card = Card.load(prepared) if (prepared / CARD_FILE).exists() else None
    on_gpu = card and card.accelerator
    health, sound = _health(opened)
    findings = {
        "processor": f"{cpu.processor_name()}, {usable_cores()} cores",
        "model": name,
        "runtime": f"torch {version('torch')} on {on_gpu}" if on_gpu else f"OpenVINO {version('openvino')} on the CPU",
        "precision": "float16" if on_gpu else str(card.picture_precision) if card else "chosen by the first `index`",
        "decoder": describe_decoder(),
        "cache": str(cache.cache_folder()),
        "library": f"{opened.folder}: {health}",
        "faster": " ".join(_advice(card)),
    }
    if as_json:
        print_json([findings])
    else:
        for topic, finding in findings.items():
            show((f"{topic:9}", "bold"), finding)
    raise typer.Exit(0 if sound else 1)


def _health(library: Library) -> tuple[str, bool]:
    try:
        problems = library.check()
    except LibraryBusyError:
        return "sound; being indexed, so its caches were left alone", True
    if problems:
        return f"damaged ({'; '.join(problems[:3])}). Restore it from a backup, or index into a new folder.", False
    return "sound; caches rebuilt" if library.model_name else "empty", True


def _advice(card: Card | None) -> list[str]:
    advice = []
    if not (card and card.accelerator):
        if shutil.which("nvidia-smi") and not extras.is_installed("torch"):
            advice.append(f"There is an NVIDIA driver, but nothing to use it. {extras.advice('torch')}.")
        elif shutil.which("nvidia-smi") and card:
            advice.append("There is an NVIDIA driver, but torch could not use it: install a CUDA build of torch.")
        else:
            advice.append("On a CPU, speed grows with the cores. With torch, a CUDA or Apple GPU is used by itself.")
        if "bf16" not in cpu.capabilities():
            advice.append("A CPU with AVX-512 VNNI and BF16, or with AMX, encodes faster per core.")
    advice.append("`index --effort fast` encodes fewer frames, and finds a little less.")
    return advice
