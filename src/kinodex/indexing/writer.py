"""Commits what the workers send, a chunk at a time."""

from collections.abc import Sequence

import numpy as np

from kinodex.arrays import Floats
from kinodex.errors import UnsuitableError, reason_for
from kinodex.files import storage
from kinodex.files.records import FileRecord
from kinodex.indexing.camera import judge_pass
from kinodex.indexing.narration import encode_captions
from kinodex.indexing.report import FileStatus, IndexReport
from kinodex.indexing.status import about_draft, status_of
from kinodex.indexing.tasks import Task
from kinodex.media.types import Chunk, Ending
from kinodex.media.workers.pool import Answer
from kinodex.methods.scoring import hubness
from kinodex.models.model import Model
from kinodex.store import Store
from kinodex.store.videos import Pass, draft_of

BEING_WRITTEN = "still being written; it is indexed once it stops changing"
# How much sooner than the first a second pass may end and still be whole: one that met trouble, and one that met none.
_SLACK_SECONDS = 0.5
_UNTROUBLED_SLACK_SECONDS = 3.0


def fresh_pictures(answer: Answer) -> list[np.ndarray]:
    samples = answer.samples if isinstance(answer, Chunk) else []
    return [sample.pixels for sample in samples if not isinstance(sample.pixels, int)]


def vectors_of(chunk: Chunk, fresh: Floats) -> Floats:
    """A vector for each sample, given those of its `fresh_pictures`."""
    rows: list[int] = []
    unused = iter(range(len(fresh)))
    for sample in chunk.samples:
        rows.append(rows[sample.pixels] if isinstance(sample.pixels, int) else next(unused))
    return fresh[rows]


