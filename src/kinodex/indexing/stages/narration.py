"""A caption for each scene, written by a model from its thumbnail."""

from collections.abc import Iterable, Sequence
from typing import Self

from kinodex.files.records import FileRecord
from kinodex.indexing.narration import IMPORTED, SAME_CAPTION
from kinodex.indexing.options import IndexOptions
from kinodex.indexing.report import IndexReport
from kinodex.indexing.stages.contract import Cues, Stage, StageFrame, TextSource
from kinodex.media.types import Cue
from kinodex.store import Store

_BATCH = 32
# A GPU takes as long over a word of many captions as of few.
_GPU_BATCH = 128


class Narration(Stage):
    kind = "narration"
    needs = "thumbnails"
    activity = "Narrating"
    batch_size = _BATCH
    same_from_cosine = SAME_CAPTION

    def __init__(self, store: Store, model: str, prompt: str) -> None:
        self._store = store
        self._model = model
        self._prompt = prompt
        self.version = f"{model} {prompt}"

    @classmethod
    def if_asked(cls, store: Store, options: IndexOptions) -> Self | None:
        return cls(store, options.captioner, options.prompt) if options.captioner else None

    def sources(self, files: Sequence[FileRecord]) -> Iterable[TextSource]:
        """A narration that the user imported is never replaced by a model's."""
        imported = {track.video_id for track in self._store.text_tracks.of_kind(self.kind) if track.version == IMPORTED}
        return super().sources([file for file in files if file.video_id not in imported])

    def prepare(self) -> None:
        from kinodex.models.captioner import Captioner

        self._describe = Captioner(self._model, self._prompt)
        if self._describe.is_on_gpu:
            self.batch_size = _GPU_BATCH

    def read_batch(self, pieces: Sequence[StageFrame]) -> Iterable[Cues]:
        texts = self._describe([piece.image for piece in pieces])
        return [[(piece.start_seconds, piece.end_seconds, text)] for piece, text in zip(pieces, texts, strict=True)]

    def tally(self, report: IndexReport, piece: StageFrame, cues: Sequence[Cue]) -> None:
        report.frames_captioned += 1
