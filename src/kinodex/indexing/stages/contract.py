"""What a stage says of itself, what it is given, and what it gives back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

from PIL import Image

from kinodex.errors import KinodexError
from kinodex.files.records import FileRecord
from kinodex.indexing.options import IndexOptions
from kinodex.indexing.report import IndexReport
from kinodex.media.types import Box, Cue, Sound
from kinodex.store import Store
from kinodex.store.sightings import Sighting

Needs = Literal["path", "sound", "thumbnails", "frames"]
Cues = Iterable[tuple[float, float, str]]
"""Each is a start and an end in seconds, and a text."""


@dataclass(frozen=True)
class TextSource:
    """What one text track is read from."""

    video_id: int
    path: str
    file: FileRecord | None = None
    """The video's file, if that has to be online and unchanged."""
    name: str = ""
    """Tells apart the tracks that one stage gives one video."""
    version: str = ""
    """The track is read again when this changes, as it is when the stage's version does."""


@dataclass(frozen=True)
class StageFrame:
    """A picture, and the span of the video that it stands for."""

    start_seconds: float
    end_seconds: float
    image: Image.Image


@dataclass(frozen=True)
class SweptFrame(StageFrame):
    """Its span reaches halfway to the frames on either side, or to the cut between them."""

    time_seconds: float

    def sighting(self, box: Box, quality: float, **more: Any) -> Sighting:
        return Sighting(
            start_seconds=self.start_seconds,
            end_seconds=self.end_seconds,
            time_seconds=self.time_seconds,
            box=box,
            quality=quality,
            **more,
        )


Piece = TextSource | Sound | StageFrame


class Stage:
    """Something more that is learned of each video, and stored as timed text that can be searched.

    A stage sets `kind` and `needs`, and has a `read`. The indexer does the scheduling, resuming, progress and errors.
    """

    kind: str
    """Names its text in a hit's `matched` and in `describe`."""
    needs: Needs
    """What `read` is given: a `TextSource` once, `Sound` ten minutes at a time, or a `StageFrame` for each sample."""
    version: str = "1"
    """Videos are read again when it changes. The old text stays until the new is whole."""
    activity: str = ""
    """What the progress bar calls it."""
    batch_size: int = 1
    """How many pieces, of one video or several, go to `read_batch` and are then committed."""
    same_from_cosine: float | None = None
    """Neighbouring samples whose vectors are this alike are given as one frame."""

    def prepare(self) -> None:
        """Load what `read` needs. Called once in a run, and only if there is something to read."""

    def read(self, piece: Any) -> Iterable[Any]:
        """The `Cues` in one piece of a video, timed by the video's own clock.

        An `UnreadableError` says that this version can never read it. After any other, the next run tries again.
        """
        raise NotImplementedError

    def read_batch(self, pieces: Sequence[Any]) -> Iterable[Iterable[Any]]:
        """For a model that is quicker on several pieces at once."""
        return map(self.read, pieces)

    def sources(self, files: Sequence[FileRecord]) -> Iterable[TextSource]:
        """Of several that have the same video and name, the first that is online is read."""
        for file in files:
            if file.video_id:
                yield TextSource(
                    video_id=file.video_id, path=file.path, file=None if self.needs == "thumbnails" else file
                )

    def lost_tracks(self) -> Iterable[int]:
        """The ids of tracks whose sources are gone. Asked after `sources`."""
        return ()

    def tally(self, report: IndexReport, piece: Any, cues: Sequence[Cue]) -> None:
        """Count a piece that was stored, if the report has a figure for it."""

    @classmethod
    def if_asked(cls, store: Store, options: IndexOptions) -> Self | None:
        """For the stages of Kinodex itself: the stage, if this run is to do it."""
        raise NotImplementedError


class SweepingStage(Stage):
    """One of Kinodex's own that looks for what comes and goes between samples.

    Its `read` is given a `SweptFrame` at least every two seconds and in every shot, and gives sightings, not cues.
    """

    needs = "frames"
    subject: str
    """What it finds, as in "its ... was left out"."""

    def conclude(self, video_id: int, sightings: Sequence[Sighting], seconds: float) -> list[Cue]:
        """The cues that all the sightings in a video of these `seconds` come to. Called inside the last commit."""
        raise NotImplementedError


def check_stage(stage: object) -> None:
    if not isinstance(stage, Stage):
        raise KinodexError(f"{stage!r} is not a stage. Give an instance of a subclass of kinodex.Stage.")
    name = type(stage).__name__
    kind = getattr(stage, "kind", None)
    if not (isinstance(kind, str) and kind.strip() and kind.isprintable()) or kind == "picture":
        raise KinodexError(f"{name} needs a `kind`: a word for its text, other than 'picture'.")
    if getattr(stage, "needs", None) not in get_args(Needs):
        raise KinodexError(f"{name} must say what it `needs`: {', '.join(get_args(Needs))}.")
    if not isinstance(stage.version, str):
        raise KinodexError(f"The `version` of {name} must be a string.")
    if type(stage).read is Stage.read and type(stage).read_batch is Stage.read_batch:
        raise KinodexError(f"{name} needs a `read` method.")
