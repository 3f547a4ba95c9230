"""What a worker is asked to compare, and what it answers. Light to import."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

Agreement = Literal["same", "edited", "other", "unknown"]


@dataclass(frozen=True, kw_only=True)
class ComparisonJob:
    """`path` is thought to show at each second what `other_path` shows `offset_seconds` later."""

    path: str
    other_path: str
    durations: tuple[float, float]
    offset_seconds: float | None
    """None if only the sound can tell."""
    on_suspicion: bool = False
    """Whether to give up at the first sign that the two are not the same recording."""
    threads: int = 1


class ShareDone(NamedTuple):
    share: float


@dataclass(kw_only=True)
class Comparison:
    """The pairs are of `path` and then `other_path`."""

    offset_seconds: float
    picture: Agreement = "unknown"
    """Of the footage that both show."""
    sound: Agreement = "unknown"
    """Unknown if either is silent."""
    differences: tuple[list[str], list[str]] = field(default_factory=lambda: ([], []))
    """What each holds that the other lacks, in plain words, with times on its own clock."""
    is_complete: bool = False
    damaged: tuple[bool, bool] = (False, False)
    closer_to_source: int | None = None
    """Which of the two the other seems to have been made from, even where that is not proved."""
    evidence: dict[str, float] = field(default_factory=dict)
    """The measures that all this rests on."""

    def reversed(self) -> Self:
        return replace(
            self,
            offset_seconds=-self.offset_seconds,
            differences=(self.differences[1], self.differences[0]),
            damaged=(self.damaged[1], self.damaged[0]),
            closer_to_source=None if self.closer_to_source is None else 1 - self.closer_to_source,
        )
