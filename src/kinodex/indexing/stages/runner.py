"""One stage at work: pieces are read in batches, and each batch's text is one commit."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from kinodex.errors import KinodexError, UnreadableError, reason_for
from kinodex.indexing.report import FileStatus, IndexReport
from kinodex.indexing.stages.contract import Cues, Piece, Stage, SweepingStage, TextSource
from kinodex.media.types import Cue
from kinodex.store import Store
from kinodex.store.sightings import Sighting

# Videos that give a stage nothing, such as silent ones, are committed this many at a time.
_MOST_ENDINGS = 500
# A second reading of a video's sound that ends this much sooner than the first has met trouble.
_SLACK_SECONDS = 3.0
_log = logging.getLogger(__name__)


@dataclass(eq=False)
class TrackTask:
    """A text track on its way into the library."""

    stage: Stage
    source: TextSource
    version: str
    track_id: int | None = None
    is_draft: bool = False
    """Whether the track holds another version, which stays until this one is whole."""
    seconds_done: float = 0.0
    failed: bool = False


class StageRunner:
    def __init__(self, stage: Stage, store: Store, report: IndexReport, on_whole: Callable[[TrackTask], None]) -> None:
        """`on_whole` is called inside the commit that completes a track."""
        self._stage = stage
        self._store = store
        self._report = report
        self._on_whole = on_whole
        self._prepared = False
        self._pieces: list[tuple[TrackTask, Piece]] = []
        self._endings: list[tuple[TrackTask, Exception | None]] = []

    @property
    def is_full(self) -> bool:
        return len(self._pieces) >= self._stage.batch_size or len(self._endings) >= _MOST_ENDINGS

    def add(self, task: TrackTask, piece: Piece) -> None:
        self._pieces.append((task, piece))

    def end(self, task: TrackTask, error: Exception | None = None) -> None:
        """There are no more pieces, or an `error` keeps the rest from being had."""
        self._endings.append((task, error))

    def commit(self) -> None:
        pieces = [(task, piece) for task, piece in self._pieces if not task.failed]
        endings = self._endings
        self._pieces = []
        self._endings = []
        if not (pieces or endings):
            return
        if pieces and not self._prepared:
            self._stage.prepare()
            self._prepared = True
        outcomes = self._read(pieces) if pieces else {}
        with self._store.database.transaction():
            for task, outcome in outcomes.items():
                if isinstance(outcome, Exception):
                    self._fail(task, outcome, for_good=isinstance(outcome, UnreadableError))
                else:
                    self._append(task, outcome)
            for task, error in endings:
                self._finish(task, error)

    def _read(
        self, pieces: Sequence[tuple[TrackTask, Piece]]
    ) -> dict[TrackTask, list[tuple[Piece, list[Any]]] | Exception]:
        tasks = list(dict.fromkeys(task for task, _ in pieces))
        read = defaultdict(list)
        try:
            answers = self._stage.read_batch([piece for _, piece in pieces])
            for (task, piece), found in zip(pieces, answers, strict=True):
                read[task].append((piece, list(found) if isinstance(self._stage, SweepingStage) else _checked(found)))
        except Exception as error:  # A stage may fail in any way, and that must cost one video only.
            if isinstance(error, KinodexError) and not isinstance(error, UnreadableError):
                raise
            if len(tasks) == 1:
                _log.debug("The stage for %s failed on %s.", self._stage.kind, tasks[0].source.path, exc_info=True)
                return {tasks[0]: error}
            return {task: self._read([each for each in pieces if each[0] is task])[task] for task in tasks}
        return dict(read)

    def _append(self, task: TrackTask, read: Sequence[tuple[Piece, list[Any]]]) -> None:
        found = [each for _, some in read for each in some]
        if isinstance(self._stage, SweepingStage):
            self._keep_sightings(task, found)
            found = []
        for piece, some in read:
            self._stage.tally(self._report, piece, some)
            if not isinstance(piece, TextSource):
                self._report.stage_seconds += max(piece.end_seconds - task.seconds_done, 0)
                task.seconds_done = piece.end_seconds
        self._append_cues(task, found)

    def _keep_sightings(self, task: TrackTask, sightings: Sequence[Sighting]) -> None:
        if not task.seconds_done:
            # Another version's may be left.
            self._store.sightings.remove(self._track_of(task))
        self._store.sightings.add(self._track_of(task), task.version, sightings)

    def _append_cues(self, task: TrackTask, cues: Sequence[Cue]) -> None:
        tracks = self._store.text_tracks
        if task.is_draft:
            tracks.append_to_draft(self._track_of(task), task.version, cues, task.seconds_done)
        else:
            tracks.append(self._track_of(task), cues, task.seconds_done, complete=False)

    def _finish(self, task: TrackTask, error: Exception | None) -> None:
        self._report.stage_done += 1
        error = error or self._shortfall(task)
        if task.failed:
            return
        if error:
            self._fail(task, error, for_good=False)
            return
        if isinstance(self._stage, SweepingStage):
            sightings = self._store.sightings.of_track(self._track_of(task), task.version)
            self._append_cues(task, self._stage.conclude(task.source.video_id, sightings, task.seconds_done))
            self._store.sightings.remove(self._track_of(task))
        tracks = self._store.text_tracks
        if task.is_draft:
            tracks.promote_draft(self._track_of(task), task.version)
        else:
            tracks.append(self._track_of(task), [], task.seconds_done)
        # A video's further sound tracks are not counted.
        if not (self._stage.needs == "sound" and task.source.name):
            counts = self._report.text_tracks
            counts[self._stage.kind] = counts.get(self._stage.kind, 0) + 1
        self._on_whole(task)

    def _shortfall(self, task: TrackTask) -> UnreadableError | None:
        if not (task.is_draft and self._stage.needs == "sound"):
            return None
        if task.seconds_done < self._store.text_tracks.get(self._track_of(task)).seconds_done - _SLACK_SECONDS:
            return UnreadableError(f"its sound broke off at {task.seconds_done:.1f} s")
        return None

    def _fail(self, task: TrackTask, error: Exception, *, for_good: bool) -> None:
        task.failed = True
        if for_good:
            self._store.text_tracks.settle(self._track_of(task), task.version)
        reason = reason_for(error) if isinstance(error, KinodexError | OSError) else f"{type(error).__name__}: {error}"
        source = task.source
        is_sidecar = source.file is not None and source.file.path != source.path
        if not is_sidecar:
            outcome = "stays as it was" if task.is_draft else "was left out"
            subject = self._stage.subject if isinstance(self._stage, SweepingStage) else self._stage.kind
            reason = f"its {subject} {outcome}. {reason}"
        status = FileStatus(
            path=source.path, state="skipped" if is_sidecar else "partial", duration=None, reason=reason
        )
        self._report.problems.append(status)

    def _track_of(self, task: TrackTask) -> int:
        if task.track_id is None:
            source = task.source
            task.track_id = self._store.text_tracks.begin(source.video_id, self._stage.kind, source.name, task.version)
        return task.track_id


def _checked(cues: Cues | None) -> list[Cue]:
    checked = []
    for start, end, text in cues or ():
        if not (isinstance(text, str) and math.isfinite(start) and math.isfinite(end) and start <= end):
            raise ValueError(f"{(start, end, text)!r} is not a start, an end and a text")
        if text.strip():
            checked.append(Cue(start_seconds=max(float(start), 0.0), end_seconds=max(float(end), 0.0), text=text))
    return sorted(checked, key=lambda cue: cue.start_seconds)
