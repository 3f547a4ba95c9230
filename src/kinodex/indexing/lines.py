"""Giving each line of speech and subtitles the vector of its meaning."""

import logging
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from kinodex.errors import KinodexError
from kinodex.indexing.report import IndexReport
from kinodex.models.sentences import chosen_model
from kinodex.store import Store
from kinodex.store.line_vectors import LineVectors
from kinodex.store.text_tracks import StoredCue
from kinodex.text import terms

_ENDS_A_SENTENCE = tuple(".?!\u3002\uff01\uff1f")
_PAUSE_SECONDS = 1.5
_MOST_JOINED_TERMS = 32
# "Oh no" and "Yes, sir" are near to all manner of queries.
_LEAST_TERMS = 3
_UNWANTED = "no line vectors"
_log = logging.getLogger(__name__)


def do_without_meanings(store: Store) -> None:
    """For a library that will never be searched, so that no model is fetched for its sake."""
    with store.database.writing(), store.database.transaction():
        store.database.set_setting(_UNWANTED, True)


def embed_lines(store: Store, report: IndexReport, on_progress: Callable[[IndexReport], None]) -> None:
    """For every text track that lacks vectors. Where none does, no model is fetched. Only for the library's writer."""
    stored = LineVectors(store.database)
    name = None if store.database.setting(_UNWANTED) else chosen_model(stored.version())
    lacking = stored.lacking(name) if name else []
    if not (name and lacking):
        return
    from kinodex.models.sentences.encoder import SentenceEncoder

    try:
        encode = SentenceEncoder(name, for_queries=False)
    except KinodexError as error:
        _log.warning("Speech and subtitles will be found by their words, but not yet by their meaning. %s", error)
        return
    report.begin_stage("Learning what lines mean", len(lacking))
    for track_id in lacking:
        on_progress(report)
        lines = list(lines_of(store.text_tracks.cues(track_id)))
        vectors = encode([" ".join(cue.text for cue in line) for line in lines])
        with store.database.transaction():
            stored.put(track_id, name, np.array([(line[0].id, line[-1].id) for line in lines], np.int64), vectors)
        report.stage_done += 1
    on_progress(report)


def lines_of(cues: Sequence[StoredCue]) -> Iterator[Sequence[StoredCue]]:
    """Each cue, and each sentence that runs over several. Without punctuation it is not known which is the line."""
    lengths = [len(terms(cue.text)) for cue in cues]
    first = 0
    for at, cue in enumerate(cues):
        if lengths[at] >= _LEAST_TERMS:
            yield [cue]
        is_last = at + 1 == len(cues)
        if is_last or _ends_a_line(cue, cues[at + 1]) or sum(lengths[first : at + 2]) > _MOST_JOINED_TERMS:
            if first < at and sum(lengths[first : at + 1]) >= _LEAST_TERMS:
                yield cues[first : at + 1]
            first = at + 1


def _ends_a_line(cue: StoredCue, following: StoredCue) -> bool:
    text = cue.text.rstrip("\"'\u201d\u2019\u00bb) ")
    is_ended = text.endswith(_ENDS_A_SENTENCE) and not text.endswith("...")
    return is_ended or following.start_seconds - cue.end_seconds > _PAUSE_SECONDS or following.id < cue.id
