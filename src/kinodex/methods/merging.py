"""Token merging by bipartite soft matching (Bolya et al. 2023)."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def match(metric: Tensor, removed: int) -> Tensor:
    """Which merged token each token goes into, as ones in [batch, tokens - removed, tokens].

    Even tokens of `metric` [batch, tokens, width] each find their most alike odd one, and the `removed` best pairs
    merge. The first token is left alone, since it may be a class token.
    """
    unit = normalize(metric, dim=-1)
    likeness, partner = (unit[:, 2::2] @ unit[:, 1::2].transpose(1, 2)).max(dim=-1)
    place = torch.arange(metric.shape[1], device=metric.device).expand(len(metric), -1)
    order = likeness.argsort(dim=-1, descending=True)
    leaving, staying = order[:, :removed], order[:, removed:]
    home = place.scatter(1, 2 * leaving + 2, 2 * partner.gather(1, leaving) + 1)
    survivors = torch.cat([place[:, :1], 2 * staying + 2, place[:, 1::2]], dim=1)
    return (survivors[:, :, None] == home[:, None]).to(metric.dtype)
