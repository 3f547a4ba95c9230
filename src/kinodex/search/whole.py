"""Many sentences against one whole video, scored as `search --by video` scores it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.methods.scoring import HUBNESS_WEIGHT, query_weighted, shortlist_gains
from kinodex.models.model import Model, Sentence
from kinodex.search import rescoring
from kinodex.search.windows import REACH
from kinodex.store import Store
from kinodex.store.samples import SampleRows


def score_video(queries: Floats, frames: Floats, hubness: NDArray[np.floating]) -> tuple[Floats, NDArray[np.intp]]:
    """For each of [queries, width], the score of the window about its best frame, and which frame that is."""
    cosines = queries @ frames.T
    penalties = (HUBNESS_WEIGHT * hubness).astype(np.float32)
    best = (cosines - penalties).argmax(axis=1)
    scores = np.zeros(len(queries), np.float32)
    for anchor in np.unique(best):
        near = _near(int(anchor))
        asking = best == anchor
        everything = np.ones((1, len(frames[near])), bool)
        scores[asking] = query_weighted(
            cosines[asking, near], penalties[near], frames[near] @ frames[near].T, everything
        )[:, 0]
    return scores, best


def rank_sentences(
    store: Store, model: Model, rows: SampleRows, sentences: Sequence[Sentence], vectors: Floats
) -> tuple[Floats, NDArray[np.intp]]:
    """`score_video`, with the best few rescored if the model can. `vectors` are the sentences' directions."""
    scores, best = score_video(vectors, rows.vector, rows.hubness)
    if model.rescorer:
        top = np.argsort(-scores, kind="stable")[: rescoring.SHORTLIST]
        windows = {anchor: rescoring.window_of(store, rows[_near(anchor)]) for anchor in set(best[top].tolist())}
        if all(window.captions is not None for window in windows.values()) or not model.rescorer.reads_captions:
            residuals = np.array([model.rescorer.residuals(sentences[at], [windows[best[at]]])[0] for at in top])
            scores[top] += shortlist_gains(residuals)
    return scores, best


def _near(anchor: int) -> slice:
    return slice(max(anchor - REACH, 0), anchor + REACH + 1)
