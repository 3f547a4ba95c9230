"""From verified overlaps to families, and the excerpts of each. Videos are known by their passes."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from kinodex.copies.segments import Segment, covered_seconds

Overlaps = dict[tuple[int, int], list[Segment]]
"""By the copy's pass and the source's."""

# A video lies inside another if matching covers all but this much of it. It is only rough: a proof decides.
_UNCOVERED_SECONDS = 0.7
_UNCOVERED_SHARE = 0.01
# Or if its segments, all at one offset, put it there and cover this share. Stills and titles are not matched.
_LEAST_COVERED_SHARE = 0.7
SAME_OFFSET_SECONDS = 0.4
# Two videos that only overlap are reported from this share of the shorter, or this long. Less would list every jingle.
_LEAST_OVERLAP_SHARE = 0.2
_AMPLE_OVERLAP_SECONDS = 30.0


def one_offset(segments: list[Segment]) -> float | None:
    """How much later the source shows what the copy does, if that is the same all the way."""
    offsets = [segment.offset_seconds for segment in segments]
    if not offsets or any(abs(segment.speed - 1) > 0.03 for segment in segments):
        return None
    return offsets[0] if max(offsets) - min(offsets) <= SAME_OFFSET_SECONDS else None


def lies_inside(segments: list[Segment], copy_seconds: float, source_seconds: float) -> bool:
    covered = covered_seconds(segments, copy_seconds)
    if copy_seconds - covered <= max(_UNCOVERED_SECONDS, _UNCOVERED_SHARE * copy_seconds):
        return covered > 0
    offset = one_offset(segments)
    if offset is None or covered < _LEAST_COVERED_SHARE * copy_seconds:
        return False
    return max(-offset, 0) + max(copy_seconds + offset - source_seconds, 0) <= _UNCOVERED_SECONDS


@dataclass(frozen=True)
class Cluster:
    head: list[int]
    """A family that lies inside no other."""
    excerpts: list[list[int]]
    """The families that lie inside it."""


class Families:
    """A family's videos show the same footage from start to end. A chain of overlaps makes none."""

    def __init__(self, durations: dict[int, float], apart: Collection[tuple[int, int]] = ()) -> None:
        """`apart` are pairs that the user says are not duplicates, both ways round."""
        self._durations = durations
        self._apart: dict[int, set[int]] = defaultdict(set)
        for one, other in apart:
            self._apart[one].add(other)
        self._families: dict[int, list[int]] = {}
        self._inside: list[tuple[int, int]] = []
        self.overlaps: Overlaps = {}

    def of(self, video: int) -> list[int]:
        """Its first video stands for it."""
        return self._families.get(video) or [video]

    def are_apart(self, ours: Collection[int], theirs: Collection[int]) -> bool:
        return any(not self._apart[video].isdisjoint(theirs) for video in ours if video in self._apart)

    def add(self, copy: int, source: int, segments: list[Segment]) -> None:
        self.overlaps[copy, source] = segments
        seconds = (self._durations[copy], self._durations[source])
        copy_inside = lies_inside(segments, *seconds)
        source_inside = lies_inside([segment.reversed() for segment in segments], *seconds[::-1])
        larger, smaller = sorted((self.of(source), self.of(copy)), key=len, reverse=True)
        if copy_inside and source_inside and larger[0] != smaller[0] and not self.are_apart(smaller, larger):
            larger += smaller
            self._families |= dict.fromkeys([larger[0], *smaller], larger)
        elif copy_inside != source_inside:
            self._inside.append((copy, source) if copy_inside else (source, copy))

    def clusters(self) -> list[Cluster]:
        """Every video that overlaps another is in just one."""
        contents: dict[int, set[int]] = defaultdict(set)
        for video, holder in self._inside:
            if self.of(video)[0] != self.of(holder)[0]:
                contents[self.of(holder)[0]].add(self.of(video)[0])
        excerpts = set().union(*contents.values())
        firsts = {self.of(video)[0] for pair in self.overlaps for video in pair}
        placed: set[int] = set()
        found = []
        for head in sorted(firsts, key=lambda first: (first in excerpts, -self._durations[first], first)):
            if head in placed:
                continue
            placed.add(head)
            reached = [head]
            for holder in reached:
                for first in sorted(contents[holder] - placed, key=lambda first: (-self._durations[first], first)):
                    if not any(self.are_apart(self.of(first), self.of(other)) for other in reached if self._apart):
                        placed.add(first)
                        reached.append(first)
            found.append(Cluster(self.of(head), [self.of(first) for first in reached[1:]]))
        return found

    def overlapping(self, clusters: list[Cluster]) -> Iterator[tuple[int, int]]:
        """The shorter and the longer of one pair for each two clusters that share a good part."""
        home = {
            video: number
            for number, cluster in enumerate(clusters)
            for family in (cluster.head, *cluster.excerpts)
            for video in family
        }
        heads = {video for cluster in clusters for video in cluster.head}
        told = set()
        for copy, source in sorted(self.overlaps, key=lambda pair: (not heads.issuperset(pair), pair)):
            homes = frozenset((home[copy], home[source]))
            seconds = self._durations[copy]
            least = min(_LEAST_OVERLAP_SHARE * seconds, _AMPLE_OVERLAP_SECONDS)
            if len(homes) == 1 or homes in told or self.are_apart(self.of(copy), self.of(source)):
                continue
            if covered_seconds(self.overlaps[copy, source], seconds) >= least:
                told.add(homes)
                yield copy, source
