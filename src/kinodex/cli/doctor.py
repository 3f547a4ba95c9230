"""`kinodex doctor`."""

from importlib.metadata import version

import typer

from kinodex.cli.options import Context, JsonOption, LibraryOption, begin
from kinodex.cli.output import print_json, show
from kinodex.cores import usable_cores
from kinodex.errors import KinodexError, LibraryBusyError
from kinodex.library import Library
from kinodex.models import DEFAULT_MODEL, cache, checkup, devices
from kinodex.models.card import Card
from kinodex.models.openvino import cpu
from kinodex.text import counted

_NAMED = 3


def doctor(context: Context, library: LibraryOption = None, as_json: JsonOption = False) -> None:
    """Check the library and the cached models, and repair what can be. Show how Kinodex runs on this machine.

    Example: kinodex doctor
    """
    from kinodex.media.decoding.source import describe_decoder

    opened, as_json = begin(context, library, as_json)
    name = opened.model_name or DEFAULT_MODEL
    try:
        cache_health = _mend_cache(name)
        card = checkup.prepared_card(name)
        cache_is_intact = True
    except KinodexError as error:
        cache_health = f"damaged. {error}"
        card = None
        cache_is_intact = False
    library_health, library_is_intact = _check_library(opened)
    gpu = devices.find_gpu()
    findings = {
        "processor": f"{cpu.processor_name()}, {usable_cores()} cores",
        "model": name,
        "runtime": _runtime(gpu),
        "precision": _precision(card, gpu),
        "decoder": describe_decoder(),
        "cache": f"{cache.cache_folder()}: {cache_health}",
        "library": f"{opened.folder}: {library_health}",
        "faster": " ".join(_advice(gpu)),
    }
    if as_json:
        print_json([findings])
    else:
        for topic, finding in findings.items():
            show((f"{topic:9}", "bold"), finding)
    raise typer.Exit(0 if library_is_intact and cache_is_intact else 1)


def _mend_cache(name: str) -> str:
    damaged = checkup.mend_cache(name)
    if not damaged:
        return "no damage found"
    names = ", ".join(file.name for file in damaged[:_NAMED])
    return f"found {counted(damaged, 'damaged file')} ({names}), and repaired the cache"


def _check_library(library: Library) -> tuple[str, bool]:
    try:
        problems = library.check()
    except LibraryBusyError:
        return "no damage found; it is being indexed, so its search index was not rebuilt", True
    if problems:
        listed = "; ".join(problems[:_NAMED])
        return f"damaged ({listed}). Restore it from a backup, or index into a new folder.", False
    return "no damage found" if library.model_name else "empty", True


def _runtime(gpu: str | None) -> str:
    if gpu:
        return f"torch {version('torch')} on {gpu}"
    return f"OpenVINO {version('openvino')} on the CPU"


def _precision(card: Card | None, gpu: str | None) -> str:
    if card is None:
        return "chosen by the first `index`"
    if gpu:
        return "float16, merged tokens" if card.picture_precision.merged_tokens else "float16"
    return str(card.picture_precision)


def _advice(gpu: str | None) -> list[str]:
    advice = []
    if not gpu:
        in_general = "On a CPU, speed grows with the cores. With torch, a CUDA or Apple GPU is used by itself"
        advice.append(f"{devices.advice_on_idle_gpu() or in_general}.")
        if "bf16" not in cpu.capabilities():
            advice.append("A CPU with AVX-512 VNNI and BF16, or with AMX, encodes faster per core.")
    advice.append("`index --effort fast` encodes fewer frames, and finds a little less.")
    return advice
