"""Joins a source's alignments into matches, and decides which are copies."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from kinodex.copies.verify.alignment import Alignment
from kinodex.copies.verify.projection import visible_cells

COPY_SCORE = 0.6
_SAME_LINE_SECONDS = 0.6
_BRIDGED_SECONDS = 2.5
_LEAST_SECONDS = 1.5
_BADGE, _PLAIN = 0.9, 0.65
_LONGEST_TITLE_SECONDS = 12.0


@dataclass(frozen=True)
class Match:
    """A stretch of a copy, and the stretch of a source that it may show."""

    pass_id: int
    start: float
    end: float
    alignment: Alignment
    source_seconds: float
    """How long the whole source is."""
    negative: bool

    @classmethod
    def of(cls, pass_id: int, alignment: Alignment, source_seconds: float, negative: bool) -> "Match":
        start, end = sorted(alignment.line.in_source(np.array([alignment.copy_start, alignment.copy_end])).tolist())
        return cls(
            pass_id, min(max(start, 0.0), source_seconds), min(end, source_seconds), alignment, source_seconds, negative
        )

    @property
    def score(self) -> float:
        """The agreement of what moves, marked down where there is too little of it to rule out chance."""
        found = self.alignment
        doubt = (0.25 + 0.3 * min(found.contrary_seconds, 2)) / (found.moving_seconds + 0.05) ** 1.5
        # Near-perfect agreement needs less of it.
        doubt *= min(0.3 + 10 * (1 - found.agreement), 1)
        if found.badge_share > _BADGE or self._is_title:
            doubt += 0.5
        brevity = max(_LEAST_SECONDS - (found.copy_end - found.copy_start), 0)
        return max(found.agreement - doubt - brevity - max(found.covered_share - 0.5, 0), 0.0)

    @property
    def _is_title(self) -> bool:
        """A short animation on a plain ground that opens or closes a longer video."""
        at_an_end = min(self.start, self.source_seconds - self.end) < 1
        short = self.end - self.start < min(_LONGEST_TITLE_SECONDS, self.source_seconds / 2)
        return at_an_end and short and self.alignment.plain_share > _PLAIN

    @property
    def is_copy(self) -> bool:
        return self.score >= COPY_SCORE

    @property
    def picture_shares(self) -> tuple[float, float]:
        """The share of the copy's frame that the source fills, and of the source's that the copy shows."""
        transform = self.alignment.transform
        return float(visible_cells(np.linalg.inv(transform).astype(float), reach=0).mean()), float(
            visible_cells(transform, reach=0).mean()
        )

    def covers(self, copy_seconds: float) -> bool:
        return self.alignment.copy_start - 0.3 <= copy_seconds <= self.alignment.copy_end + 0.3


def covered_seconds(matches: Iterable[Match], *, in_source: bool = False) -> float:
    spans = [(m.start, m.end) if in_source else (m.alignment.copy_start, m.alignment.copy_end) for m in matches]
    total = reached = 0.0
    for start, end in sorted(spans):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total


def consolidated(matches: list[Match]) -> list[Match]:
    """With a source's rival accounts of the same stretch dropped, and its continuations joined. Best first."""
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
    before, after = earlier.alignment, later.alignment
    seam = np.array(after.copy_start)
    return (
        earlier.pass_id == later.pass_id
        and after.copy_start - before.copy_end < _BRIDGED_SECONDS
        and bool(abs(before.line.in_source(seam) - after.line.in_source(seam)) < _SAME_LINE_SECONDS)
        and before.may_carry_on
        and after.may_carry_on
    )


def join(earlier: Match, later: Match) -> Match:
    before, after = earlier.alignment, later.alignment
    weights = [before.moving_seconds + 1e-6, after.moving_seconds + 1e-6]

    def mean(name: str) -> float:
        return float(np.average([getattr(before, name), getattr(after, name)], weights=weights))

    alignment = replace(
        after,
        copy_start=before.copy_start,
        copy_end=max(before.copy_end, after.copy_end),
        moving_seconds=sum(weights),
        contrary_seconds=before.contrary_seconds + after.contrary_seconds,
        agreement=mean("agreement"),
        covered_share=mean("covered_share"),
        badge_share=mean("badge_share"),
        plain_share=mean("plain_share"),
    )
    return replace(later, start=min(earlier.start, later.start), end=max(earlier.end, later.end), alignment=alignment)


def _weight(match: Match) -> tuple[bool, float]:
    return match.is_copy, (match.score + 0.01) * (match.alignment.copy_end - match.alignment.copy_start)


def _overlap(match: Match, other: Match) -> float:
    """The share of `match` that `other` covers, in the copy."""
    ours, theirs = match.alignment, other.alignment
    shared = min(ours.copy_end, theirs.copy_end) - max(ours.copy_start, theirs.copy_start)
    return shared / max(ours.copy_end - ours.copy_start, 1e-3)
