"""TempMe: video temporal token merging (Shen et al., ICLR 2025), over the layers of a CLIP or SigLIP tower."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import prod
from operator import floordiv
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from kinodex.methods.bipartite_matching import match

_NO_MASS = 1e-9


@dataclass(frozen=True)
class Schedule:
    """Where tokens merge, and how many. The defaults merge nothing."""

    frames: int = 12
    removed: int = 0
    """Tokens that each frame loses in each layer, until clips are first joined: the paper's r."""
    groups: Sequence[int] = ()
    """How many clips each joining layer joins."""
    joining_layers: Sequence[int] = ()
    cross_keep: float = 1.0
    intra_keep: float = 1.0
    own_frames: bool = False
    """Whether a token attends only to the frames that it came from. The paper's tokens attend to the whole clip."""

    def problem(self, depth: int) -> str | None:
        layers = list(self.joining_layers)
        if self.frames < 1 or min(self.groups, default=1) < 1 or self.frames % prod(self.groups):
            return f"{self.frames} frames cannot be joined in groups of {list(self.groups)}"
        if len(layers) != len(self.groups) or layers != sorted(set(layers) & set(range(depth))):
            return f"each group needs a joining layer, in rising order from 0 to {depth - 1}"
        if self.removed < 0 or not (0 < self.cross_keep <= 1 and 0 < self.intra_keep <= 1):
            return "removed must be 0 or more, and the shares kept between 0 and 1"
        return None


def paper_schedule(tokens: int, depth: int) -> Schedule:
    """That of B/32 for a tower with few tokens a frame, and of B/16 otherwise, moved to the tower's last layers."""
    groups = (2, 2, 3) if depth > 3 else (12,)
    last = max(depth - 1, len(groups))
    few = tokens < 100
    return Schedule(
        frames=12,
        removed=tokens // 25 if few else tokens // 19,
        groups=groups,
        joining_layers=tuple(range(last - len(groups), last)),
        cross_keep=0.7 if few else 0.6,
        intra_keep=0.9 if few else 0.8,
    )


