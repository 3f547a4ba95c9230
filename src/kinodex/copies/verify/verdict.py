"""Joins a source's alignments into matches, and decides which are copies."""

from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np

from kinodex.copies.segments import Segment
from kinodex.copies.verify.alignment import Alignment
from kinodex.copies.verify.geometry import edits_in
from kinodex.copies.verify.projection import visible_cells

COPY_SCORE = 0.6
"""Lower finds fainter copies, and begins to take other footage of the same scene for one."""
# Alignments on mappings this close, with no longer a gap, are one match. More would join across a real cut.
_SAME_MAPPING_SECONDS = 0.6
_BRIDGED_SECONDS = 2.5
# A shorter match is marked down. Any two short movements are apt to agree.
_LEAST_SECONDS = 1.5
# Shares, as in `Evidence`, past which what moves is a burnt-in clock, or is a title that many videos open with.
_BADGE = 0.9
_PLAIN = 0.65
_LONGEST_TITLE_SECONDS = 12.0
# The misfit of poses that a match of one repetition may have. Higher takes the next push-up for a copy of the last,
# and lower loses short copies of still scenes that are heavily compressed.
_POSE_MISFIT = 1.8
_POSE_MISFIT_AT_ODD_SPEEDS = 1.1
_ONE_REPETITION_SECONDS = 3.0


@dataclass(frozen=True, kw_only=True)
class Match:
    """A segment of a copy, and the segment of a source that it may show."""

    pass_id: int
    start: float
    end: float
    alignment: Alignment
    source_seconds: float
    """How long the whole source is."""
    negative: bool

    @classmethod
    def of(cls, pass_id: int, alignment: Alignment, source_seconds: float, *, negative: bool) -> Self:
        ends = alignment.mapping.in_source(np.array([alignment.copy_start, alignment.copy_end]))
        return cls(
            pass_id=pass_id,
            start=float(np.clip(ends.min(), 0.0, source_seconds)),
            end=min(float(ends.max()), source_seconds),
            alignment=alignment,
            source_seconds=source_seconds,
            negative=negative,
        )

    @property
    def penalties(self) -> dict[str, float]:
        """What is taken from the agreement to give the score."""
        evidence = self.alignment.evidence
        chance = (0.25 + 0.3 * min(evidence.contrary_seconds, 2)) / (evidence.moving_seconds + 0.05) ** 1.5
        return {
            # Near-perfect agreement needs less movement to rule out chance.
            "chance": chance * min(0.3 + 10 * (1 - evidence.agreement), 1),
            "badge_or_title": 0.5 if evidence.badge_share > _BADGE or self._is_title else 0.0,
            "brevity": max(_LEAST_SECONDS - self.alignment.copy_seconds, 0),
            "cover": max(evidence.covered_share - 0.5, 0),
            "other_take": float(np.clip(2 * (evidence.pose_misfit / self._allowed_pose_misfit - 0.95), 0, 0.6)),
        }

    @property
    def score(self) -> float:
        return max(self.alignment.evidence.agreement - sum(self.penalties.values()), 0.0)

    @property
    def is_copy(self) -> bool:
        return self.score >= COPY_SCORE

    def covers(self, copy_seconds: float) -> bool:
        return self.alignment.copy_start - 0.3 <= copy_seconds <= self.alignment.copy_end + 0.3

    def as_segment(self) -> Segment:
        found = self.alignment
        penalties = {f"{name}_penalty": penalty for name, penalty in self.penalties.items()}
        return Segment(
            copy_start=found.copy_start,
            copy_end=found.copy_end,
            start=self.start,
            end=self.end,
            score=self.score,
            is_copy=self.is_copy,
            speed=found.mapping.speed,
            edits=edits_in(found.transform) + ["negative"] * self.negative,
            copy_share=float(visible_cells(np.linalg.inv(found.transform).astype(float), reach=0).mean()),
            source_share=float(visible_cells(found.transform, reach=0).mean()),
            evidence=asdict(found.evidence) | penalties,
        )

    @property
    def _allowed_pose_misfit(self) -> float:
        """Nobody repeats a movement at one pace for long. A repetition is a little off the pace, and an edit far."""
        is_nearly_natural = 0.015 < abs(self.alignment.mapping.speed - 1) < 0.2
        patience = max(self.alignment.evidence.moving_seconds / _ONE_REPETITION_SECONDS, 1) ** 2.5
        return patience * (_POSE_MISFIT_AT_ODD_SPEEDS if is_nearly_natural else _POSE_MISFIT)

    @property
    def _is_title(self) -> bool:
        """A short animation on a plain ground that opens or closes a longer video."""
        at_an_end = min(self.start, self.source_seconds - self.end) < 1
        short = self.end - self.start < min(_LONGEST_TITLE_SECONDS, self.source_seconds / 2)
        return at_an_end and short and self.alignment.evidence.plain_share > _PLAIN


def consolidated(matches: list[Match]) -> list[Match]:
    """With a source's rival accounts of the same segment dropped, and its continuations joined. Best first."""
    kept: list[Match] = []
    for match in sorted(matches, key=_weight, reverse=True):
        if not any(other.pass_id == match.pass_id and _overlap(match, other) > 0.5 for other in kept):
            kept.append(match)
    joined: list[Match] = []
    for match in sorted(kept, key=lambda match: (match.pass_id, match.alignment.copy_start)):
        if joined and continues(joined[-1], match):
            joined[-1] = join(joined[-1], match)
        else:
            joined.append(match)
    return sorted(joined, key=lambda match: -match.score)


def continues(earlier: Match, later: Match) -> bool:
    before = earlier.alignment
    after = later.alignment
    seam = after.copy_start
    return (
        earlier.pass_id == later.pass_id
        and seam - before.copy_end < _BRIDGED_SECONDS
        and abs(before.mapping.source_at(seam) - after.mapping.source_at(seam)) < _SAME_MAPPING_SECONDS
        and before.evidence.may_carry_on
        and after.evidence.may_carry_on
    )


def join(earlier: Match, later: Match) -> Match:
    before = earlier.alignment
    after = later.alignment
    alignment = replace(
        after,
        copy_start=before.copy_start,
        copy_end=max(before.copy_end, after.copy_end),
        evidence=before.evidence.joined(after.evidence),
    )
    return replace(later, start=min(earlier.start, later.start), end=max(earlier.end, later.end), alignment=alignment)


def _weight(match: Match) -> tuple[bool, float]:
    return match.is_copy, (match.score + 0.01) * match.alignment.copy_seconds


def _overlap(match: Match, other: Match) -> float:
    """The share of `match` that `other` covers, in the copy."""
    ours = match.alignment
    theirs = other.alignment
    shared = min(ours.copy_end, theirs.copy_end) - max(ours.copy_start, theirs.copy_start)
    return shared / max(ours.copy_seconds, 1e-3)
