"""A few hundred samples from all over the library, which show what a query scores on footage that it is not about."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from kinodex.arrays import Floats
from kinodex.methods.scoring import HUBNESS_WEIGHT
from kinodex.models.card import Card
from kinodex.store import Store
from kinodex.store.overview import arbitrary_videos
from kinodex.store.vectors import VectorIndex

_VIDEOS = 200
_SAMPLES = 400
# A small library says little, so this many made-up samples at the usual level join it.
_PRIOR_SAMPLES = 7
# The usual level, and the highest that is believed: above it, most of the library simply matches.
# For sentences they are in standard deviations of the model's cosines between unrelated pictures and sentences.
_USUAL_DEVIATIONS = -0.75
_MOST_DEVIATIONS = 0.3
_USUAL_COSINE = 0.58
_MOST_COSINE = 0.68

_kept: WeakKeyDictionary[VectorIndex, tuple[object, Background]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Background:
    card: Card
    vectors: Floats
    hubness: Floats

    def sentence_level(self, direction: Floats) -> float:
        """The score of unrelated footage."""
        chance = (1 - HUBNESS_WEIGHT) * self.card.chance_cosine
        scores = self._cosines(direction) - HUBNESS_WEIGHT * self.hubness
        usual = chance + _USUAL_DEVIATIONS * self.card.chance_spread
        return min(_median(scores, usual), chance + _MOST_DEVIATIONS * self.card.chance_spread)

    def picture_level(self, picture: Floats) -> float:
        """The cosine of unrelated footage."""
        return min(_median(self._cosines(picture), _USUAL_COSINE), _MOST_COSINE)

    def _cosines(self, direction: Floats) -> Floats:
        # A library that is being encoded anew may have no vectors yet, and then they have no width.
        return self.vectors.reshape(-1, len(direction)) @ direction


def background_of(store: Store, index: VectorIndex, card: Card) -> Background:
    """Kept until the library changes."""
    revision = store.database.setting("revision")
    kept = _kept.get(index)
    if kept is None or kept[0] != revision:
        kept = _kept[index] = revision, _draw(store, index.encoder, card)
    return kept[1]


def _draw(store: Store, encoder: str, card: Card) -> Background:
    passes = [store.videos.pass_over(video, encoder) for video in arbitrary_videos(store.database, _VIDEOS)]
    ranges = []
    for done in filter(None, passes):
        count = store.samples.count(done.id)
        wanted = min(count, _SAMPLES // len(passes))
        positions = [(2 * at + 1) * count // (2 * wanted) for at in range(wanted)]
        ranges += [(done.id, position, position) for position in positions]
    rows = store.samples.between(ranges)
    return Background(card=card, vectors=rows.vector, hubness=rows.hubness.astype(np.float32))


def _median(scores: Floats, usual: float) -> float:
    return float(np.median(np.append(scores, [usual] * _PRIOR_SAMPLES)))
