"""Scoring frames against a query with no training."""

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats

TEMPERATURE = 0.045
HUBNESS_WEIGHT = 0.5
_HUB_NEIGHBOURS = 4


def hubness(frames: Floats, bank: Floats) -> Floats:
    """How well each of [frames, width] matches its nearest generic sentences, of [sentences, width].

    Some frames score high for almost any sentence. Subtracting this puts frames on one scale without looking at other
    queries, as cross-domain similarity local scaling does for word vectors (Conneau et al. 2018).
    """
    # Not by BLAS, whose threads would go on spinning on the cores that the encoder needs.
    cosines = np.einsum("fw,sw->fs", frames, bank)
    return np.partition(cosines, -_HUB_NEIGHBOURS)[:, -_HUB_NEIGHBOURS:].mean(axis=1)


def query_weighted(cosines: Floats, penalties: Floats, gram: Floats, members: NDArray[np.bool_]) -> Floats:
    """The query's cosine to each window's frames once they are pooled by their own likeness to it, as in NarVid.

    `cosines` and `penalties` are [..., frames], `gram` holds the frames' cosines to one another [..., frames, frames],
    and `members` says which frames each window has [..., windows, frames]. Gives [..., windows].
    """
    weights = members * np.exp((cosines - cosines.max(axis=-1, keepdims=True)) / TEMPERATURE)[..., None, :]
    pooled_length = np.sqrt(((weights @ gram) * weights).sum(axis=-1))
    return (weights * (cosines - penalties)[..., None, :]).sum(axis=-1) / np.maximum(pooled_length, 1e-30)


def shortlist_gains(residuals: Floats) -> Floats:
    """What each of a shortlist [..., candidates] gains from a rescorer. None loses, so all stay ahead of the rest.

    A candidate that could not be rescored has NaN. It gains what the others do on average, so that being narrated is
    neither a help nor a handicap.
    """
    rescored = ~np.isnan(residuals)
    mean = np.nansum(residuals, axis=-1, keepdims=True) / rescored.sum(axis=-1, keepdims=True).clip(min=1)
    filled = np.where(rescored, residuals, mean).astype(residuals.dtype)
    return filled - filled.min(axis=-1, keepdims=True)
