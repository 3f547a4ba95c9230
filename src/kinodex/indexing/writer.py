"""Commits what the workers send, a chunk at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinodex.arrays import Floats
from kinodex.errors import UnsuitableError, reason_for
from kinodex.files import storage
from kinodex.files.records import FileRecord
from kinodex.indexing.report import IndexReport
from kinodex.indexing.status import status_of
from kinodex.media.types import Chunk, Ending, Job
from kinodex.media.workers.pool import Answer
from kinodex.methods.scoring import hubness
from kinodex.models.model import Model
from kinodex.store import Store

BEING_WRITTEN = "still being written; it is indexed once it stops changing"


@dataclass
class Task:
    """A file on its way into the library."""

    record: FileRecord
    job: Job
    sampled_digest: bytes
    pass_id: int | None
    seconds_done: float
    bytes_done: int = 0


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
        self._store, self._model, self._report = store, model, report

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
        store, size = self._store, task.record.stamp.size
        if task.pass_id is None:
            video_id = task.record.video_id or store.videos.add(size, task.sampled_digest, chunk.info)
            task.record = task.record._replace(video_id=video_id)
            store.files.put(task.record)
            task.pass_id = store.videos.begin_pass(video_id, self._model.card.fingerprint, task.job.effort.rank)
        if chunk.samples:
            store.samples.append(task.pass_id, chunk.samples, vectors, hubness(vectors, self._model.bank))
            store.samples.append_signatures(task.pass_id, task.seconds_done, chunk.end_seconds, chunk.signatures)
        store.videos.advance_pass(task.pass_id, chunk.end_seconds)
        self._report.footage_seconds += chunk.end_seconds - task.seconds_done
        task.seconds_done = chunk.end_seconds
        if expected := chunk.info.expected_seconds:
            self._count_bytes(task, int(size * min(chunk.end_seconds / expected, 1)))

    def _finish(self, task: Task, answer: Ending | Exception) -> None:
        store, record = self._store, task.record
        self._count_bytes(task, record.stamp.size)
        if has_changed(record):
            self._give_up(task, record._replace(state="skipped", reason=BEING_WRITTEN, try_again=True))
        elif isinstance(answer, OSError) and record.video_id is not None:
            # What is stored stays, and the next run goes on from there.
            self._conclude(record._replace(reason=reason_for(answer)))
        elif task.pass_id is None or not store.samples.count(task.pass_id):
            error = (
                answer if isinstance(answer, Exception) else UnsuitableError(answer.problem or "every frame is blank")
            )
            self._give_up(task, refused(record, error))
        else:
            if isinstance(answer, Ending):
                store.videos.finish_pass(task.pass_id, answer.problem, answer.digest)
                for track, cues in enumerate(answer.subtitles):
                    store.text_tracks.append(
                        store.text_tracks.begin(record.video_id or 0, "subtitles", str(track)), cues
                    )
            else:
                store.videos.finish_pass(task.pass_id, f"read up to {task.seconds_done:.1f} s: {answer}")
            self._report.indexed += 1
            self._conclude(record)

    def _conclude(self, record: FileRecord) -> None:
        assert record.video_id is not None
        self._store.files.put(record)
        done = self._store.videos.pass_over(record.video_id, self._model.card.fingerprint)
        status = status_of(record, done, self._store.videos.get(record.video_id).duration)
        if status.state != "indexed":
            self._report.problems.append(status)

    def _give_up(self, task: Task, record: FileRecord) -> None:
        self._store.files.put(record._replace(video_id=None))
        if task.record.video_id is not None:
            self._store.videos.remove_if_unused(task.record.video_id)
        self._report.problems.append(status_of(record))

    def _count_bytes(self, task: Task, bytes_done: int) -> None:
        self._report.stage_done += bytes_done - task.bytes_done
        task.bytes_done = bytes_done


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
