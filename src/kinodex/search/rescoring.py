"""A trained rescorer's say in the order of the best few."""

from collections.abc import Sequence

import numpy as np

from kinodex.arrays import Floats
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
    """What each window of a shortlist gains. None loses, so the shortlist stays ahead of the rest.

    A window that lacks the captions that the rescorer reads gains what the others do on average, so that being narrated
    is neither a help nor a handicap.
    """
    able = [at for at, window in enumerate(windows) if window.captions is not None or not rescorer.reads_captions]
    if not able:
        return np.zeros(len(windows), np.float32)
    residuals = rescorer.residuals(sentence, [windows[at] for at in able])
    everyone = np.full(len(windows), residuals.mean())
    everyone[able] = residuals
    return everyone - everyone.min()
