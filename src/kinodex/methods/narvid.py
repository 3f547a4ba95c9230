"""NarVid: retrieval with a caption for every frame (Hur et al., CVPR 2025)."""

from collections.abc import Callable
from math import log
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, relu, scaled_dot_product_attention

from kinodex.methods.rescorer import Pairs, Rescorer, Tensors, contrastive_loss, masked

HEADS = 8
_DROPOUT = 0.1
_LARGEST_SCALE = 100.0


class NarVid(Rescorer):
    """Its views are the frames and, with `narration`, the captions. A setting of 0 or False turns its part off."""

    def __init__(
        self,
        width: int,
        *,
        narration: bool = True,
        co_attention: bool = True,
        temporal_layers: int = 4,
        nucleus: float = 0.5,
        fine_share: float = 0.5,
        hard_weight: float = 2.0,
        hard_spread: float = 1.1,
        hard_margin: float = 2.0,
        temperature: float = 0.1,
        window: int = 12,
        word_projection: bool = True,
        sentence_projection: bool = False,
        residual: bool = False,
        quick_gelu: bool = False,
    ) -> None:
        """In the paper's letters, `nucleus` is p, and the three `hard_` settings are alpha, lambda and eta.

        With `residual`, each view learns only what the untrained score lacks, and means little without it.
        """
        super().__init__()
        self.reads_captions = narration
        self.residual = residual
        self.window = window
        self.nucleus = nucleus
        self.fine_share = fine_share
        self.temperature = temperature
        self.hard_weight = hard_weight
        self.hard_spread = hard_spread
        self.hard_margin = hard_margin
        views = range(2 if narration else 1)
        self.co_attention = nn.ModuleList(CoAttention(width) for _ in views if co_attention and narration)
        self.temporal = nn.ModuleList(
            Temporal(width, layers=temporal_layers, window=window, quick_gelu=quick_gelu)
            for _ in views
            if temporal_layers
        )
        # SigLIP's head was trained on one position only, so the other tokens need a projection of their own.
        self.words = _identity(width) if word_projection else nn.Identity()
        # It stands in for the paper's tuning of the text tower, where that is frozen.
        self.sentence = _identity(width) if sentence_projection else None
        self.word_weights = nn.Sequential(nn.Linear(width, width), nn.ReLU(), _silent(nn.Linear(width, 1)))
        self.log_scale = nn.Parameter(torch.tensor(log(_LARGEST_SCALE)))

    def encode_windows(self, frames: Tensor, captions: Tensor, mask: Tensor) -> Tensors:
        views = [frames, captions] if self.reads_captions else [frames]
        # Stored vectors have unit length, and layers expect components of about 1.
        views = [view * int(view.shape[-1]) ** 0.5 for view in views]
        if self.co_attention:
            views = [layer(*pair, mask) for layer, pair in zip(self.co_attention, (views, views[::-1]), strict=True)]
        if self.temporal:
            views = [layers(view, mask) for layers, view in zip(self.temporal, views, strict=True)]
        return *(normalize(view, dim=-1) for view in views), mask

    def encode_queries(self, *given: Tensor) -> Tensors:
        sentences, tokens, mask = given
        importance = masked(self.word_weights(tokens)[..., 0] / self.temperature, mask).softmax(dim=-1)
        if self.sentence is not None:
            sentences = normalize(self.sentence(sentences), dim=-1)
        return sentences, normalize(self.words(tokens), dim=-1), importance, mask

    def match(self, queries: Tensors, windows: Tensors) -> Tensor:
        sentences, words, importance, word_mask = queries
        *views, mask = windows
        scores = []
        for view in views:
            cosines = torch.einsum("qd,wkd->qwk", sentences, view)
            weights = masked(cosines / self.temperature, mask).softmax(dim=-1)
            kept = (nucleus_of(weights, self.nucleus) if self.nucleus else torch.ones_like(weights)) * mask
            weights = normalize(weights * kept, p=1, dim=-1)
            gram = view @ view.transpose(1, 2)
            lengths = (torch.einsum("qwk,wkj->qwj", weights, gram) * weights).sum(dim=-1).sqrt()
            score = (weights * cosines).sum(dim=-1) / lengths
            if self.fine_share:
                pairs = torch.einsum("qld,wkd->qwlk", words, view)
                by_word = (masked(pairs, kept[:, :, None]).amax(dim=-1) * importance[:, None]).sum(dim=-1)
                by_frame = (masked(pairs, word_mask[:, None, :, None]).amax(dim=-2) * weights).sum(dim=-1)
                score = (1 - self.fine_share) * score + self.fine_share * (by_word + by_frame) / 2
            scores.append(score)
        return torch.stack(scores, dim=-1)

    def rank_all(self, views: Tensor, untrained: Tensor) -> Tensor:
        if self.residual:
            return untrained + views.mean(dim=-1)
        return ((views - views.mean(dim=(0, 1))) / views.std(dim=(0, 1))).sum(dim=-1)

    def loss(self, queries: Tensors, windows: Tensors, pairs: Pairs) -> Tensor:
        views = self.match(queries, windows).permute(2, 0, 1)
        if self.residual:
            views = (views + pairs.untrained) / 2
        scale = self.log_scale.exp().clamp(max=_LARGEST_SCALE)
        total = torch.stack([contrastive_loss(scale * view, pairs.also_right) for view in views]).sum()
        for scores in (views, views.transpose(1, 2)):
            hard = hard_negative_loss(scores, pairs.also_right, self.hard_spread, self.hard_margin)
            total += self.hard_weight * hard / 2
        return total


