"""A plain checkpoint as it lies on disk: its configuration, how it wants its pictures, and its weights. No torch."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  Its import teaches NumPy bfloat16.
import numpy as np
from safetensors import safe_open
from transformers import AutoConfig, CLIPImageProcessorPil, SiglipImageProcessorPil

from kinodex.arrays import Floats
from kinodex.media.types import Framing
from kinodex.models import checkpoints

TOKEN_EMBEDDINGS = "text_model.embeddings.token_embedding.weight"
Weights = Callable[[str], Floats]
"""Gives the float32 weight of a name."""


@dataclass(frozen=True)
class Layout:
    config: Any
    framing: Framing
    scale: Floats
    """With `shift`, takes bytes to the model's pixels. Both are [3, 1, 1]."""
    shift: Floats

    @property
    def is_clip(self) -> bool:
        return bool(self.config.model_type == "clip")

    @property
    def takes_patches(self) -> bool:
        """SigLIP 2's NaFlex variants do. They are given the square grid that they were trained on."""
        return bool(self.config.model_type == "siglip2")


def read_layout(checkpoint: Path) -> Layout:
    config = AutoConfig.from_pretrained(checkpoint, local_files_only=True)
    vision = config.vision_config
    is_clip = config.model_type == "clip"
    processor = (CLIPImageProcessorPil if is_clip else SiglipImageProcessorPil).from_pretrained(checkpoint)
    side = vision.patch_size * round(vision.num_patches**0.5) if config.model_type == "siglip2" else vision.image_size
    mean = np.array(processor.image_mean, np.float32)[:, None, None]
    deviation = np.array(processor.image_std, np.float32)[:, None, None]
    return Layout(
        config=config,
        framing=Framing(side=side, centre_crop=is_clip, resample=int(processor.resample)),
        scale=np.reciprocal(255 * deviation),
        shift=-mean / deviation,
    )


def read_weights(checkpoint: Path) -> Weights:
    """Each weight is read when it is asked for, so that only the tower in hand takes memory."""
    stored: dict[str, Any] = {}
    for file in checkpoints.weight_files(checkpoint):
        if file.suffix == ".safetensors":
            stored |= dict.fromkeys(safe_open(file, "numpy").keys(), file)
        else:
            import torch

            stored |= torch.load(file, "cpu", weights_only=True)

    def read(name: str) -> Floats:
        if not isinstance(stored[name], Path):
            return stored[name].float().numpy()
        with safe_open(stored[name], "numpy", backend="pread") as opened:
            return opened.get_tensor(name).astype(np.float32, copy=False)

    return read
