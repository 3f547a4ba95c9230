"""What is said in each video, on any of its sound tracks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

from kinodex.files.records import FileRecord
from kinodex.indexing.options import IndexOptions
from kinodex.indexing.report import IndexReport
from kinodex.indexing.stages.contract import Cues, Stage, TextSource
from kinodex.indexing.stages.sound_tracks import source_name
from kinodex.media.types import Cue, Sound
from kinodex.store import Store
from kinodex.text import terms

# Libraries of the first formats did not count a video's tracks, so this many are listened for.
_UNCOUNTED_TRACKS = 8
# A line is one that another microphone caught too, if that has this share of its words within this time.
_HEARD_SHARE = 0.75
_HEARD_SECONDS = 1.0


class Speech(Stage):
    kind = "speech"
    needs = "sound"
    activity = "Transcribing"

    def __init__(self, store: Store, model: str) -> None:
        self._store = store
        self._model = model
        self.version = model
        self._last_track = 0
        self._on_earlier_tracks: list[Cue] = []

    @classmethod
    def if_asked(cls, store: Store, options: IndexOptions) -> Self | None:
        return cls(store, options.speech) if options.speech else None

    def sources(self, files: Sequence[FileRecord]) -> Iterator[TextSource]:
        for source in super().sources(files):
            for track in range(self._track_count(source.video_id)):
                yield replace(source, name=source_name(track))

    def prepare(self) -> None:
        from kinodex.models.speech import Listener

        self._listen = Listener(self._model)

    def read(self, piece: Sound) -> Cues:
        # The pieces of one time come in the order of their tracks.
        if piece.track <= self._last_track:
            self._on_earlier_tracks = []
        self._last_track = piece.track
        heard = self._listen(piece) if piece.samples.any() else []
        new = [cue for cue in heard if not _is_among(cue, self._on_earlier_tracks)]
        self._on_earlier_tracks += new
        return new

    def tally(self, report: IndexReport, piece: Sound, cues: Sequence[Cue]) -> None:
        if cues or not piece.track:
            report.sound_seconds += piece.end_seconds - piece.start_seconds

    def _track_count(self, video_id: int) -> int:
        """A silent video has one too, which records that it was listened to."""
        timing = self._store.videos.timing(video_id)
        if timing and not timing.has_sound:
            return 1
        return len(timing.sound_channels) if timing and timing.sound_channels else _UNCOUNTED_TRACKS


def _is_among(cue: Cue, others: Sequence[Cue]) -> bool:
    start = cue.start_seconds - _HEARD_SECONDS
    end = cue.end_seconds + _HEARD_SECONDS
    near = [other.text for other in others if other.start_seconds < end and start < other.end_seconds]
    theirs = set(terms(" ".join(near)))
    own = terms(cue.text)
    return bool(near) and sum(term in theirs for term in own) >= _HEARD_SHARE * len(own)
