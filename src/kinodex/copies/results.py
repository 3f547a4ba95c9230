"""What `copies` and `duplicates` answer."""

from dataclasses import dataclass

from kinodex.copies.duplicates.groups import GroupKind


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


@dataclass(frozen=True)
class Duplicates:
    paths: list[str]
    keep: str
    kind: GroupKind
    reason: str
    """Why that one is kept."""
    drop: list[str]
    """The paths that hold nothing more than `keep` does."""
    spare_bytes: int
    """The space that those take."""
    matches: list[Copy]
