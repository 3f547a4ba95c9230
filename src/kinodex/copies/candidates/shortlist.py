"""Which of the library's samples a picture may be a copy of."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from PIL import Image

from kinodex.arrays import Floats
from kinodex.media.pictures import model_input
from kinodex.methods.whitening import Whitening
from kinodex.models.model import Model
from kinodex.store.samples import SampleRows, Samples
from kinodex.store.vectors import VectorIndex
from kinodex.store.videos import Scope

# The whitening is fitted on this many vectors. More cost time, and change it little.
_FITTING_ROWS = 4096
# The cosine at which a vector repeats another, for that fit. Lower would leave too few of one kind of scene.
_REPEAT = 0.96
# The index ranks by a stand-in for the whitened cosine, so this many times more are fetched and ranked truly.
_OVERSAMPLING = 8

Pictures = Sequence[tuple[Image.Image, float]]
"""Each with its width over its height, as shown."""


class Shortlist(Protocol):
    def neighbours(self, pictures: Pictures, count: int, skip_passes: Sequence[int]) -> list[tuple[SampleRows, Floats]]:
        """For each picture, the nearest samples and their cosines to it."""


def fit_whitening(samples: Samples, encoder: str) -> Whitening:
    """A picture counts once. Were it there a hundred times, whitening would play down all that its copies share."""
    rows = samples.spread(encoder, _FITTING_ROWS)
    vectors = rows.vector
    # A quarter of the dimensions tell repeats well enough.
    sketches = vectors[:, ::4] / (np.linalg.norm(vectors[:, ::4], axis=1, keepdims=True) + 1e-6)
    # Within one video they all count, since whitening is also what tells a fixed camera's moments apart.
    is_earlier_video = rows.pass_id[:, None] > rows.pass_id
    repeats = (is_earlier_video & (sketches @ sketches.T > _REPEAT)).any(axis=1)
    return Whitening.fit(vectors[~repeats])


class SearchShortlist:
    """Uses the vectors that search has already stored, whitened."""

    def __init__(self, model: Model, index: VectorIndex, samples: Samples) -> None:
        self._model = model
        self._index = index
        self._samples = samples
        self.whitening = fit_whitening(samples, model.card.fingerprint)

    def neighbours(self, pictures: Pictures, count: int, skip_passes: Sequence[int]) -> list[tuple[SampleRows, Floats]]:
        framing = self._model.card.framing
        vectors = self._model.encode_pictures([model_input(image, framing, aspect) for image, aspect in pictures])
        probes = self.whitening.as_probes(vectors)
        found = []
        shortlists = self._index.nearest(probes, _OVERSAMPLING * count, Scope(), skip_passes=skip_passes)
        for white, ids in zip(self.whitening(vectors), shortlists, strict=True):
            rows = self._samples.with_ids(ids)
            likeness = self.whitening(rows.vector.reshape(-1, len(white))) @ white
            best = np.argsort(-likeness)[:count]
            found.append((rows[best], likeness[best]))
        return found
