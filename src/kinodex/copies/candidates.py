"""Pairs of the library's videos that are worth checking, from their stored vectors alone."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from kinodex.media.types import Floats
from kinodex.store.neighbours import near_pairs
from kinodex.store.samples import SampleRows

_NEIGHBOURS = 8
_LEAST_LIKENESS, _ALWAYS_CHECKED = 0.2, 0.8
_SOURCES_PER_VIDEO = 8
_LEAST_BUDGET = 1500
# A run of all but equal samples, as a fixed camera gives, would fill its own lists of neighbours.
_REPEAT = 0.97


class Clue(NamedTuple):
    """Two samples that look alike."""

    copy_sample: int
    source_sample: int
    likeness: float


Clues = dict[int, dict[int, list[Clue]]]
"""By the copy's pass, then the source's."""


def find_clues(
    pages: Iterable[SampleRows],
    compact: Callable[[Floats], Floats],
    durations: dict[int, float],
    is_wanted: Callable[[int, int], bool],
) -> Clues:
    """Among the passes in `durations`. The shorter of a pair is taken as the copy."""
    ids, owners, vectors = _gather(pages, compact, durations)
    if len(ids) == 0:
        return {}
    ours, theirs, likeness = (
        np.concatenate(c) for c in zip(*near_pairs(vectors, owners, _NEIGHBOURS, _LEAST_LIKENESS), strict=True)
    )
    del vectors
    by_length = sorted(durations, key=lambda pass_id: (round(durations[pass_id]), -pass_id))
    place = np.zeros(max(durations) + 1, np.int64)
    place[by_length] = np.arange(len(by_length))
    swapped = place[owners[ours]] > place[owners[theirs]]
    copies, sources = np.where(swapped, theirs, ours), np.where(swapped, ours, theirs)
    order = np.argsort(-likeness)
    copies, sources, likeness = copies[order], sources[order], likeness[order]
    pairs = (owners[copies] << 32) + owners[sources]
    firsts = np.sort(np.unique(pairs, return_index=True)[1])
    kept = np.isin(pairs, _choose(pairs[firsts], likeness[firsts], durations, is_wanted))
    clues: Clues = defaultdict(lambda: defaultdict(list))
    for pair, *clue in zip(
        *(column[kept].tolist() for column in (pairs, ids[copies], ids[sources], likeness)), strict=True
    ):
        clues[pair >> 32][pair & 0xFFFFFFFF].append(Clue(*clue))
    return clues


def _gather(
    pages: Iterable[SampleRows], compact: Callable[[Floats], Floats], passes: Iterable[int]
) -> list[np.ndarray]:
    wanted, parts = np.array(list(passes)), [(np.empty(0, np.int64),) * 3]
    for page in pages:
        if len(rows := page[np.isin(page.pass_id, wanted)]):
            vectors = compact(rows.vector)
            repeats = ((vectors[1:] * vectors[:-1]).sum(axis=1) > _REPEAT) & (np.diff(rows.pass_id) == 0)
            kept = ~np.append(False, repeats)
            parts.append((rows.id[kept], rows.pass_id[kept], vectors[kept].astype(np.float16)))
    return [np.concatenate(column) for column in zip(*(parts[1:] or parts), strict=True)]


def _choose(
    pairs: np.ndarray, likeness: Floats, durations: dict[int, float], is_wanted: Callable[[int, int], bool]
) -> list[int]:
    """Of pairs in order of likeness, the very alike, and as many more as a library of this size can afford."""
    budget = max(_LEAST_BUDGET, len(durations) // 5)
    taken: Counter[int] = Counter()
    chosen: list[int] = []
    for pair, alike in zip(map(int, pairs), likeness, strict=True):
        if len(chosen) >= budget and alike < _ALWAYS_CHECKED:
            break
        copy, source = pair >> 32, pair & 0xFFFFFFFF
        # A compilation has a source for every few seconds.
        if taken[copy] < _SOURCES_PER_VIDEO + durations[copy] / 10 and is_wanted(copy, source):
            taken[copy] += 1
            chosen.append(pair)
    return chosen
