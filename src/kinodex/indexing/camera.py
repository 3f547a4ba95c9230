"""Parting each shot into sections of a few seconds, and judging the camera in each by the stored signatures."""

from collections.abc import Iterator
from itertools import batched, pairwise

import numpy as np

from kinodex.indexing.cuts import shot_bounds
from kinodex.media import signatures
from kinodex.media.camera_moves import signed_move
from kinodex.store import Store
from kinodex.store.camera_moves import CameraMoves, Section
from kinodex.store.samples import SampleRows, Samples

# A shot is parted at multiples of this, so that a section is the same however much of its shot was read.
_SECTION_SECONDS = 4.0
_SHORTEST_PART_SECONDS = 2.5
# Among lone keyframes, a section with fewer signatures than this borrows its shot's nearest.
_LEAST_SIGNATURES = 3
# Signatures' times are stored in milliseconds.
_ROUNDING_SECONDS = 2e-3
_PASSES_PER_COMMIT = 200


def judge_camera(store: Store) -> None:
    """For every video that has not been judged. Only for the library's writer."""
    unjudged = CameraMoves(store.database).unjudged(store.encoder)
    for batch in batched(unjudged, _PASSES_PER_COMMIT, strict=False):
        with store.database.transaction():
            for pass_id in batch:
                judge_pass(store, pass_id)


def judge_pass(store: Store, pass_id: int) -> None:
    CameraMoves(store.database).put(pass_id, sections_of(store.samples, store.samples.of_pass(pass_id)))


def sections_of(samples: Samples, rows: SampleRows, around_seconds: float | None = None) -> Iterator[Section]:
    """For samples of one pass that follow one another. With `around_seconds`, only from the one that holds it on."""
    packed = samples.signatures(int(rows.pass_id[0]), rows.start_seconds[0], rows.end_seconds[-1]) or [b""]
    seconds, frames = map(np.concatenate, zip(*map(signatures.unpack, packed), strict=True))
    for first_row, stop_row in pairwise(shot_bounds(rows)):
        shot = float(rows.start_seconds[first_row]), float(rows.end_seconds[stop_row - 1])
        shot_first, shot_stop = np.searchsorted(seconds + _ROUNDING_SECONDS, shot)
        for start, end in pairwise(_edges(*shot)):
            if around_seconds is not None and end <= around_seconds:
                continue
            first, stop = np.searchsorted(seconds, [start - _ROUNDING_SECONDS, end + _ROUNDING_SECONDS])
            margin = int(min(stop, shot_stop) - first < _LEAST_SIGNATURES)
            own = slice(max(first - margin, shot_first), min(stop + margin, shot_stop))
            move, is_sure = signed_move(seconds[own], frames[own])
            # What was seen from afar may not hold here, unless it is that nothing moved.
            is_sure = is_sure and (not margin or move == "static")
            yield Section(start_seconds=start, end_seconds=end, move=move, is_sure=is_sure)


def _edges(start: float, end: float) -> list[float]:
    first = np.ceil((start + _SHORTEST_PART_SECONDS) / _SECTION_SECONDS) * _SECTION_SECONDS
    return [start, *np.arange(first, end - _SHORTEST_PART_SECONDS, _SECTION_SECONDS).tolist(), end]
