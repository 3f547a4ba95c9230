"""Pairs of the library's videos that are worth checking, from their stored vectors alone."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

import numpy as np

from kinodex.arrays import Floats
from kinodex.copies.candidates.shortlist import fit_whitening
from kinodex.store import Store
from kinodex.store.neighbours import NearPairs, near_pairs
from kinodex.store.samples import Ids

# Whitened dimensions that are kept. More cost memory, and did not tell true pairs from false any better.
_WIDTH = 192
NEIGHBOURS = 8
"""For each sample, and sources for each short video. More find heavier edits, and each costs a verification."""
# Cosines: below the first a pair is never checked, and above the second it is whatever the budget.
_LEAST_LIKENESS = 0.2
_ALWAYS_CHECKED = 0.8
# Less alike pairs that are checked, or a fifth as many as there are videos. Fewer would lose heavily edited copies.
_LEAST_BUDGET = 1500
# Bounds memory. Only the least alike pairs go.
_MOST_SAMPLE_PAIRS = 3_000_000
# A run of samples this alike, as a fixed camera gives, counts as its first. They would fill others' lists.
_REPEAT = 0.97


class SamplePair(NamedTuple):
    """Two samples that look alike."""

    copy_sample: int
    source_sample: int
    likeness: float


CandidatePairs = dict[int, dict[int, list[SamplePair]]]
"""By the copy's pass, then the source's. The likeliest come first."""


class LibraryVectors:
    """The whitened vectors of the passes in `durations`."""

    def __init__(self, store: Store, durations: dict[int, float]) -> None:
        self._durations = durations
        whitening = fit_whitening(store.samples, store.encoder)
        most_rows = len(store.samples.ids(store.encoder))
        # Written in place, because they are most of the memory used.
        ids = np.empty(most_rows, np.int64)
        passes = np.empty(most_rows, np.int64)
        vectors = np.empty((most_rows, min(_WIDTH, len(whitening.mean))), np.float16)
        wanted = np.array(list(durations))
        count = 0
        for page in store.samples.pages(store.encoder, 0):
            rows = page[np.isin(page.pass_id, wanted)]
            if not len(rows):
                continue
            fresh = whitening(rows.vector, _WIDTH)
            repeats = ((fresh[1:] * fresh[:-1]).sum(axis=1) > _REPEAT) & (np.diff(rows.pass_id) == 0)
            kept = np.flatnonzero(~np.append(False, repeats))
            place = slice(count, count + len(kept))
            ids[place] = rows.id[kept]
            passes[place] = rows.pass_id[kept]
            vectors[place] = fresh[kept]
            count = place.stop
        self._ids = ids[:count]
        self._passes = passes[:count]
        self._vectors = vectors[:count]

    def candidates(self, *searches: tuple[Collection[int], Collection[int]]) -> CandidatePairs:
        """Each search is of some passes among some others. The shorter video of a pair is taken as the copy.

        Every video gets its likeliest pair, so that one with a hundred copies is still compared with each of them.
        """
        asked = [(self._rows_of(asking), self._rows_of(among)) for asking, among in searches]
        share = _MOST_SAMPLE_PAIRS / max(2 * NEIGHBOURS * sum(len(asking) for asking, _ in asked), 1)
        blocks = [
            _likeliest(block, share)
            for asking, among in asked
            for block in near_pairs(
                self._vectors, self._passes, NEIGHBOURS, _LEAST_LIKENESS, asking=asking, among=among
            )
        ]
        if not blocks:
            return {}
        copies, sources, likeness = self._shorter_first(NearPairs(*map(np.concatenate, zip(*blocks, strict=True))))
        del blocks
        pairs = (self._passes[copies] << 32) + self._passes[sources]
        firsts = np.sort(np.unique(pairs, return_index=True)[1])
        kept = np.isin(pairs, self._affordable(pairs[firsts], likeness[firsts]))
        found: CandidatePairs = defaultdict(lambda: defaultdict(list))
        columns = (pairs, self._ids[copies], self._ids[sources], likeness)
        for pair, *sample_pair in zip(*(column[kept].tolist() for column in columns), strict=True):
            copy, source = divmod(pair, 2**32)
            found[copy][source].append(SamplePair(*sample_pair))
        return found

    def _rows_of(self, passes: Iterable[int]) -> Ids:
        return np.flatnonzero(np.isin(self._passes, np.fromiter(passes, np.int64)))

    def _shorter_first(self, pairs: NearPairs) -> NearPairs:
        """And the likeliest first."""
        by_length = sorted(self._durations, key=length_order(self._durations))
        rank = np.zeros(max(self._durations) + 1, np.int64)
        rank[by_length] = np.arange(len(by_length))
        swapped = rank[self._passes[pairs.rows]] > rank[self._passes[pairs.other_rows]]
        order = np.argsort(-pairs.cosines)
        return NearPairs(
            rows=np.where(swapped, pairs.other_rows, pairs.rows)[order],
            other_rows=np.where(swapped, pairs.rows, pairs.other_rows)[order],
            cosines=pairs.cosines[order],
        )

    def _affordable(self, pairs: Ids, likeness: Floats) -> list[int]:
        """Of pairs in order of likeness, the very alike, and as many more as a library of this size can afford."""
        budget = max(_LEAST_BUDGET, len(self._durations) // 5)
        taken: Counter[int] = Counter()
        paired: set[int] = set()
        chosen: list[int] = []
        for pair, alike in zip(pairs.tolist(), likeness.tolist(), strict=True):
            copy, source = divmod(pair, 2**32)
            if len(chosen) >= budget and alike < _ALWAYS_CHECKED:
                break
            # A compilation has a source for every few seconds.
            if taken[copy] < NEIGHBOURS + self._durations[copy] / 10 or source not in paired:
                taken[copy] += 1
                paired |= {copy, source}
                chosen.append(pair)
        return chosen


def length_order(durations: dict[int, float]) -> Callable[[int], tuple[int, int]]:
    """A key by which the copy of a pair of passes sorts before its source."""
    return lambda pass_id: (round(durations[pass_id]), -pass_id)


def sample_pairs(store: Store, copy_pass: int, source_pass: int) -> list[SamplePair]:
    """For two videos that are known to be related: each of the copy's samples, with its two likest."""
    ours = store.samples.of_pass(copy_pass)
    theirs = store.samples.of_pass(source_pass)
    found = []
    for sample_id, vector in zip(ours.id.tolist(), ours.vector, strict=True):
        cosines = theirs.vector @ vector
        for at in np.argsort(-cosines)[:2]:
            found.append(
                SamplePair(copy_sample=sample_id, source_sample=int(theirs.id[at]), likeness=float(cosines[at]))
            )
    return found


def _likeliest(pairs: NearPairs, share: float) -> NearPairs:
    """The best `share` of some pairs, and all the very alike ones."""
    if share >= 1 or not len(pairs.cosines):
        return pairs
    kept = pairs.cosines >= min(float(np.quantile(pairs.cosines, 1 - share)), _ALWAYS_CHECKED)
    return NearPairs._make(column[kept] for column in pairs)
