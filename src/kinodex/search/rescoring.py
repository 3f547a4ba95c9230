"""A trained rescorer's say in the order of the best few."""

from collections.abc import Sequence

import numpy as np

from kinodex.arrays import Floats
from kinodex.methods.scoring import shortlist_gains
from kinodex.models.model import Sentence
from kinodex.models.rescorers.rescoring import ExportedRescorer, Window
from kinodex.store import Store
from kinodex.store.samples import SampleRows

SHORTLIST = 16


def window_of(store: Store, rows: SampleRows) -> Window:
    captions = store.text_tracks.captions(rows.id.tolist())
    narrated = len(captions) == len(rows)
    return Window(rows.vector, np.array([captions[at].vector for at in rows.id.tolist()]) if narrated else None)


def gains(rescorer: ExportedRescorer, sentence: Sentence, windows: Sequence[Window]) -> Floats:
    """What each window of a shortlist gains. One that lacks the captions that the rescorer reads is not rescored."""
    able = [at for at, window in enumerate(windows) if window.captions is not None or not rescorer.reads_captions]
    residuals = np.full(len(windows), np.nan, np.float32)
    if able:
        residuals[able] = rescorer.residuals(sentence, [windows[at] for at in able])
    return shortlist_gains(residuals) if able else np.zeros_like(residuals)
