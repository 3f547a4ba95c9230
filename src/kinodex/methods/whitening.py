"""PCA whitening (Jégou and Chum 2012), which turns "the same kind of scene" into "the same picture".

A few directions, such as how blurred a frame is or what it is about, hold most of the variance. Evening them out lets
the many small ones count, and those are what a copy shares with its source.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from kinodex.arrays import Floats

# Directions weaker than this share of the mean variance are mostly noise, and are not blown up.
_RIDGE = 1.0
_PRIOR_ROWS = 16
_COMMON_VARIANCES = 4.0
_SHARPENING_POWER = 0.25


@dataclass(frozen=True)
class Whitening:
    mean: Floats
    matrix: Floats
    """[width, width], with the strongest direction first."""

    @classmethod
    def fit(cls, vectors: Floats) -> Self:
        # A few vectors say little of the mean, and would be pushed apart by it.
        mean = vectors.sum(axis=0) / (len(vectors) + _PRIOR_ROWS)
        centred = vectors - mean
        variances, directions = np.linalg.eigh(centred.T @ centred / len(vectors))
        scale = 1 / np.sqrt(variances.clip(min=0) + _RIDGE * variances.sum() / min(vectors.shape) + 1e-6)
        return cls(mean.astype(np.float32), np.ascontiguousarray((directions * scale)[:, ::-1], np.float32))

    def __call__(self, vectors: Floats, width: int | None = None) -> Floats:
        """Unit vectors [count, width]."""
        white = (vectors - self.mean) @ self.matrix[:, :width]
        return white / (_length(white) + 1e-6)

    def as_probes(self, vectors: Floats) -> Floats:
        """Directions whose products with raw vectors rank those as whitened ones would, but for their lengths."""
        return self(vectors) @ self.matrix.T


class Sharpening(NamedTuple):
    """A milder whitening, for queries: what many sentences have in common tells little about which video is meant."""

    mean: Floats
    matrix: Floats

    @classmethod
    def fit(cls, sentences: Floats) -> Self:
        variances, directions = np.linalg.eigh(np.cov(sentences.T))
        scale = (1 + variances.clip(min=0) / (_COMMON_VARIANCES * variances.mean())) ** -_SHARPENING_POWER
        return cls(sentences.mean(axis=0), ((directions * scale) @ directions.T).astype(np.float32))

    def __call__(self, queries: Floats) -> Floats:
        """Unit vectors [..., width]. Each is turned about the mean, and stays as far from it."""
        own = queries - self.mean
        turned = own @ self.matrix
        sharp = self.mean + turned * _length(own) / (_length(turned) + 1e-9)
        return sharp / _length(sharp)


def _length(vectors: Floats) -> Floats:
    return np.linalg.norm(vectors, axis=-1, keepdims=True)
