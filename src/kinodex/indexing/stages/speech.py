"""What is said in each video."""

from collections.abc import Sequence
from typing import Self

from kinodex.indexing.options import IndexOptions
from kinodex.indexing.report import IndexReport
from kinodex.indexing.stages.contract import Cues, Stage
from kinodex.media.types import Cue, Sound
from kinodex.store import Store


class Speech(Stage):
    kind = "speech"
    needs = "sound"
    activity = "Transcribing"

    def __init__(self, model: str) -> None:
        self._model = model
        self.version = model

    @classmethod
    def if_asked(cls, store: Store, options: IndexOptions) -> Self | None:
        return cls(options.speech) if options.speech else None

    def prepare(self) -> None:
        from kinodex.models.speech import Listener

        self._listen = Listener(self._model)

    def read(self, piece: Sound) -> Cues:
        return self._listen(piece)

    def tally(self, report: IndexReport, piece: Sound, cues: Sequence[Cue]) -> None:
        report.sound_seconds += piece.end_seconds - piece.start_seconds
