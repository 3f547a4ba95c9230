"""Token merging by bipartite soft matching (Bolya et al. 2023)."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize


class Matching(NamedTuple):
    """Which tokens stay, and where the others go."""

    staying: Tensor
    """Positions [batch, tokens - removed]."""
    leaving: Tensor
    """Positions [batch, removed]."""
    into: Tensor
    """Ones in [batch, tokens - removed, removed]."""

    def add_up(self, values: Tensor) -> Tensor:
        """[batch, tokens, width] to the sum for each merged token [batch, tokens - removed, width]."""
        return _rows(values, self.staying) + self.into.to(values.dtype) @ _rows(values, self.leaving)


def match(metric: Tensor, removed: int, protected: int = 0) -> Matching:
    """Even tokens of `metric` [batch, tokens, width] find their most alike odd one, and the `removed` best pairs merge.

    The first `protected` are class tokens, which never merge. Then come the even tokens that are left, then the odd.
    """
    even = protected + protected % 2
    odd = protected + 1 - protected % 2
    unit = normalize(metric.detach(), dim=-1)
    likeness, partner = (unit[:, even::2] @ unit[:, odd::2].transpose(1, 2)).max(dim=-1)
    place = torch.arange(int(metric.shape[1]), device=metric.device).expand(int(metric.shape[0]), -1)
    order = likeness.argsort(dim=-1, descending=True)
    leaving = order[:, :removed]
    left = order[:, removed:]
    evens = [2 * left.sort(dim=-1).values + even] if int(left.shape[1]) else []
    staying = torch.cat([place[:, :protected], *evens, place[:, odd::2]], dim=1)
    destinations = 2 * partner.gather(1, leaving) + odd
    return Matching(staying=staying, leaving=2 * leaving + even, into=staying[:, :, None] == destinations[:, None])


def _rows(values: Tensor, positions: Tensor) -> Tensor:
    """Whole rows of a flat table, which every runtime copies far faster than it gathers single elements."""
    batch, tokens, width = map(int, values.shape)
    flat = positions + tokens * torch.arange(batch, device=values.device)[:, None]
    return values.reshape(-1, width).index_select(0, flat.flatten()).reshape(batch, -1, width)
