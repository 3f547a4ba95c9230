"""The constants that join a rescorer's views to the untrained score, fitted on validation."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from kinodex.search.rescoring import SHORTLIST

_RIDGE = 1e-3


class FusionWeights(NamedTuple):
    """Weights [views]: for adding to the untrained score, and for ranking without it."""

    with_untrained: Tensor
    alone: Tensor


def fit_fusion(untrained: Tensor, views: Tensor, right: Tensor) -> Tensor:
    """The weights [views] under which the right clip is likeliest to lead each query's shortlist.

    `untrained` is [queries, clips], `views` [queries, clips, views], and `right` each query's clip.
    """
    shortlist = untrained.topk(min(SHORTLIST, untrained.shape[1])).indices
    asked, answer = (shortlist == right[:, None]).nonzero(as_tuple=True)
    if not len(asked):
        return torch.zeros(views.shape[-1])
    scores = torch.cat([untrained[..., None], views], dim=-1)[asked[:, None], shortlist[asked]].double()
    scores -= scores.mean(dim=1, keepdim=True)
    spreads = scores.std(dim=(0, 1)).clamp(min=1e-6)
    # The untrained score's weight is kept above zero, since the others are given as multiples of it.
    log_own = torch.zeros_like(spreads[:1], requires_grad=True)
    others = torch.zeros_like(spreads[1:], requires_grad=True)
    optimiser = torch.optim.LBFGS([log_own, others], max_iter=50, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        weights = torch.cat([log_own.exp() + 0.1, others])
        total = cross_entropy(scores / spreads @ weights, answer) + _RIDGE * weights.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    own = (log_own.exp() + 0.1) / spreads[0]
    return (others / spreads[1:] / own).detach().float()


def fit_alone(views: Tensor, right: Tensor) -> Tensor:
    """The weights [views] for ranking with no untrained score. The first view takes its place."""
    others = fit_fusion(views[..., 0], views[..., 1:], right) if views.shape[-1] > 1 else torch.zeros(0)
    return torch.cat([torch.ones(1), others])
