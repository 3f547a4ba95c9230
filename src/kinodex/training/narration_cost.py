"""Saying what narration will take, before it starts."""

import logging
import os
import time

import torch

from kinodex.evaluation.paper_inputs import NarrationInputs
from kinodex.models import DEFAULT_CAPTIONER, downloads
from kinodex.models.checkpoints import canonical_name
from kinodex.models.dual_encoder import gpu
from kinodex.models.openvino import cpu
from kinodex.text import counted, printable

# The default captioner's: 1,024 patches through 86 million weights, then about 120 tokens through 135 million.
_OPERATIONS_A_CAPTION = 250e9
# On a GPU, the time goes on launching one token after another.
_LEAST_SECONDS_A_CAPTION = 0.03
_SIDE = 768
_log = logging.getLogger(__name__)


def announce(narration: NarrationInputs, videos: int, frames_a_video: int) -> None:
    name = canonical_name(narration.captioner)
    if os.path.isabs(name) or downloads.folder_of(name):
        getting = "which needs no download"
    else:
        getting = "which will be downloaded first" + (" (0.5 GB)" if name == DEFAULT_CAPTIONER else "")
    seconds = max(_OPERATIONS_A_CAPTION / _operations_a_second(), _LEAST_SECONDS_A_CAPTION)
    _log.warning(
        "Training starts by narrating the videos with the captioner %s, %s. At %d frames a video, %s take roughly %s "
        "here%s. Captions are kept for the next run. --set narration=false trains without them.",
        printable(name),
        getting,
        frames_a_video,
        counted(videos, "video"),
        _rough(seconds * frames_a_video * videos),
        "" if name == DEFAULT_CAPTIONER else " with the default captioner, and longer with a larger one",
    )


def _operations_a_second() -> float:
    device = gpu.accelerator() or "cpu"
    is_half = device != "cpu" or "bf16" in cpu.capabilities()
    matrix = torch.ones(_SIDE, _SIDE, device=device, dtype=torch.bfloat16 if is_half else torch.float32)
    took = []
    for _ in range(4):
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        took.append(time.perf_counter() - started)
    return 2 * _SIDE**3 / min(took)


def _rough(seconds: float) -> str:
    minutes = max(round(seconds / 60), 1)
    return counted(minutes, "minute") if minutes < 120 else counted(round(minutes / 60), "hour")
