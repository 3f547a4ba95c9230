"""Pairs of the library's videos that are worth checking, from their stored vectors alone."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from kinodex.arrays import Floats
from kinodex.store.neighbours import near_pairs
from kinodex.store.samples import Ids, SampleRows

_NEIGHBOURS = 8
_LEAST_LIKENESS, _ALWAYS_CHECKED = 0.2, 0.8
_SOURCES_PER_VIDEO = 8
_LEAST_BUDGET = 1500
_MOST_SAMPLE_PAIRS = 3_000_000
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
    most_rows: int,
    compact: Callable[[Floats], Floats],
    durations: dict[int, float],
    is_wanted: Callable[[int, int], bool],
) -> Clues:
    """Among the passes in `durations`. The shorter of a pair is taken as the copy."""
    ids, owners, vectors = _gather(pages, most_rows, compact, durations)
    if len(ids) == 0:
        return {}
    share = _MOST_SAMPLE_PAIRS / (len(ids) * 2 * _NEIGHBOURS)
    blocks = [_likeliest(*block, share) for block in near_pairs(vectors, owners, _NEIGHBOURS, _LEAST_LIKENESS)]
    ours, theirs, likeness = (np.concatenate(column) for column in zip(*blocks, strict=True))
    del vectors, blocks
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
    pages: Iterable[SampleRows], most_rows: int, compact: Callable[[Floats], Floats], passes: Iterable[int]
) -> tuple[Ids, Ids, np.ndarray]:
    """Ids, passes and float16 vectors. They are written in place, because they are most of the memory used."""
    wanted, count = np.array(list(passes)), 0
    ids, owners, vectors = np.empty(most_rows, np.int64), np.empty(most_rows, np.int64), np.empty((0, 0), np.float16)
    for page in pages:
        if len(rows := page[np.isin(page.pass_id, wanted)]):
            fresh = compact(rows.vector)
            repeats = ((fresh[1:] * fresh[:-1]).sum(axis=1) > _REPEAT) & (np.diff(rows.pass_id) == 0)
            kept = np.flatnonzero(~np.append(False, repeats))
            vectors = vectors if count else np.empty((most_rows, fresh.shape[1]), np.float16)
            place, count = slice(count, count + len(kept)), count + len(kept)
            ids[place], owners[place], vectors[place] = rows.id[kept], rows.pass_id[kept], fresh[kept]
    return ids[:count], owners[:count], vectors[:count]


def _likeliest(ours: Ids, theirs: Ids, likeness: Floats, share: float) -> tuple[Ids, Ids, Floats]:
    """The best `share` of some pairs, and all the very alike ones."""
    least = min(float(np.quantile(likeness, 1 - share)), _ALWAYS_CHECKED) if share < 1 and len(likeness) else -1
    return ours[likeness >= least], theirs[likeness >= least], likeness[likeness >= least]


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
