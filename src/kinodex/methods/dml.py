"""Near-duplicate video retrieval with deep metric learning (Kordopatis-Zilos et al. 2017)."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, relu

Fusion = Literal["untrained", "early", "late"]

WIDTHS = (2000, 1000, 500)
MARGIN = 1.0
WEIGHT_PENALTY = 1e-5
_EPSILON = 1e-15


def centred(vectors: Tensor) -> Tensor:
    """Each vector less the mean of its own components, at unit length."""
    return normalize(vectors - vectors.mean(dim=-1, keepdim=True), dim=-1, eps=_EPSILON)


def frame_descriptors(layers: Sequence[Tensor]) -> Tensor:
    """Activations [frames, positions, channels] of several layers to descriptors [frames, all their channels]."""
    peaks = [normalize(layer.float(), dim=-1, eps=_EPSILON).amax(dim=1) for layer in layers]
    return centred(torch.cat([normalize(peak, dim=-1, eps=_EPSILON) for peak in peaks], dim=-1))


def video_descriptor(frames: Tensor) -> Tensor:
    """[frames, channels] to [channels]."""
    return centred(frames.mean(dim=0))


class Embedding(nn.Module):
    """Three layers with tanh, from [..., channels] to unit vectors [..., 500]."""

    def __init__(self, channels: int, widths: Sequence[int] = WIDTHS) -> None:
        super().__init__()
        linears = [nn.Linear(*sides) for sides in pairwise([channels, *widths])]
        for linear in linears:
            nn.init.xavier_uniform_(linear.weight)
            nn.init.zeros_(linear.bias)
        self.layers = nn.ModuleList(linears)

    def forward(self, descriptors: Tensor) -> Tensor:
        for layer in self.layers:
            descriptors = layer(descriptors).tanh()
        return normalize(descriptors, dim=-1)


def fuse(network: Embedding, frames: Tensor, fusion: Fusion) -> Tensor:
    """One unit vector for a video's descriptors [frames, channels]: averaged before the network, or after it."""
    if fusion == "late":
        return normalize(network(frames).mean(dim=0), dim=-1)
    return network(video_descriptor(frames)) if fusion == "early" else video_descriptor(frames)


def mine_triplets(
    videos: Tensor, pairs: Tensor, families: Tensor, at_least: int = 0, among: Tensor | None = None
) -> tuple[Tensor, int]:
    """Rows of (anchor, positive, negative) into `videos` [count, channels], and how many of them are hard.

    Each of `pairs` [count, 2] serves both ways round. A hard negative is of another of the `families` [count], yet
    nearer to the anchor than the positive is. Strong descriptors leave few, so the nearest `at_least` are taken too.
    `among` [count] says which videos may be negatives, if not all.
    """
    triplets = []
    hard = 0
    for block in torch.cat([pairs, pairs.flip(1)]).split(1024):
        anchors, positives = block.unbind(1)
        cosines = videos[anchors] @ videos.T
        unrelated = families[anchors, None] != families
        if among is not None:
            unrelated &= among
        chosen = unrelated & (cosines > cosines.gather(1, positives[:, None]))
        hard += int(chosen.sum())
        nearest = cosines.masked_fill(~unrelated, -2).topk(min(at_least, len(videos))).indices
        rows, negatives = (chosen.scatter(1, nearest, True) & unrelated).nonzero(as_tuple=True)
        triplets.append(torch.stack([anchors[rows], positives[rows], negatives], dim=1))
    return torch.cat(triplets), hard


def triplet_losses(anchors: Tensor, positives: Tensor, negatives: Tensor) -> Tensor:
    """The hinge on squared distances, for each row of three [batch, width]."""
    to_positive = (anchors - positives).square().sum(dim=-1)
    to_negative = (anchors - negatives).square().sum(dim=-1)
    return relu(to_positive - to_negative + MARGIN)


def weight_penalty(network: Embedding) -> Tensor:
    return WEIGHT_PENALTY * torch.stack([parameter.square().sum() for parameter in network.parameters()]).sum()
