"""The contract for a trained rescorer. `tests/test_rescorer_contract.py` holds each implementation to it."""

from importlib import import_module
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from kinodex.errors import KinodexError

Tensors = tuple[Tensor, ...]
EXCLUDED = -1e4
"""Stands for minus infinity, which half precision and exported graphs handle badly."""
_BUILT_IN = {"narvid": "kinodex.methods.narvid:NarVid", "hanet": "kinodex.methods.hanet:HANet"}
_SCALE = 50.0


class Pairs(NamedTuple):
    """A training batch, in which query `i` describes window `i`."""

    untrained: Tensor
    """What search scores each pair without a rescorer [queries, windows]."""
    also_right: Tensor
    """True off the diagonal where a query describes that window too, which so is no negative."""
    labels: Tensors = ()


class Rescorer(nn.Module):
    """Scores a query against windows of frames. Search adds a fitted multiple of each score to its own.

    A subclass takes `width`, then its settings as keywords with defaults. Each of the three steps is traced for export,
    so none may branch on the values of its tensors. Masks are 1 for what is real, and 0 for padding, which is zeros.
    """

    window: int = 12
    """The most frames in a window. A longer one is sampled evenly."""
    reads_captions: bool = False
    judged_alone: ClassVar[bool] = False
    """Whether checkpoints are chosen by its own recall, rather than by what it adds to search."""

    def encode_windows(self, frames: Tensor, captions: Tensor, mask: Tensor) -> Tensors:
        """From unit vectors [windows, frames, width] and a mask [windows, frames]. The result is cached."""
        return frames, captions, mask

    def encode_queries(self, *given: Tensor) -> Tensors:
        """From a unit vector [queries, width], tokens [queries, tokens, width] and a mask [queries, tokens]."""
        return given

    def match(self, queries: Tensors, windows: Tensors) -> Tensor:
        """One or more scores for each pair: [queries, windows, views]."""
        raise NotImplementedError

    def rank_all(self, views: Tensor, untrained: Tensor) -> Tensor:
        """Under the papers' protocol: one score [queries, windows] from those of a whole test set, with no fusion."""
        return untrained + views.sum(dim=-1)

    def loss(self, queries: Tensors, windows: Tensors, pairs: Pairs) -> Tensor:
        scores = pairs.untrained + self.match(queries, windows).sum(dim=-1)
        return contrastive_loss(_SCALE * scores, pairs.also_right)


def contrastive_loss(logits: Tensor, also_right: Tensor) -> Tensor:
    """Cross-entropy over rows and over columns of [batch, batch], with the right answers on the diagonal."""
    logits = logits.float().masked_fill(also_right, EXCLUDED)
    right = torch.arange(len(logits), device=logits.device)
    return (cross_entropy(logits, right) + cross_entropy(logits.T, right)) / 2


def masked(scores: Tensor, mask: Tensor) -> Tensor:
    """With padding pushed out of any softmax or maximum."""
    return scores * mask + EXCLUDED * (1 - mask)


def rescorer_class(method: str) -> type[Rescorer]:
    """From a built-in name, or `module:Class`."""
    module, _, name = _BUILT_IN.get(method, method).partition(":")
    try:
        found = getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise KinodexError(f"Cannot load {method}: {error}. Install its module, or put it on PYTHONPATH.") from error
    if not (isinstance(found, type) and issubclass(found, Rescorer)):
        raise KinodexError(f"{method} is not a method. Derive it from kinodex.Rescorer.")
    return found
