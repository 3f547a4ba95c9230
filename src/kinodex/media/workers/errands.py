"""Jobs that have one answer: a picture, a clip, a frame, or what a file holds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kinodex.media.pictures import read_picture


@dataclass(frozen=True)
class Outcome:
    value: Any


@dataclass(frozen=True)
class PictureErrand:
    path: str

    def run(self, heartbeat: Callable[[], None]) -> Iterator[Outcome]:
        yield Outcome(read_picture(self.path))


@dataclass(frozen=True)
class ClipErrand:
    path: str
    start: float
    end: float
    target: Path
    preview: bool = False
    title: str = ""

    def run(self, heartbeat: Callable[[], None]) -> Iterator[Outcome]:
        # Imported here, since whoever only sends an errand must not load FFmpeg.
        from kinodex.media.clips import write_clip

        write_clip(
            self.path, self.start, self.end, self.target, preview=self.preview, title=self.title, heartbeat=heartbeat
        )
        yield Outcome(None)


@dataclass(frozen=True)
class FrameErrand:
    path: str
    seconds: float
    longest_side: int

    def run(self, heartbeat: Callable[[], None]) -> Iterator[Outcome]:
        from kinodex.media.clips import frame_at

        yield Outcome(frame_at(self.path, self.seconds, self.longest_side, heartbeat))


@dataclass(frozen=True)
class TracksErrand:
    path: str

    def run(self, heartbeat: Callable[[], None]) -> Iterator[Outcome]:
        from kinodex.media.probe import read_tracks

        yield Outcome(read_tracks(self.path, heartbeat))


@dataclass(frozen=True)
class LengthErrand:
    """The seconds that a video's header claims, if any."""

    path: str

    def run(self, heartbeat: Callable[[], None]) -> Iterator[Outcome]:
        from kinodex.media.decoding.source import open_video

        with open_video(self.path) as source:
            yield Outcome(source.expected_seconds)


Errand = PictureErrand | ClipErrand | FrameErrand | TracksErrand | LengthErrand
