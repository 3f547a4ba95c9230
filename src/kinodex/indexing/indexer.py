"""One run of indexing: tell files apart, keep the workers fed, and hand their answers to the writer."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from kinodex.arrays import Floats
from kinodex.cores import usable_cores
from kinodex.errors import UnsuitableError
from kinodex.files.hashes import sampled_digest
from kinodex.files.records import FileRecord
from kinodex.indexing.identity import recognise
from kinodex.indexing.progress import Progress
from kinodex.indexing.report import IndexReport
from kinodex.indexing.status import status_of
from kinodex.indexing.tasks import Planner, Task
from kinodex.indexing.writer import Writer, being_written, fresh_pictures, has_changed, refused
from kinodex.media.types import Chunk, Ending, Job
from kinodex.media.workers.pool import Answer, Pool
from kinodex.models.model import Model
from kinodex.store import Store

Answers = list[tuple[str, Answer]]
"""Each with the path of its job."""

SETTLE_SECONDS = 2.0
# On one file. Its reader feeds no more, and each holds a portion in memory.
_MOST_THREADS = 16
_JOBS_AHEAD = 32
# Enough pictures to keep every core or a GPU busy, and few enough that an interruption loses little.
_PICTURES_PER_CORE = 12


class Indexer:
    """Hands out jobs, and commits the answers. `run` does the work between on this machine."""

    def __init__(
        self,
        store: Store,
        model: Model,
        planner: Planner,
        report: IndexReport,
        on_progress: Callable[[IndexReport], None],
    ) -> None:
        self._store = store
        self._model = model
        self._planner = planner
        self._report = report
        self._on_progress = on_progress
        self._writer = Writer(store=store, model=model, report=report)
        self._progress = Progress(report, [])
        self._unfinished_bytes = 0
        self._tasks: dict[str, Task] = {}
        self._waiting: deque[FileRecord] = deque()
        self._after_proxy: deque[Task] = deque()
        self._twins: dict[bytes, deque[FileRecord]] = {}
        """Files that look like one in hand, by its sampled hash. They wait for its full hash."""
        self._turns: deque[bytes] = deque()
        """Sampled hashes of which no file is in hand any longer, so that the next twin may go."""
        self._unsuitable: set[bytes] = set()
        """Sampled hashes of what is no video. Its twins most likely are none either, and need not wait in turn."""

    def run(self) -> None:
        cores = usable_cores()
        workers = min(cores, len(self._waiting))
        # Two batches are in hand at once, so that the encoder works on while the earlier one is committed.
        batches: deque[tuple[Answers, Future[Floats]]] = deque()
        with ThreadPoolExecutor(2) as encoding, Pool(workers) as pool, self._progress.reading_lengths():
            while self._has_more or self._tasks:
                for job in self.jobs(workers + _JOBS_AHEAD):
                    pool.submit(replace(job, threads=self._threads_for(job, cores)))
                answers = _gather(pool, _PICTURES_PER_CORE * cores, wait=bool(self._tasks) and not batches)
                if answers:
                    clips = [fresh_pictures(answer) for _, answer in answers]
                    batches.append((answers, encoding.submit(self._model.encode_clips, clips)))
                if len(batches) > 1 or (batches and not answers):
                    answers, vectors = batches.popleft()
                    self.write(answers, vectors.result())

    def expect(self, pending: list[FileRecord]) -> None:
        self._progress = Progress(self._report, pending)
        self._unfinished_bytes = sum(record.stamp.size for record in pending)
        self._waiting += sorted(pending, key=lambda record: _seconds_to_settle(record) > 0)

    def jobs(self, most_in_hand: int) -> Iterator[Job]:
        while self._has_more and len(self._tasks) < most_in_hand:
            task = self._next_task()
            if task:
                self._tasks[task.job.path] = task
                yield task.job
            self._on_progress(self._report)

    def size_of(self, job: Job) -> int:
        return self._tasks[job.path].record.stamp.size

    def write(self, answers: Answers, vectors: Floats) -> None:
        tasks = [(self._tasks[path], answer) for path, answer in answers]
        self._writer.write(
            [(task, answer) for task, answer in tasks if isinstance(answer, Chunk) or not task.proxy], vectors
        )
        for path, answer in answers:
            if isinstance(answer, Chunk):
                self._progress.advance(self._tasks[path].record.path, answer.end_seconds, answer.info.expected_seconds)
                continue
            task = self._tasks.pop(path)
            if task.proxy:
                is_whole = isinstance(answer, Ending) and not answer.problem and not has_changed(task.proxy.file)
                task.turn_to_original(proxy_was_whole=is_whole)
                self._after_proxy.append(task)
            else:
                self._count_finished(task.record)
                self._release_twins(task.sampled_digest, answer)
        self._on_progress(self._report)

    @property
    def _has_more(self) -> bool:
        return bool(self._after_proxy or self._turns or self._waiting)

    def _threads_for(self, job: Job, cores: int) -> int:
        """A file gets its share of the cores by size. The last ones get more, as cores fall idle when others end."""
        by_size = round(cores * self.size_of(job) / max(self._unfinished_bytes, 1))
        by_turn = cores // (len(self._waiting) + 1)
        return min(max(by_size, by_turn, 1), cores, _MOST_THREADS)

    def _count_finished(self, record: FileRecord) -> None:
        self._unfinished_bytes -= record.stamp.size
        self._progress.finish(record.path)

    def _next_task(self) -> Task | None:
        if self._after_proxy:
            return self._after_proxy.popleft()
        return self._next_twin() if self._turns else self._next_file()

    def _release_twins(self, digest: bytes, answer: Answer) -> None:
        if isinstance(answer, UnsuitableError) or digest in self._unsuitable:
            self._unsuitable.add(digest)
            self._waiting.extendleft(reversed(self._twins.pop(digest, ())))
        else:
            self._turns.append(digest)

    def _next_file(self) -> Task | None:
        """None if the file needs no decoding, or not yet."""
        record = self._waiting.popleft()
        if unsettled := _seconds_to_settle(record):
            time.sleep(unsettled)
        try:
            digest = sampled_digest(record.path)
        except OSError as error:
            self._set_aside(refused(record, error))
            return None
        if digest in self._twins:
            self._twins[digest].append(record)
            return None
        task = self._task_for(record, digest)
        if task and digest not in self._unsuitable:
            self._twins[digest] = deque()
        return task

    def _next_twin(self) -> Task | None:
        digest = self._turns[0]
        if not self._twins[digest]:
            del self._twins[self._turns.popleft()]
            return None
        task = self._task_for(self._twins[digest].popleft(), digest)
        if task:
            self._turns.popleft()
        return task

    def _task_for(self, record: FileRecord, digest: bytes) -> Task | None:
        if has_changed(record):
            self._set_aside(being_written(record))
            return None
        try:
            video_id = record.video_id or recognise(self._store, record, digest)
        except OSError as error:
            self._set_aside(refused(record, error))
            return None
        task = self._planner.task_for(record._replace(video_id=video_id), digest)
        if task is None or video_id in self._writer.failed_videos:
            self._report.recognised += 1
            self._count_finished(record)
            return None
        return task

    def _set_aside(self, record: FileRecord) -> None:
        """Note a file that cannot be read for now, unless that would hide what is stored of it."""
        self._report.problems.append(status_of(record))
        self._count_finished(record)
        if all(old.video_id is None for old in self._store.files.at(record.path)):
            with self._store.database.transaction():
                self._store.files.put(record)


def _gather(pool: Pool, enough_pictures: int, *, wait: bool) -> Answers:
    answers: Answers = []
    while enough_pictures > 0 and (taken := pool.take(wait=wait and not answers)):
        job, answer = taken
        answers.append((job.path, answer))
        enough_pictures -= len(fresh_pictures(answer))
    return answers


def _seconds_to_settle(record: FileRecord) -> float:
    age = time.time() - record.stamp.mtime_ns / 1e9
    # A drive's clock may be a little ahead of ours. One that is far ahead tells nothing.
    return min(SETTLE_SECONDS - age, SETTLE_SECONDS) if abs(age) < SETTLE_SECONDS else 0.0