class TempMe(nn.Module):
    """Runs a tower's `layers` on whole clips. Its only weights of its own are the clips' positions."""

    def __init__(self, schedule: Schedule, width: int, class_tokens: int) -> None:
        super().__init__()
        self.schedule = schedule
        self.class_tokens = class_tokens
        clips = list(accumulate(schedule.groups, floordiv, initial=schedule.frames))[:-1]
        self.positions = nn.ParameterList(torch.zeros(count, width) for count in clips)

    def forward(self, layers: Sequence[Any], tokens: Tensor) -> tuple[Tensor, Tensor]:
        """From [videos * frames, tokens, width] to the tokens that are left [clips, tokens, width], and their masses.

        A mass [clips, tokens, frames of a clip] is how many patches of each frame have gone into a token.
        """
        schedule = self.schedule
        classes = self.class_tokens
        joined = False
        masses = torch.ones_like(tokens[..., :1])
        for depth, layer in enumerate(layers):
            if depth in schedule.joining_layers:
                join = schedule.joining_layers.index(depth)
                group = schedule.groups[join]
                tokens, masses = _join(tokens, masses, classes, group, self.positions[join], schedule.cross_keep)
                classes *= group
                joined = True
            # Attention with no bias has faster kernels.
            has_merged = joined or (depth > 0 and schedule.removed > 0)
            attended, keys = attend(layer, tokens, self._attention_bias(masses) if has_merged else None)
            count = int(tokens.shape[1])
            wanted = _floor(count * (1 - schedule.intra_keep)) if joined else schedule.removed
            removed = min(wanted, (count - classes) // 2)
            tokens, masses = _merge(tokens + attended, masses, keys, removed, classes)
            tokens = tokens + layer.mlp(layer.layer_norm2(tokens))
        return tokens, masses

    def _attention_bias(self, masses: Tensor) -> Tensor:
        """Proportional attention: a merged token draws the attention of all that it stands for."""
        sizes = masses.sum(dim=-1, keepdim=True)
        if self.schedule.own_frames and int(masses.shape[-1]) > 1:
            return ((masses / sizes) @ masses.transpose(1, 2)).clamp(min=_NO_MASS).log()[:, None]
        return sizes.log().transpose(1, 2)[:, None]


def pool_each_frame(head: Any, tokens: Tensor, masses: Tensor) -> Tensor:
    """SigLIP's pooling head once for each frame, over that frame's share of the tokens: [clips, frames, width]."""
    clips, _, width = map(int, tokens.shape)
    weights, biases = _projections(head.attention)
    # The values are projected once they are pooled.
    values = (pooling_attention(head, tokens, masses) @ tokens[:, None]) @ weights[2].transpose(1, 2)
    values = values.transpose(1, 2).reshape(clips, int(masses.shape[-1]), width)
    pooled = head.attention.out_proj(values + biases[2].flatten())
    return pooled + head.mlp(head.layernorm(pooled))


def pooling_attention(head: Any, tokens: Tensor, masses: Tensor) -> Tensor:
    """What that head draws from each token: [clips, heads, frames, tokens]."""
    weights, biases = _projections(head.attention)
    probe = (weights[0] @ head.probe.flatten() + biases[0]) / weights.shape[2] ** 0.5
    # There is one probe, so it is carried back through the keys' weights.
    logits = tokens @ (probe[:, None] @ weights[1])[:, 0].T
    log_masses = masses.clamp(min=_NO_MASS).log()
    return (logits.transpose(1, 2)[:, :, None] + log_masses.transpose(1, 2)[:, None]).softmax(-1)


def _projections(attention: Any) -> tuple[Tensor, Tensor]:
    """Weights [3, heads, head width, width] and biases [3, heads, head width] of queries, keys and values."""
    weights = attention.in_proj_weight.view(3, attention.num_heads, -1, attention.embed_dim)
    return weights, attention.in_proj_bias.view(3, attention.num_heads, -1)


def attend(layer: Any, tokens: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
    """The attention's output, and its keys averaged over the heads."""
    attention = layer.self_attn
    normed = layer.layer_norm1(tokens)
    clips, count, width = map(int, tokens.shape)
    queries, keys, values = (
        project(normed).view(clips, count, -1, attention.head_dim).transpose(1, 2)
        for project in (attention.q_proj, attention.k_proj, attention.v_proj)
    )
    mixed = scaled_dot_product_attention(queries, keys, values, None if bias is None else bias.to(queries.dtype))
    return attention.out_proj(mixed.transpose(1, 2).reshape(clips, count, width)), keys.mean(dim=1)


def _join(
    tokens: Tensor, masses: Tensor, classes: int, group: int, positions: Tensor, keep: float
) -> tuple[Tensor, Tensor]:
    """Join each `group` of clips, with all their class tokens first, and merge across them."""
    clips, count, width = map(int, tokens.shape)
    frames = int(masses.shape[-1])

    def joined(values: Tensor) -> Tensor:
        grouped = values.reshape(clips // group, group, count, -1)
        parts = (grouped[:, :, :classes], grouped[:, :, classes:]) if classes else (grouped,)
        return torch.cat([part.flatten(1, 2) for part in parts], dim=1)

    placed = tokens.reshape(-1, len(positions), count, width) + positions[:, None]
    own_columns = torch.eye(group, dtype=masses.dtype, device=masses.device)[:, None, :, None]
    spread = masses.reshape(-1, group, count, 1, frames) * own_columns
    removed = min(_floor(group * count * (1 - keep)), group * (count - classes) // 2)
    return _merge(joined(placed), joined(spread), joined(tokens), removed, classes * group)


def _merge(tokens: Tensor, masses: Tensor, metric: Tensor, removed: int, classes: int) -> tuple[Tensor, Tensor]:
    if removed <= 0:
        return tokens, masses
    matching = match(metric, removed, classes)
    totals = matching.add_up(tokens * masses.sum(dim=-1, keepdim=True))
    masses = matching.add_up(masses)
    return totals / masses.sum(dim=-1, keepdim=True), masses


def _floor(share_of_tokens: float) -> int:
    # 1 - 0.9 is a hair under a tenth.
    return int(share_of_tokens + 1e-6)
