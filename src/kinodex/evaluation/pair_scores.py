"""A rescorer's scores for every query against every window, in torch."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from kinodex.arrays import Floats
from kinodex.methods.rescorer import Rescorer, Tensors
from kinodex.methods.scoring import shortlist_gains
from kinodex.models.openvino.cpu import Arrays
from kinodex.models.rescorers.rescoring import Window, window_arrays
from kinodex.search.rescoring import SHORTLIST

_AT_ONCE = 64


def stacked(each: Iterable[Arrays], device: torch.device | str) -> Tensors:
    return tuple(torch.from_numpy(np.stack(column)).to(device) for column in zip(*each, strict=True))


def chunks(count: int) -> list[range]:
    return [range(first, min(first + _AT_ONCE, count)) for first in range(0, count, _AT_ONCE)]


def window_inputs(windows: Sequence[Window], most_frames: int, device: torch.device | str) -> Tensors:
    return stacked((window_arrays(window, most_frames) for window in windows), device)


def padded_size(network: Rescorer, windows: Sequence[Window]) -> int:
    return min(network.window, max(len(window.frames) for window in windows))


@torch.no_grad()
def all_views(
    network: Rescorer, queries: Iterable[Tensors], windows: Sequence[Window], device: torch.device | str
) -> Tensor:
    """[queries, windows, views] on the CPU, from the queries' inputs in batches."""
    size = padded_size(network, windows)
    batches = ([windows[at] for at in some] for some in chunks(len(windows)))
    shown = [network.encode_windows(*window_inputs(batch, size, device)) for batch in batches]
    rows = []
    for batch in queries:
        asked = network.encode_queries(*batch)
        rows.append(torch.cat([network.match(asked, each).cpu() for each in shown], dim=1))
    return torch.cat(rows)


def rescored_both_ways(untrained: Tensor, residuals: Tensor) -> tuple[Floats, Floats]:
    """Two of [queries, windows]: for ranking each row, and for ranking each column."""
    return _rescored(untrained, residuals).numpy(), _rescored(untrained.T, residuals.T).T.numpy()


def _rescored(untrained: Tensor, residuals: Tensor) -> Tensor:
    """As search does it: in each row the shortlist gains its residuals, and stays ahead of the rest."""
    shortlist = untrained.topk(min(SHORTLIST, untrained.shape[1])).indices
    gains = shortlist_gains(residuals.gather(1, shortlist).numpy())
    return untrained.scatter_add(1, shortlist, torch.from_numpy(gains))
