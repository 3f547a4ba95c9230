"""The label that suits each video best, or none of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinodex.models.model import Model
from kinodex.search.background import Background
from kinodex.search.confidence import logistic
from kinodex.search.query import whole_sentence
from kinodex.search.whole import score_video
from kinodex.store.samples import Samples

# In standard deviations of chance, above the label's score on unrelated footage. Higher says "none" more often.
_EVEN_DEVIATIONS = 1.5
_SOFTNESS = 0.3


@dataclass(frozen=True)
class LabelledFile:
    path: str
    label: str | None
    """None if no label suits the video."""
    score: float
    """From 0 to 1, for the label that suits it best. That is given from 0.5."""


def label_videos(
    samples: Samples, model: Model, background: Background, passes: Sequence[int], labels: Sequence[str]
) -> list[tuple[str | None, float]]:
    """A label and a score for each pass."""
    directions = model.directions(whole_sentence(model, label) for label in labels)
    # Some labels score higher than others on anything.
    levels = np.array([background.sentence_level(direction) for direction in directions])
    results: list[tuple[str | None, float]] = []
    for pass_id in passes:
        rows = samples.of_pass(pass_id)
        if not len(rows):
            results.append((None, 0.0))
            continue
        scores, _ = score_video(directions, rows.vector, rows.hubness)
        deviations = (scores - levels) / model.card.chance_spread
        score = round(logistic((float(deviations.max()) - _EVEN_DEVIATIONS) / _SOFTNESS), 3)
        results.append((labels[int(deviations.argmax())] if score >= 0.5 else None, score))
    return results
