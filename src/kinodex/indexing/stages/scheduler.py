"""Which stage has what left to do, and doing it."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial

from kinodex.errors import KinodexError, UnreadableError
from kinodex.files.records import FileRecord
from kinodex.files.volumes import is_current
from kinodex.indexing.narration import encode_captions
from kinodex.indexing.report import IndexReport
from kinodex.indexing.stages.contract import Piece, Stage, TextSource
from kinodex.indexing.stages.pieces import pieces_for
from kinodex.indexing.stages.remembered import RememberedStage
from kinodex.indexing.stages.runner import StageRunner, TrackTask
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.models.model import Model
from kinodex.store import Store
from kinodex.store.text_tracks import TextTrack

_log = logging.getLogger(__name__)


class Scheduler:
    """Only for the library's writer."""

    def __init__(
        self,
        store: Store,
        load_model: Callable[[], Model],
        report: IndexReport,
        on_progress: Callable[[IndexReport], None],
    ) -> None:
        self._store = store
        self._load_model = load_model
        self._report = report
        self._on_progress = on_progress

    def run(
        self, stages: Sequence[Stage], files: Sequence[FileRecord], remembered: Sequence[RememberedStage] = ()
    ) -> None:
        """One stage after another, but all that need frames together, and last."""
        work = [partial(self._tasks, stage, files) for stage in stages]
        work += [partial(self._remembered_tasks, each) for each in remembered]
        needs = [stage.needs for stage in (*stages, *(each.stage for each in remembered))]
        groups = [[find] for find, its_needs in zip(work, needs, strict=True) if its_needs != "frames"]
        groups.append([find for find, its_needs in zip(work, needs, strict=True) if its_needs == "frames"])
        with closing(QueryDecoder()) as decoder:
            for group in groups:
                tasks = [task for find_tasks in group for task in find_tasks()]
                if tasks:
                    self._run_together(tasks, decoder)

    def _remembered_tasks(self, remembered: RememberedStage) -> list[TrackTask]:
        """A stage that nobody asked for now must not stop the run, as on a machine that lacks its model."""
        tasks = self._tasks(remembered.stage, remembered.files)
        try:
            if tasks:
                remembered.options.check()
        except KinodexError as error:
            name = remembered.name.replace("_", "-")
            _log.warning("--%s is left for later. %s Or stop it with `kinodex index --without %s`.", name, error, name)
            return []
        return tasks

    def _tasks(self, stage: Stage, files: Sequence[FileRecord]) -> list[TrackTask]:
        store = self._store
        sources = list(stage.sources(files))
        if lost := list(stage.lost_tracks()):
            with store.database.transaction():
                for track_id in lost:
                    store.text_tracks.remove(track_id)
        if stage.needs in ("thumbnails", "frames"):
            sampled = {video_id for video_id, done in store.videos.passes(store.encoder).items() if done.complete}
            sources = [source for source in sources if source.video_id in sampled]
        held = store.text_tracks.of_kind(stage.kind, {source.video_id for source in sources})
        stored = {(track.video_id, track.source): track for track in held}
        tasks: dict[tuple[int, str], TrackTask] = {}
        for source in sources:
            key = source.video_id, source.name
            if key in tasks:
                continue
            if task := self._task(stage, source, stored.get(key)):
                tasks[key] = task
        return list(tasks.values())

    def _task(self, stage: Stage, source: TextSource, stored: TextTrack | None) -> TrackTask | None:
        version = " ".join(filter(None, [stage.version, source.version]))
        if stored and stored.version == version and stored.complete:
            return None
        if source.file and not is_current(source.file):
            return None
        task = TrackTask(stage=stage, source=source, version=version)
        if stored:
            task.track_id = stored.id
            task.is_draft = stored.version != version
            tracks = self._store.text_tracks
            task.seconds_done = tracks.draft_seconds(stored.id, version) if task.is_draft else stored.seconds_done
        return task

    def _run_together(self, tasks: Sequence[TrackTask], decoder: QueryDecoder) -> None:
        stages = {task.stage.kind: task.stage for task in tasks}.values()
        activity = " and ".join(stage.activity or f"Reading {stage.kind}" for stage in stages)
        self._report.begin_stage(activity, len(tasks))
        runners = {
            stage.kind: StageRunner(stage=stage, store=self._store, report=self._report, on_whole=self._on_whole)
            for stage in stages
        }
        by_file = defaultdict(list)
        for task in tasks:
            by_file[task.source.video_id, task.source.path].append(task)
        self._on_progress(self._report)
        for its_tasks in by_file.values():
            for task, piece in self._pieces(its_tasks, decoder):
                runner = runners[task.stage.kind]
                if piece is None or isinstance(piece, Exception):
                    runner.end(task, piece)
                else:
                    runner.add(task, piece)
                # A path is read at one go, so it is committed together with its ending.
                if runner.is_full and not isinstance(piece, TextSource):
                    self._commit(runner)
        for runner in runners.values():
            self._commit(runner)

    def _pieces(
        self, tasks: Sequence[TrackTask], decoder: QueryDecoder
    ) -> Iterator[tuple[TrackTask, Piece | Exception | None]]:
        """Each task's pieces, and then None, or the error that kept the rest from being had."""
        ending = None
        try:
            for task, piece in pieces_for(tasks, self._store, decoder):
                yield task, piece
                if all(each.failed for each in tasks):
                    break
        except UnreadableError as error:
            ending = error
        for task in tasks:
            yield task, ending

    def _commit(self, runner: StageRunner) -> None:
        runner.commit()
        self._on_progress(self._report)

    def _on_whole(self, task: TrackTask) -> None:
        if task.stage.kind == "narration":
            encode_captions(self._store, self._store.encoder, self._load_model, task.source.video_id)