class Writer:
    def __init__(self, store: Store, model: Model, report: IndexReport) -> None:
        self._store = store
        self._model = model
        self._report = report
        self._encoder = model.card.fingerprint
        self.failed_videos: set[int] = set()
        """Those whose second pass has failed in this run."""

    def write(self, answers: Sequence[tuple[Task, Answer]], vectors: Floats) -> None:
        """`vectors` are those of each answer's `fresh_pictures` in turn."""
        self._report.frames_encoded += len(vectors)
        shares = np.split(vectors, np.cumsum([len(fresh_pictures(answer)) for _, answer in answers]))
        with self._store.database.transaction():
            for (task, answer), fresh in zip(answers, shares, strict=False):
                if isinstance(answer, Chunk):
                    self._add(task, answer, vectors_of(answer, fresh))
                elif isinstance(answer, Ending | Exception):
                    self._finish(task, answer)

    def _add(self, task: Task, chunk: Chunk, vectors: Floats) -> None:
        store = self._store
        size = task.record.stamp.size
        if task.pass_id is None:
            info = task.proxy.original_info if task.proxy else chunk.info
            video_id = task.record.video_id or store.videos.add(size, task.sampled_digest, info)
            task.record = task.record._replace(video_id=video_id)
            store.files.put(task.record)
            encoder = draft_of(self._encoder) if task.earlier else self._encoder
            proxy = task.proxy.name if task.proxy else ""
            task.pass_id = store.videos.begin_pass(video_id, encoder, task.job.effort.rank, proxy=proxy)
        if chunk.samples:
            store.samples.append(task.pass_id, chunk.samples, vectors, hubness(vectors, self._model.bank))
            store.samples.append_signatures(task.pass_id, task.seconds_done, chunk.end_seconds, chunk.signatures)
        store.videos.advance_pass(task.pass_id, chunk.end_seconds)
        self._report.footage_seconds += chunk.end_seconds - task.seconds_done
        task.seconds_done = chunk.end_seconds

    def _finish(self, task: Task, answer: Ending | Exception) -> None:
        record = task.record
        if task.earlier:
            self._finish_draft(task, task.earlier, answer)
        elif has_changed(record):
            self._give_up(task, being_written(record))
        elif isinstance(answer, OSError) and record.video_id is not None:
            # What is stored stays, and the next run goes on from there.
            self._conclude(record._replace(reason=reason_for(answer)))
        elif not self._has_samples(task):
            self._give_up(task, refused(record, _error_in(answer)))
        else:
            self._complete(task, answer)

    def _finish_draft(self, task: Task, earlier: Pass, answer: Ending | Exception) -> None:
        videos = self._store.videos
        video_id = earlier.video_id
        if has_changed(task.record):
            videos.remove_pass(video_id, draft_of(self._encoder))
            self._report.problems.append(status_of(being_written(task.record)))
        elif shortfall := self._shortfall(task, earlier, answer):
            videos.fail_draft(video_id, self._encoder, task.job.effort.rank, shortfall)
            self.failed_videos.add(video_id)
            draft = videos.pass_over(video_id, draft_of(self._encoder))
            assert draft
            kept = FileStatus(
                path=task.record.path,
                state="indexed" if _is_sound(earlier) else "partial",
                duration=round(earlier.seconds_done, 3),
                reason=about_draft(draft),
            )
            self._report.problems.append(kept)
        else:
            videos.promote_draft(video_id, self._encoder)
            self._complete(task, answer)
            encode_captions(self._store, self._encoder, lambda: self._model, video_id)

    def _shortfall(self, task: Task, earlier: Pass, answer: Ending | Exception) -> str | None:
        """Why a draft may not take the place of the earlier pass, if it may not."""
        if not self._has_samples(task) or isinstance(answer, OSError):
            return reason_for(_error_in(answer))
        missing_seconds = earlier.seconds_done - task.seconds_done
        if isinstance(answer, Exception):
            # What stopped the earlier pass at this point or sooner will stop any.
            return reason_for(answer) if _is_sound(earlier) or missing_seconds > _SLACK_SECONDS else None
        if missing_seconds > (_SLACK_SECONDS if answer.problem else _UNTROUBLED_SLACK_SECONDS):
            return answer.problem or f"it ended at {task.seconds_done:.1f} s"
        if self._store.videos.get(earlier.video_id).digest not in (None, answer.digest):
            return "the file no longer reads as it did; check its drive"
        return None

    def _has_samples(self, task: Task) -> bool:
        return task.pass_id is not None and self._store.samples.count(task.pass_id) > 0

    def _complete(self, task: Task, answer: Ending | Exception) -> None:
        store = self._store
        assert task.pass_id and task.record.video_id
        if isinstance(answer, Ending):
            store.videos.finish_pass(task.pass_id, answer.problem, answer.digest)
            for number, cues in enumerate(answer.subtitles):
                track_id = store.text_tracks.begin(task.record.video_id, "subtitles", str(number))
                store.text_tracks.append(track_id, cues)
        else:
            store.videos.finish_pass(task.pass_id, f"read up to {task.seconds_done:.1f} s: {answer}")
        # Now, while the encoder has other work, and not at the end with every other core idle.
        judge_pass(store, task.pass_id)
        self._report.indexed += 1
        self._conclude(task.record)

    def _conclude(self, record: FileRecord) -> None:
        assert record.video_id is not None
        self._store.files.put(record)
        done = self._store.videos.pass_over(record.video_id, self._encoder)
        status = status_of(record, done, self._store.videos.get(record.video_id).duration)
        if status.state != "indexed":
            self._report.problems.append(status)

    def _give_up(self, task: Task, record: FileRecord) -> None:
        self._store.files.put(record._replace(video_id=None))
        if task.record.video_id is not None:
            self._store.videos.remove_if_unused(task.record.video_id)
        self._report.problems.append(status_of(record))


def _is_sound(done: Pass) -> bool:
    return bool(done.complete) and not done.problem


def _error_in(answer: Ending | Exception) -> Exception:
    return answer if isinstance(answer, Exception) else UnsuitableError(answer.problem or "every frame is blank")


def being_written(record: FileRecord) -> FileRecord:
    return record._replace(state="skipped", reason=BEING_WRITTEN, try_again=True)


def refused(record: FileRecord, error: Exception) -> FileRecord:
    return record._replace(
        state="skipped" if isinstance(error, UnsuitableError) else "failed",
        reason=reason_for(error),
        try_again=isinstance(error, OSError),
    )


def has_changed(record: FileRecord) -> bool:
    try:
        return storage.stamp(record.path) != record.stamp[:2]
    except OSError:
        return False
