"""Running the picture tower on CUDA or MPS with torch, in half precision."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import layer_norm, normalize

from kinodex.arrays import Floats, Pixels
from kinodex.methods.tempme import attend, pool_each_frame, pooling_attention
from kinodex.models import downloads
from kinodex.models.dual_encoder.merging_schedule import tokens_kept
from kinodex.models.dual_encoder.towers import PictureTower, load_towers

_BATCH = 128


def accelerator() -> str | None:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else None


class GpuTower:
    def __init__(self, checkpoint: Path, device: str, *, merged: bool) -> None:
        """`merged` is as the CPU's graph has it, so that the two give the same vectors."""
        downloads.mend(checkpoint)
        pictures, _ = load_towers(checkpoint)
        self._tower = pictures.to(device, torch.float16)
        self._device = device
        self._merged = merged

    @torch.inference_mode()
    def vectors(self, inputs: Sequence[Sequence[Pixels]]) -> Floats:
        """Unit vectors [count, ..., width] for pictures or clips, each alone in a list of arguments."""
        pictures = torch.from_numpy(np.stack([picture for (picture,) in inputs]))
        batches = pictures.split(max(_BATCH // (self._tower.clip_frames or 1), 1))
        vectors = torch.cat([self._encode(batch.to(self._device)) for batch in batches])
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
