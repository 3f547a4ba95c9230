"""What `copies` and `duplicates` answer."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

GroupKind = Literal["identical", "near", "partial"]


@dataclass(frozen=True)
class Copy:
    """The file `query` shows, from `query_start` to `query_end`, what `path` shows from `start` to `end`."""

    query: str
    path: str
    start: float
    end: float
    query_start: float
    query_end: float
    score: float
    is_copy: bool
    speed: float
    """How many times as fast the query plays. Negative if it plays backwards."""
    video_id: int = 0
    """Of the video at `path`."""
    edits: list[str] = field(default_factory=list)
    """What has been done to the query's picture, such as "mirrored"."""
    evidence: dict[str, float] = field(default_factory=dict)
    """The measures that `score` rests on."""
    same_recording: bool = False
    """Whether the two share no footage, but are probably parts of one recording."""
    also_in: list[str] = field(default_factory=list)
    """The other files with the same bytes as `path`."""


@dataclass(frozen=True)
class Duplicates:
    paths: list[str]
    keep: str
    kind: GroupKind
    reason: str
    """Why that one is kept."""
    drop: list[str]
    """The paths of which `keep` is proved to hold everything, at least as well."""
    spare_bytes: int
    """The space that those take."""
    matches: list[Copy]
    differences: dict[str, list[str]] = field(default_factory=dict)
    """For each path that is neither kept nor dropped, what it holds that `keep` lacks, or why else it stays."""
    drop_reasons: dict[str, str] = field(default_factory=dict)
    video_ids: dict[str, int] = field(default_factory=dict)
    """By path."""


class Findings[Result](list[Result]):
    """A list of results that also says what was left out of them."""

    def __init__(self, results: Iterable[Result], unchecked: dict[str, str]) -> None:
        super().__init__(results)
        self.unchecked = unchecked
        """Why each file that could not be checked could not, by its path."""
