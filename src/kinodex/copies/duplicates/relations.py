"""What each of two related videos holds that the other lacks: by a proof where one is possible, or else by matching."""

from dataclasses import dataclass, replace
from typing import Self

from kinodex.copies.duplicates.families import Overlaps, lies_inside, one_offset
from kinodex.copies.duplicates.matching import PairMatcher
from kinodex.copies.duplicates.members import Member
from kinodex.copies.duplicates.proofs import Prover
from kinodex.copies.segments import Segment, uncovered
from kinodex.copies.verify.motionless import SAME_LENGTH_SECONDS
from kinodex.media.comparing.job import Comparison
from kinodex.media.comparing.spans import when

NOT_COMPARED = "whatever a close look would show: one of the two could not be read"
_EDITED = "another edit of the same footage"
# A frame that shows less than this share of another's is a crop of it.
_MOST_OF_PICTURE = 0.9
# Matching leaves this much uncovered at each end by chance.
_LOOSE_END_SECONDS = 0.5


@dataclass(frozen=True, kw_only=True)
class Relation:
    """Of one video to another."""

    ours: list[str]
    """What it holds that the other lacks. This is empty only where that is proved."""
    theirs: list[str]
    segments: list[Segment]
    """With it as the copy."""
    damaged: tuple[bool, bool] = (False, False)
    seems_original: bool | None = None
    """Whether the other seems to have been made from it."""

    def reversed(self) -> Self:
        return replace(
            self,
            ours=self.theirs,
            theirs=self.ours,
            segments=[segment.reversed() for segment in self.segments],
            damaged=self.damaged[::-1],
            seems_original=None if self.seems_original is None else not self.seems_original,
        )


class Relations:
    def __init__(self, matcher: PairMatcher, prover: Prover, overlaps: Overlaps) -> None:
        self._matcher = matcher
        self._prover = prover
        self._overlaps = overlaps
        self._known: dict[tuple[Member, Member], Relation] = {}

    def of(self, one: Member, other: Member) -> Relation:
        if (one, other) not in self._known:
            self._known[one, other] = self._work_out(one, other)
            self._known[other, one] = self._known[one, other].reversed()
        return self._known[one, other]

    def _work_out(self, one: Member, other: Member) -> Relation:
        if abs(one.seconds - other.seconds) <= SAME_LENGTH_SECONDS:
            comparison = self._prover.compare(one, other, 0.0)
            if comparison and comparison.picture == "same":
                return _by_proof(comparison, one, other)
        segments = self._segments(one, other)
        matched = _by_matching(segments, one, other)
        offset = one_offset(segments)
        inside = lies_inside(segments, one.seconds, other.seconds)
        around = lies_inside(matched.reversed().segments, other.seconds, one.seconds)
        if offset is None or not (inside or around) or any(segment.edits for segment in segments):
            return matched
        comparison = self._prover.compare(one, other, offset)
        if comparison is None:
            return replace(matched, ours=[NOT_COMPARED], theirs=[NOT_COMPARED])
        return _by_proof(comparison, one, other)

    def _segments(self, one: Member, other: Member) -> list[Segment]:
        if (one.pass_id, other.pass_id) in self._overlaps:
            return self._overlaps[one.pass_id, other.pass_id]
        if (other.pass_id, one.pass_id) in self._overlaps:
            return [segment.reversed() for segment in self._overlaps[other.pass_id, one.pass_id]]
        return self._matcher.between(one.pass_id, other.pass_id)


def _by_proof(comparison: Comparison, one: Member, other: Member) -> Relation:
    shared = Segment.at_offset(comparison.offset_seconds, one.seconds, other.seconds)
    return Relation(
        ours=comparison.differences[0],
        theirs=comparison.differences[1],
        segments=[replace(shared, evidence=comparison.evidence)],
        damaged=(comparison.damaged[0], comparison.damaged[1]),
        seems_original=None if comparison.closer_to_source is None else comparison.closer_to_source == 0,
    )


def _by_matching(segments: list[Segment], one: Member, other: Member) -> Relation:
    turned = [segment.reversed() for segment in segments]
    seems_original = None
    if segments and min(segments[0].copy_share, segments[0].source_share) < _MOST_OF_PICTURE:
        # The one that shows all of the other's picture, unless it is far too coarse there: then it has framed it.
        wider, narrower = (one, other) if segments[0].copy_share < segments[0].source_share else (other, one)
        is_frame = _pixels(narrower) > 1.5 * _pixels(wider)
        seems_original = (wider is one) != is_frame
    return Relation(
        ours=_told(segments, one.seconds),
        theirs=_told(turned, other.seconds),
        segments=segments,
        seems_original=seems_original,
    )


def _told(segments: list[Segment], seconds: float) -> list[str]:
    if not segments:
        return [_EDITED]
    told = []
    if own := [span for span in uncovered(segments, seconds) if span[1] - span[0] > _LOOSE_END_SECONDS]:
        told.append(f"footage {when(own)}")
    first = segments[0]
    if first.speed < 0:
        told.append("the footage played backwards")
    elif abs(first.speed - 1) > 0.03:
        told.append(f"the footage at {first.speed:.2f} times the speed")
    for edit in first.edits:
        if edit != "reframed":
            told.append(f"a picture that is {edit}")
        elif first.copy_share < _MOST_OF_PICTURE:
            told.append("more around the edges of the picture")
        else:
            told.append("other frame edges")
    return told or [_EDITED]


def _pixels(member: Member) -> int:
    return member.video.width * member.video.height
