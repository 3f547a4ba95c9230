"""A plain checkpoint as it lies on disk: its configuration, how it wants its pictures, and its weights. No torch."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  Its import teaches NumPy bfloat16.
import numpy as np
from PIL import Image
from safetensors import safe_open
from transformers import AutoConfig, CLIPImageProcessorPil, SiglipImageProcessorPil
from transformers.utils import logging

from kinodex.arrays import Floats
from kinodex.errors import KinodexError
from kinodex.media.types import Framing
from kinodex.models import checkpoints

TOKEN_EMBEDDINGS = "text_model.embeddings.token_embedding.weight"
Weights = Callable[[str], Floats]
"""Gives the float32 weight of a name."""
_OPEN_CLIP_PREPROCESSING = {
    "mean": CLIPImageProcessorPil.image_mean,
    "std": CLIPImageProcessorPil.image_std,
    "interpolation": "bicubic",
    "resize_mode": "shortest",
}


@dataclass(frozen=True)
class Layout:
    config: Any
    """transformers' own, or the `model_cfg` of a checkpoint in OpenCLIP's format."""
    framing: Framing
    scale: Floats
    """With `shift`, takes bytes to the model's pixels. Both are [3, 1, 1]."""
    shift: Floats

    @property
    def is_open_clip(self) -> bool:
        return isinstance(self.config, dict)

    @property
    def is_clip(self) -> bool:
        return not self.is_open_clip and self.config.model_type == "clip"

    @property
    def is_siglip(self) -> bool:
        return not (self.is_open_clip or self.is_clip)

    @property
    def takes_patches(self) -> bool:
        """SigLIP 2's NaFlex variants do. They are given the square grid that they were trained on."""
        return self.is_siglip and self.config.model_type == "siglip2"


def read_layout(checkpoint: Path) -> Layout:
    if checkpoints.model_type(checkpoint) == "open_clip":
        return _open_clip_layout(checkpoint / checkpoints.OPEN_CLIP_CONFIG)
    # It would warn of token ids in the default model that nothing uses.
    logging.set_verbosity_error()
    config = AutoConfig.from_pretrained(checkpoint, local_files_only=True)
    vision = config.vision_config
    is_clip = config.model_type == "clip"
    processor = (CLIPImageProcessorPil if is_clip else SiglipImageProcessorPil).from_pretrained(checkpoint)
    side = vision.patch_size * round(vision.num_patches**0.5) if config.model_type == "siglip2" else vision.image_size
    framing = Framing(side=side, centre_crop=is_clip, resample=int(processor.resample))
    return _layout(config, framing, processor.image_mean, processor.image_std)


def _open_clip_layout(file: Path) -> Layout:
    try:
        stored = json.loads(file.read_bytes())
        config = stored["model_cfg"]
        sides = set(np.ravel(config["vision_cfg"].get("image_size", 224)).tolist())
        preprocessing = _OPEN_CLIP_PREPROCESSING | stored.get("preprocess_cfg", {})
    except (ValueError, KeyError, TypeError) as error:
        raise KinodexError(f"{file} describes no picture tower. Give a checkpoint as OpenCLIP writes it.") from error
    if config.get("text_cfg", {}).get("hf_model_name"):
        raise KinodexError(f"{file} takes its text tower from transformers. Give a model with OpenCLIP's own.")
    if len(sides) > 1 or preprocessing["resize_mode"] not in ("shortest", "squash"):
        raise KinodexError(f"{file} asks for padded or oblong pictures. Give a model that takes squares.")
    is_bilinear = preprocessing["interpolation"] == "bilinear"
    framing = Framing(
        side=sides.pop(),
        centre_crop=preprocessing["resize_mode"] == "shortest",
        resample=int(Image.Resampling.BILINEAR if is_bilinear else Image.Resampling.BICUBIC),
    )
    return _layout(config, framing, preprocessing["mean"], preprocessing["std"])


def _layout(config: Any, framing: Framing, mean: Sequence[float], deviation: Sequence[float]) -> Layout:
    means = np.array(mean, np.float32)[:, None, None]
    deviations = np.array(deviation, np.float32)[:, None, None]
    return Layout(config=config, framing=framing, scale=np.reciprocal(255 * deviations), shift=-means / deviations)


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
