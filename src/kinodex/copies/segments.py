"""A verified match, reduced to what is told of it and remembered."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from kinodex.copies.results import Copy


@dataclass(frozen=True, kw_only=True)
class Segment:
    """A span of a copy, and the span of a source that it shows."""

    copy_start: float
    copy_end: float
    start: float
    end: float
    score: float = 1.0
    is_copy: bool = True
    speed: float = 1.0
    edits: list[str] = field(default_factory=list)
    """Changes of the picture's geometry, and of its tones to their negative."""
    copy_share: float = 1.0
    """How much of the copy's frame the source fills."""
    source_share: float = 1.0
    """How much of the source's frame the copy shows."""
    evidence: dict[str, float] = field(default_factory=dict)

    @classmethod
    def at_offset(cls, offset_seconds: float, copy_seconds: float, source_seconds: float) -> Self:
        """All that two videos share, if the source shows each of the copy's instants that much later."""
        start = max(offset_seconds, 0.0)
        end = min(copy_seconds + offset_seconds, source_seconds)
        return cls(copy_start=start - offset_seconds, copy_end=end - offset_seconds, start=start, end=end)

    @property
    def offset_seconds(self) -> float:
        return (self.start + self.end - self.copy_start - self.copy_end) / 2

    def reversed(self) -> Self:
        return replace(
            self,
            copy_start=self.start,
            copy_end=self.end,
            start=self.copy_start,
            end=self.copy_end,
            speed=1 / self.speed,
            copy_share=self.source_share,
            source_share=self.copy_share,
        )

    def as_copy(self, query: str, path: str, video_id: int) -> Copy:
        return Copy(
            query=query,
            path=path,
            start=round(self.start, 3),
            end=round(self.end, 3),
            query_start=round(self.copy_start, 3),
            query_end=round(self.copy_end, 3),
            score=round(self.score, 5),
            is_copy=self.is_copy,
            speed=round(self.speed, 2),
            video_id=video_id,
            edits=self.edits,
            evidence={name: round(value, 3) for name, value in self.evidence.items()},
        )


def uncovered(segments: Iterable[Segment], seconds: float) -> list[tuple[float, float]]:
    """The spans of a copy of that length that lie in none of its segments."""
    gaps = []
    reached = 0.0
    for segment in sorted(segments, key=lambda segment: segment.copy_start):
        if segment.copy_start > reached:
            gaps.append((reached, segment.copy_start))
        reached = max(reached, segment.copy_end)
    return [*gaps, (reached, seconds)] if reached < seconds else gaps


def covered_seconds(segments: Iterable[Segment], seconds: float) -> float:
    return seconds - sum(end - start for start, end in uncovered(segments, seconds))