def nucleus_of(weights: Tensor, share: float) -> Tensor:
    """Ones for the largest of [..., frames] that add up to `share` at most, and always for the very largest."""
    order = torch.arange(int(weights.shape[-1]), device=weights.device)
    own = weights[..., :, None]
    other = weights[..., None, :]
    ahead = ((other > own) | ((other == own) & (order < order[:, None]))).to(weights.dtype)
    within_share = weights + (ahead * other).sum(dim=-1) <= share
    is_largest = ahead.sum(dim=-1) == 0
    return (within_share | is_largest).to(weights.dtype)


def hard_negative_loss(views: Tensor, also_right: Tensor, spread: float, margin: float) -> Tensor:
    """Over rows of [views, batch, batch]. A negative that is hard in either view is pushed away in both."""
    deviations = views.std(dim=-1, keepdim=True)
    behind = views.diagonal(dim1=1, dim2=2)[..., None] - views
    hard = (behind < spread * deviations).any(dim=0) & ~also_right
    hard.fill_diagonal_(False)
    return (relu(margin * spread * deviations - behind) * hard).sum(dim=-1).mean(dim=-1).sum()


class Attention(nn.Module):
    def __init__(self, width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = dropout
        self.queries = nn.Linear(width, width)
        self.keys_and_values = nn.Linear(width, 2 * width)
        self.out = _silent(nn.Linear(width, width))

    def forward(self, asking: Tensor, asked: Tensor, mask: Tensor) -> Tensor:
        queries = _by_head(_on_real(self.queries, asking, mask))
        keys, values = map(_by_head, _on_real(self.keys_and_values, asked, mask).chunk(2, dim=-1))
        bias = masked(torch.zeros_like(mask), mask)[:, None, None].to(queries.dtype)
        mixed = scaled_dot_product_attention(queries, keys, values, bias, self.dropout * self.training)
        return _on_real(self.out, mixed.transpose(1, 2).flatten(2), mask)


class CoAttention(nn.Module):
    """One view, enriched by the other."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = Attention(width, _DROPOUT)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.mlp = nn.Sequential(
            nn.Linear(width, width), nn.GELU(), _silent(nn.Linear(width, width)), nn.Dropout(_DROPOUT)
        )

    def forward(self, view: Tensor, other: Tensor, mask: Tensor) -> Tensor:
        view = self.norms[0](view + self.attention(view, other, mask))
        return self.norms[1](view + _on_real(self.mlp, view, mask))


class Temporal(nn.Module):
    """A pre-norm transformer over time, added to its input."""

    def __init__(self, width: int, layers: int, window: int, *, quick_gelu: bool) -> None:
        super().__init__()
        self.positions = nn.Parameter(torch.zeros(window, width))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(layers))
        self.attentions = nn.ModuleList(Attention(width) for _ in range(layers))
        self.mlps = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width),
                nn.Linear(width, 4 * width),
                QuickGelu() if quick_gelu else nn.GELU(),
                _silent(nn.Linear(4 * width, width)),
            )
            for _ in range(layers)
        )

    def forward(self, view: Tensor, mask: Tensor) -> Tensor:
        hidden = view + self.positions[: int(view.shape[1])]
        for norm, attention, mlp in zip(self.norms, self.attentions, self.mlps, strict=True):
            normed = norm(hidden)
            hidden = hidden + attention(normed, normed, mask)
            hidden = hidden + _on_real(mlp, hidden, mask)
        return view + hidden

    @torch.no_grad()
    def start_from(self, text_tower: Any) -> None:
        """Takes the positions and first layers of a CLIP text tower of the same shape, as transformers holds it."""
        self.positions.copy_(text_tower.embeddings.position_embedding.weight[: len(self.positions)])
        own: Any = zip(self.norms, self.attentions, self.mlps, strict=True)
        for (norm, attention, mlp), layer in zip(own, text_tower.encoder.layers, strict=False):
            theirs = layer.self_attn
            sources = {
                norm: [layer.layer_norm1],
                attention.queries: [theirs.q_proj],
                attention.keys_and_values: [theirs.k_proj, theirs.v_proj],
                attention.out: [theirs.out_proj],
                mlp[0]: [layer.layer_norm2],
                mlp[1]: [layer.mlp.fc1],
                mlp[3]: [layer.mlp.fc2],
            }
            for part, parts in sources.items():
                part.weight.copy_(torch.cat([each.weight for each in parts]))
                part.bias.copy_(torch.cat([each.bias for each in parts]))


class QuickGelu(nn.Module):
    def forward(self, values: Tensor) -> Tensor:
        return values * (1.702 * values).sigmoid()


def _by_head(frames: Tensor) -> Tensor:
    return frames.reshape(*frames.shape[:2], HEADS, -1).transpose(1, 2)


def _identity(width: int) -> nn.Linear:
    layer = _silent(nn.Linear(width, width))
    nn.init.eye_(layer.weight)
    return layer


def _silent(layer: nn.Linear) -> nn.Linear:
    """Zeroed, so that an untrained block leaves the towers' vectors as they are."""
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def _on_real(layer: Callable[[Tensor], Tensor], frames: Tensor, mask: Tensor) -> Tensor:
    """Half of a batch is padding, which is skipped unless shapes must stay fixed for export."""
    if torch.compiler.is_exporting():
        return layer(frames)
    real = layer(frames[mask > 0])
    return real.new_zeros(*mask.shape, real.shape[-1]).index_put((mask > 0,), real)
