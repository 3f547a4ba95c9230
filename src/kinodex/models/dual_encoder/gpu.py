"""Running the picture tower on CUDA or MPS with torch, in half precision."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import layer_norm, normalize

from kinodex.arrays import Floats, Pixels
from kinodex.methods.tempme import attend, pool_each_frame, pooling_attention
from kinodex.models import devices, downloads
from kinodex.models.dual_encoder.merging_schedule import tokens_kept
from kinodex.models.dual_encoder.towers import PictureTower, load_towers

_BATCH = 128
_log = logging.getLogger(__name__)


def accelerator() -> str | None:
    """A GPU that is there, and takes a little work. It may be too old for this build of torch, or have no room."""
    if not devices.is_gpu_allowed():
        return None
    device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None
    if device is None:
        return None
    try:
        ones = torch.ones(8, 8, device=device, dtype=torch.float16)
        (ones @ ones).cpu()
    except (AssertionError, RuntimeError) as error:
        _log.warning("The GPU cannot be used (%s), so the CPU is.", devices.cause_of(error))
        return None
    return device


class GpuTower:
    def __init__(self, checkpoint: Path, device: str, *, merged: bool) -> None:
        """`merged` is as the CPU's graph has it, so that the two give the same vectors."""
        downloads.mend(checkpoint)
        pictures, _ = load_towers(checkpoint)
        self._tower = pictures.to(device, torch.float16)
        self._device = device
        self._merged = merged
        self._batch = max(_BATCH // (self._tower.clip_frames or 1), 1)

    def vectors(self, inputs: Sequence[Sequence[Pixels]]) -> Floats:
        """Unit vectors [count, ..., width] for pictures or clips, each alone in a list of arguments.

        While the GPU's memory is too full for a batch, batches are halved.
        """
        pictures = torch.from_numpy(np.stack([picture for (picture,) in inputs]))
        while True:
            try:
                return self._in_batches(pictures)
            except RuntimeError as error:
                halved = min(self._batch, len(pictures)) // 2
                # MPS has no class of error for this.
                if halved == 0 or "out of memory" not in str(error):
                    raise
                self._batch = halved

    @torch.inference_mode()
    def _in_batches(self, pictures: Tensor) -> Floats:
        vectors = torch.cat([self._encode(batch.to(self._device)) for batch in pictures.split(self._batch)])
        return normalize(vectors.float(), dim=-1).cpu().numpy()

    def _encode(self, pictures: Tensor) -> Tensor:
        return merged_vectors(self._tower, pictures) if self._merged else self._tower(pictures)


def merged_vectors(tower: PictureTower, pictures: Tensor) -> Tensor:
    """What `graphs.picture_graph` computes with merged tokens, for a batch."""
    backbone = tower.backbone
    layers = backbone.encoder.layers
    tokens = tower.embed(pictures)
    sizes = torch.ones_like(tokens[..., :1])
    schedule = tokens_kept(len(layers), tokens.shape[1])
    for depth, layer in enumerate(layers):
        bias = sizes.log().mT[:, None] if depth > min(schedule) else None
        attended, _ = attend(layer, tokens, bias)
        tokens = tokens + attended
        if depth in schedule:
            next_norm = layers[min(depth + 1, len(layers) - 1)].layer_norm1
            heeded = pooling_attention(backbone.head, backbone.post_layernorm(tokens), sizes).mean(dim=1).mT
            # The longest tokens' squares overflow half precision.
            wide = tokens.float()
            metric = layer_norm(wide, wide.shape[-1:], next_norm.weight.float(), eps=next_norm.eps)
            importance = (heeded.float() * sizes * wide.square().sum(dim=-1, keepdim=True)).sqrt()
            shares = _shares(metric, importance, schedule[depth]) * sizes.mT
            merged_sizes = shares.sum(dim=-1, keepdim=True)
            tokens = (shares / merged_sizes @ wide).to(tokens.dtype)
            sizes = merged_sizes.to(tokens.dtype)
        tokens = tokens + layer.mlp(layer.layer_norm2(tokens))
    return pool_each_frame(backbone.head, backbone.post_layernorm(tokens), sizes)[:, 0]


def _shares(metric: Tensor, importance: Tensor, kept: int) -> Tensor:
    """Ones in [batch, kept, count] for the token that each joins. `importance` is [batch, count, 1]."""
    count = metric.shape[1]
    unit = normalize(metric, dim=-1)
    likeness = unit @ unit.mT
    rank = importance[..., 0].argsort(dim=1, descending=True, stable=True).argsort(dim=1)
    not_higher = rank[:, None, :] >= rank[:, :, None]
    to_higher = (likeness - 3 * not_higher).amax(dim=-1)
    worth = (1 - to_higher) * importance[..., 0]
    staying = worth.argsort(dim=1, descending=True)[:, :kept]
    own_first = likeness + torch.eye(count, device=metric.device)
    joins = own_first.gather(1, staying[..., None].expand(-1, -1, count)).argmax(dim=1, keepdim=True)
    return (joins == torch.arange(kept, device=metric.device)[:, None]).float()
