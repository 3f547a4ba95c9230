"""Which of the library's videos share footage. Each pair's answer is remembered in the library."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict

import xxhash

from kinodex.copies.candidates.library_pairs import (
    NEIGHBOURS,
    CandidatePairs,
    LibraryVectors,
    SamplePair,
    length_order,
    sample_pairs,
)
from kinodex.copies.duplicates.families import Families, Overlaps
from kinodex.copies.duplicates.members import Member
from kinodex.copies.duplicates.pairs import check_pairs
from kinodex.copies.duplicates.proofs import Prover
from kinodex.copies.duplicates.work import Work
from kinodex.copies.segments import Segment
from kinodex.copies.verify import motionless
from kinodex.copies.verify.sources import Sources
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.store import Store
from kinodex.store.comparisons import Comparisons, Key

# Raise this when what earlier code matched would no longer do.
_METHOD = 1
# Families are joined between batches. Larger ones keep the cores busier, and check more pairs that need no checking.
_BATCH = 16
# A copy is checked against this many of a family, since the likeliest may be an edit that it does not match.
_TRIES_PER_FAMILY = 2


class PairMatcher:
    def __init__(
        self, store: Store, decoder: QueryDecoder, members: dict[int, Member], prover: Prover, work: Work
    ) -> None:
        self._store = store
        self._decoder = decoder
        self._members = members
        self._prover = prover
        self._work = work
        self._comparisons = Comparisons(store.database)
        self._sources = Sources(store, decoder)
        self.durations = {pass_id: member.seconds for pass_id, member in members.items()}
        self.unchecked: dict[str, str] = {}

    def families(self, apart: Collection[tuple[int, int]]) -> Families:
        """Among all the members."""
        families = Families(self.durations, apart)
        for pair, segments in self._remembered("families", sorted(apart), lambda: self._find_families(apart)).items():
            families.add(*pair, segments)
        return families

    def across(self, ours: Collection[int], theirs: Collection[int]) -> Overlaps:
        """Each side is looked up among the other alone, so that its own copies take none of its places."""

        def find() -> Overlaps:
            candidates = self._vectors().candidates((ours, theirs), (theirs, ours))
            return {pair: found for batch in self._in_batches(candidates) for pair, found in batch.items()}

        return self._remembered("leaks", [sorted(ours), sorted(theirs)], find)

    def between(self, one: int, other: int) -> list[Segment]:
        """With `one` as the copy. For a pair that is known to be related, though it may never have been a candidate."""
        copy, source = sorted((one, other), key=length_order(self.durations))
        found = self._recall(copy, source)
        if found is None:
            with self._store.database.snapshot():
                alike = sample_pairs(self._store, copy, source)
            found = self._check(copy, {source: alike})[copy, source]
        return found if copy == one else [segment.reversed() for segment in found]

    def _find_families(self, apart: Collection[tuple[int, int]]) -> Overlaps:
        """The copies in a large family fill one another's places. So it is looked up again, as one video."""
        families = Families(self.durations, apart)
        vectors = self._vectors()
        asking = among = list(self._members)
        sizes: dict[int, int] = {}
        while asking:
            for batch in self._in_batches(vectors.candidates((asking, among)), families):
                for pair, segments in batch.items():
                    families.add(*pair, segments)
            among = [video for video in self._members if families.of(video)[0] == video]
            asking = [video for video in among if len(families.of(video)) > max(sizes.get(video, 0), NEIGHBOURS // 2)]
            sizes |= {video: len(families.of(video)) for video in asking}
        return families.overlaps

    def _vectors(self) -> LibraryVectors:
        with self._store.database.snapshot():
            return LibraryVectors(self._store, self.durations)

    def _in_batches(self, candidates: CandidatePairs, families: Families | None = None) -> Iterator[Overlaps]:
        """Pairs that the `families` so far make needless are passed over."""

        def check(copy: int) -> Overlaps:
            sources = _worth_checking(copy, candidates[copy], families) if families else candidates[copy]
            found = self._check(copy, sources)
            self._work.advance(1)
            return found

        copies = sorted(candidates)
        self._work.expect(len(copies))
        # Copies of one video are often indexed one after another, so a batch takes from all over.
        batches = -(-len(copies) // _BATCH)
        for number in range(batches):
            answers = self._work.map(check, copies[number::batches])
            yield {pair: segments for answer in answers for pair, segments in answer.items() if segments}

    def _check(self, copy: int, sources: dict[int, list[SamplePair]]) -> Overlaps:
        recalled = {source: self._recall(copy, source) for source in sources}
        unknown = {source: sources[source] for source, segments in recalled.items() if segments is None}
        found = {source: segments or [] for source, segments in recalled.items()}
        if unknown:
            member = self._members[copy]
            with self._store.database.snapshot():
                path = member.path if member.online else None
                found |= check_pairs(copy, path, unknown, self._store.samples, self._sources, self._decoder)
            undecided = self._check_motionless(copy, [source for source in unknown if not found[source]], found)
            decided = unknown.keys() - undecided
            self._comparisons.remember(
                "match", {self._key(copy, source): list(map(asdict, found[source])) for source in decided}
            )
        return {(copy, source): segments for source, segments in found.items()}

    def _check_motionless(self, copy: int, sources: list[int], found: dict[int, list[Segment]]) -> set[int]:
        """Adds to `found`, and gives the sources that it was not possible or affordable to compare with."""
        with self._store.database.snapshot():
            track = self._sources.track(copy)
            alike = [source for source in sources if motionless.look_the_same(track, self._sources.track(source))]
        undecided = set(alike[motionless.MOST_TRIES :])
        for source in alike[: motionless.MOST_TRIES]:
            pair = (self._members[copy], self._members[source])
            offset = motionless.likely_offset(pair[0].seconds, pair[1].seconds)
            if comparison := self._prover.compare(*pair, offset, on_suspicion=True):
                found[source] = motionless.segments_of(comparison, pair[0].seconds, pair[1].seconds)
            else:
                undecided.add(source)
                offline = (member.path for member in pair if not member.online)
                self.unchecked |= dict.fromkeys(offline, "nothing moves in it, so it can be compared only while online")
        return undecided

    def _recall(self, copy: int, source: int) -> list[Segment] | None:
        stored = self._comparisons.recall("match", self._key(copy, source))
        return None if stored is None else [Segment(**fields) for fields in stored]

    def _key(self, copy: int, source: int) -> Key:
        one = self._members[copy]
        other = self._members[source]
        return Key(video_id=one.video.id, other_id=other.video.id, version=f"{_METHOD} {_state(one)} {_state(other)}")

    def _remembered(self, kind: str, question: object, find: Callable[[], Overlaps]) -> Overlaps:
        """The answer for all the members at once, which spares a second run the search for candidates."""
        if len(self._members) < 2:
            return {}
        states = sorted(map(_state, self._members.values()))
        version = xxhash.xxh3_128_hexdigest(repr((_METHOD, question, states)).encode())
        first = min(member.video.id for member in self._members.values())
        key = Key(video_id=first, other_id=first, version=version)
        if (stored := self._comparisons.recall(kind, key)) is not None:
            return {(copy, source): [Segment(**fields) for fields in segments] for copy, source, segments in stored}
        found = find()
        if not self.unchecked and not self._prover.unchecked:
            rows = [(*pair, list(map(asdict, segments))) for pair, segments in found.items()]
            self._comparisons.remember(kind, {key: rows})
        return found


def _state(member: Member) -> str:
    """What matching it depends on. More is found in a file that can be decoded."""
    return f"{member.pass_id}{'+' if member.online else '-'}"


def _worth_checking(copy: int, sources: dict[int, list[SamplePair]], families: Families) -> dict[int, list[SamplePair]]:
    tries = Counter({families.of(copy)[0]: _TRIES_PER_FAMILY})
    chosen = {}
    for source, alike in sources.items():
        family = families.of(source)[0]
        tries[family] += 1
        if tries[family] <= _TRIES_PER_FAMILY:
            chosen[source] = alike
    return chosen
