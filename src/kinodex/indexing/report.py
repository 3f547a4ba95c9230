"""What indexing tells its caller."""

from dataclasses import dataclass, field
from typing import Literal

State = Literal["indexed", "partial", "skipped", "failed", "offline", "waiting"]


@dataclass(frozen=True)
class FileStatus:
    path: str
    state: State
    duration: float | None
    """Seconds that can be searched."""
    reason: str | None


@dataclass
class IndexReport:
    """Counts are of files. It is also what `on_progress` is given as the run goes."""

    indexed: int = 0
    unchanged: int = 0
    recognised: int = 0
    """Moved or copied, and so not encoded again."""
    proxies: int = 0
    """Newly paired with their originals."""
    passed_over: dict[str, int] = field(default_factory=dict)
    """Those that are no videos, by extension."""
    excluded: list[str] = field(default_factory=list)
    """The files and folders that a pattern left out, and bins."""
    offline: list[str] = field(default_factory=list)
    """What was named before and is not there now, in a run with no path."""
    withdrawn: int = 0
    """Indexed before, and now excluded."""
    problems: list[FileStatus] = field(default_factory=list)
    footage_seconds: float = 0.0
    frames_encoded: int = 0
    elapsed_seconds: float = 0.0
    subtitle_files: int = 0
    sound_seconds: float = 0.0
    frames_captioned: int = 0
    text_tracks: dict[str, int] = field(default_factory=dict)
    """How many the stages completed, by kind."""
    stage: str = "Indexing"
    stage_total: int = 0
    """Seconds of footage while indexing, as far as can be told yet, and text tracks after that."""
    stage_done: int = 0
    stage_seconds: float = 0.0
    """Of footage that the present stage has read in this run, which moves while a long video is in hand."""
    seconds_left: float | None = None
    """How much longer indexing will take, before any later stage."""

    def begin_stage(self, stage: str, total: int) -> None:
        self.stage = stage
        self.stage_total = total
        self.stage_done = 0
        self.stage_seconds = 0.0
        self.seconds_left = None

    @property
    def has_news(self) -> bool:
        learned = self.text_tracks.keys() - {"name", "subtitles"}
        return any((self.indexed, self.recognised, self.withdrawn, self.problems, self.subtitle_files, learned))
