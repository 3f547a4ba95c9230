"""A model's two towers made ready for tuning, with TempMe's merging and either LoRA or all their weights."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any, Literal

import numpy as np
import torch
from peft import LoraConfig, inject_adapter_in_model
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch.utils.checkpoint import checkpoint

from kinodex.arrays import Pixels
from kinodex.errors import KinodexError
from kinodex.methods.tempme import Schedule, paper_schedule
from kinodex.models import checkpoints, trained
from kinodex.models.dual_encoder.layout import Layout, read_layout
from kinodex.models.dual_encoder.towers import load_towers
from kinodex.training.repeats import without_repeats

_ATTENTION = ["q_proj", "k_proj", "v_proj"]
# The limits are for frames of this many patches, as a B/16 tower cuts them.
_PATCHES_A_FRAME = 196
_FRAMES_AT_ONCE = 96
_MOST_FRAMES_ON_CUDA = 144
# Twice what a frame's activations take in a base model.
_CUDA_BYTES_A_FRAME = 200e6
_TEXTS_A_FRAME = 3


@dataclass(frozen=True)
class TempMeSettings:
    """Those of the schedule that are None are the paper's for the tower's shape, or distillation's own."""

    distill: bool = False
    merging: Literal["tempme", "tome", "clipme", "none"] = "tempme"
    tuning: Literal["lora", "full"] = "lora"
    rank: PositiveInt = 8
    tune_text: bool = True
    augment: bool = True
    captions: PositiveInt | None = None
    """How many of a clip's captions a step learns from. The paper's is one."""
    frames: PositiveInt | None = None
    removed: int | None = None
    groups: tuple[int, ...] | None = None
    joining_layers: tuple[int, ...] | None = None
    cross_keep: float | None = None
    intra_keep: float | None = None
    own_frames: bool | None = None

    def schedule(self, model: str) -> Schedule:
        shape = tunable_layout(model).config.vision_config
        tokens = _patches(shape)
        depth = shape.num_hidden_layers
        start = _distillation_schedule(depth) if self.distill else paper_schedule(tokens + 1, depth)
        given = {name: getattr(self, name) for name in asdict(start) if getattr(self, name) is not None}
        if "frames" in given and "groups" not in given and not self.distill:
            given["groups"] = _factors(given["frames"], len(start.groups))
        if "groups" in given and "joining_layers" not in given:
            last = start.joining_layers[-1] + 1
            given["joining_layers"] = tuple(range(last - len(given["groups"]), last))
        schedule = replace(start, **given)
        if self.merging in ("tome", "none"):
            schedule = replace(schedule, groups=(), joining_layers=(), removed=schedule.removed or tokens // 16)
        if self.merging in ("clipme", "none"):
            schedule = replace(schedule, removed=0)
        problem = schedule.problem(depth)
        if problem:
            raise KinodexError(f"These settings do not fit: {problem}.")
        return schedule


def tunable_layout(model: str) -> Layout:
    if trained.read_config(model):
        raise KinodexError(f"{model} is already tuned. Give --model a plain SigLIP or CLIP checkpoint.")
    layout = read_layout(checkpoints.fetch(model))
    if layout.is_open_clip:
        raise KinodexError(
            f"The towers of {model} cannot be tuned, since it is in OpenCLIP's format. Give one in transformers'."
        )
    return layout


class TunableTowers(nn.Module):
    def __init__(self, model: str, schedule: Schedule, settings: TempMeSettings) -> None:
        super().__init__()
        self.pictures, self.texts = load_towers(checkpoints.fetch(model), schedule)
        self.requires_grad_(False)
        layers = self.pictures.backbone.encoder.layers
        if settings.distill:
            # Layers before the first merge have nothing to make up for, and need no gradients if they are left alone.
            first = 0 if schedule.removed else min(schedule.joining_layers, default=0)
            self._adapt(self.pictures, layers[first:], settings, [*_ATTENTION, "out_proj", "fc1", "fc2"])
        else:
            self._adapt(self.pictures, layers, settings, _ATTENTION)
            if settings.tune_text:
                self._adapt(self.texts, self.texts.backbone.encoder.layers, settings, _ATTENTION)
        self.pictures.get_submodule("tempme").requires_grad_(True)

    def encode_frames(self, frames: Sequence[Pixels]) -> Tensor:
        """Unit vectors [frames, width]. Where the tower joins frames, these are whole clips, one after another."""
        device = self.pictures.scale.device
        distinct, places = without_repeats(frames)
        pictures = torch.from_numpy(np.stack(distinct)).to(device)
        joined = self.pictures.clip_frames or 1
        if joined > 1:
            pictures = pictures[places]
        clips = pictures.unflatten(0, (-1, joined))
        parts = clips.split(max(self._frames_at_once(device) // joined, 1))
        vectors = normalize(torch.cat(_in_parts(self.pictures, parts)).float(), dim=-1).flatten(0, 1)
        return vectors if joined > 1 else vectors.index_select(0, torch.tensor(places, device=device))

    def encode_texts(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """Unit vectors [texts, width], and a vector for each token [texts, length, width]."""
        parts = ids.split(_TEXTS_A_FRAME * self._frames_at_once(ids.device))
        vectors, tokens = zip(*_in_parts(self.texts.with_tokens, parts), strict=True)
        return normalize(torch.cat(vectors).float(), dim=-1), torch.cat(tokens).float()

    def freeze_embeddings(self) -> None:
        for tower in (self.pictures, self.texts):
            tower.backbone.embeddings.requires_grad_(False)

    def tuned_weights(self) -> dict[str, Tensor]:
        named = self.named_parameters(remove_duplicate=False)
        return {name.removesuffix(".default.weight"): weight for name, weight in named if weight.requires_grad}

    def _frames_at_once(self, device: torch.device) -> int:
        """Past this many, activations are worked out again rather than kept, so that any batch fits in memory."""
        return max(_patches_at_once(device) // _patches(self.pictures.backbone.config), 1)

    @staticmethod
    def _adapt(tower: nn.Module, layers: Sequence[Any], settings: TempMeSettings, targets: list[str]) -> None:
        if settings.tuning == "full":
            tower.requires_grad_(True)
            return
        for layer in layers:
            lora = LoraConfig(r=settings.rank, lora_alpha=settings.rank, target_modules=targets)
            inject_adapter_in_model(lora, layer)
            # The paper adapts one fused projection, so its three parts share their first factor.
            attention = layer.self_attn
            attention.k_proj.lora_A = attention.v_proj.lora_A = attention.q_proj.lora_A


@cache
def _patches_at_once(device: torch.device) -> int:
    if device.type != "cuda":
        return _FRAMES_AT_ONCE * _PATCHES_A_FRAME
    _, total_bytes = torch.cuda.mem_get_info(device)
    return min(int(total_bytes / _CUDA_BYTES_A_FRAME), _MOST_FRAMES_ON_CUDA) * _PATCHES_A_FRAME


def _patches(shape: Any) -> int:
    return getattr(shape, "num_patches", 0) or (shape.image_size // shape.patch_size) ** 2


def _in_parts(tower: Callable[[Tensor], Any], parts: Sequence[Tensor]) -> list[Any]:
    again = len(parts) > 1 and torch.is_grad_enabled()
    return [checkpoint(tower, part, use_reentrant=False) if again else tower(part) for part in parts]


def _distillation_schedule(depth: int) -> Schedule:
    """Of ten schedules at about 60% of the work, this one strayed least from the plain tower before any training."""
    return Schedule(
        frames=2, groups=(2,), joining_layers=(depth // 4,), cross_keep=0.75, intra_keep=0.9, own_frames=True
    )


def _factors(frames: int, most: int) -> tuple[int, ...]:
    """At most `most` groups, as even as may be, that join `frames` into one clip."""
    groups = [1] * most
    left = frames
    while left > 1:
        largest_prime = next(n for n in range(left, 1, -1) if left % n == 0 and all(n % d for d in range(2, n)))
        groups[groups.index(min(groups))] *= largest_prime
        left //= largest_prime
    return tuple(sorted(group for group in groups if group > 1))
