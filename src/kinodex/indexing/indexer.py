"""One run of indexing: find what is new, keep the workers fed, and hand their answers to the writer."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from kinodex.arrays import Floats
from kinodex.cores import usable_cores
from kinodex.files.hashes import sampled_digest
from kinodex.files.records import FileRecord
from kinodex.files.scan import scan
from kinodex.files.volumes import Volumes
from kinodex.indexing.identity import recognise
from kinodex.indexing.report import IndexReport
from kinodex.indexing.status import status_of
from kinodex.indexing.writer import BEING_WRITTEN, Task, Writer, fresh_pictures, has_changed, refused
from kinodex.media.types import EFFORTS, Chunk, Effort, Job
from kinodex.media.workers.pool import Answer, Pool
from kinodex.models.model import Model
from kinodex.store import Store
from kinodex.store.videos import FROM_THUMBNAILS, Pass

Batch = list[tuple[str, Answer]]
"""Answers, each with the path of its job."""

SETTLE_SECONDS = 2.0
_MOST_WORKERS = 8
_MOST_THREADS = 8
_JOBS_AHEAD = 32
# Enough pictures to keep every core or a GPU busy, and few enough that an interruption loses little.
_PICTURES_PER_CORE = 12


def pending_files(store: Store, roots: Sequence[str], effort: Effort | None, report: IndexReport) -> list[FileRecord]:
    """The files below `roots` that need work, each with its video if that is known. No file is opened."""
    known = defaultdict(list)
    for record in store.files.below(roots) if roots else []:
        known[record.path].append(record)
    passes = store.videos.passes(store.encoder)
    pending, troubles, stale = [], [], []
    for found in scan(roots):
        before = known.pop(found.path, [])
        same = next((old for old in before if found.stamp.untouched_since(old.stamp) and not old.try_again), None)
        stale += [old for old in before if old.video_id is None and old is not same]
        if found.state:
            report.problems.append(status_of(found))
            # A file that cannot be reached for now keeps what is known of it.
            troubles += [found] if all(old.video_id is None for old in before) else []
        elif same is None:
            pending.append(found)
        elif same.video_id is None or _is_enough(passes.get(same.video_id), effort):
            report.unchanged += 1
        else:
            pending.append(same._replace(reason=None))
    volumes = Volumes()
    unseen = (old for records in known.values() for old in records if old.video_id is None)
    stale += [old for old in unseen if old.try_again or volumes.presence(old) == "deleted"]
    if stale or troubles:
        with store.database.transaction():
            for record in stale:
                store.files.remove(record)
            for record in troubles:
                store.files.put(record)
    return pending


def _is_enough(done: Pass | None, effort: Effort | None) -> bool:
    return done is not None and done.complete and _is_thorough_enough(done, effort)


def _is_thorough_enough(done: Pass, effort: Effort | None) -> bool:
    return done.effort >= effort.rank if effort else done.effort > FROM_THUMBNAILS


class Indexer:
    """Decides what each file needs, and commits the answers. `run` does the work between on this machine."""

    def __init__(
        self,
        store: Store,
        model: Model,
        effort: Effort | None,
        report: IndexReport,
        on_progress: Callable[[IndexReport], None],
    ) -> None:
        self._on_progress = on_progress
        self._store, self._model, self._effort, self._report = store, model, effort, report
        self._writer = Writer(store, model, report)
        self._tasks: dict[str, Task] = {}
        self._waiting: deque[FileRecord] = deque()
        self._twins: dict[bytes, list[FileRecord]] = {}
        """Files that look like one in hand, by its sampled hash. They wait for its full hash."""

    def run(self, pending: list[FileRecord]) -> None:
        self.expect(pending)
        cores = usable_cores()
        workers = min(cores, _MOST_WORKERS, len(pending))
        # Two batches are in hand at once, so that the encoder works on while the earlier one is committed.
        batches: deque[tuple[Batch, Future[Floats]]] = deque()
        with ThreadPoolExecutor(2) as encoding, Pool(workers) as pool:
            while self._waiting or self._tasks:
                for job in self.jobs(workers + _JOBS_AHEAD):
                    # The last files get more threads, because cores fall idle as the others end.
                    pool.submit(replace(job, threads=min(cores // min(workers, len(self._waiting) + 1), _MOST_THREADS)))
                answers = _gather(pool, _PICTURES_PER_CORE * cores, wait=bool(self._tasks) and not batches)
                if answers:
                    clips = [fresh_pictures(answer) for _, answer in answers]
                    batches.append((answers, encoding.submit(self._model.encode_clips, clips)))
                if len(batches) > 1 or (batches and not answers):
                    answers, vectors = batches.popleft()
                    self.write(answers, vectors.result())

    def expect(self, pending: list[FileRecord]) -> None:
        self._report.begin_stage("Indexing", sum(record.stamp.size for record in pending))
        self._waiting += sorted(pending, key=lambda record: _seconds_to_settle(record) > 0)

    def jobs(self, most_in_hand: int) -> Iterator[Job]:
        while self._waiting and len(self._tasks) < most_in_hand:
            if task := self._task_for(self._waiting.popleft()):
                self._tasks[task.job.path] = task
                yield task.job
            self._on_progress(self._report)

    def write(self, answers: Batch, vectors: Floats) -> None:
        self._writer.write([(self._tasks[path], answer) for path, answer in answers], vectors)
        for path, answer in answers:
            if not isinstance(answer, Chunk):
                self._waiting.extendleft(reversed(self._twins.pop(self._tasks.pop(path).sampled_digest)))
        self._on_progress(self._report)

    def _task_for(self, record: FileRecord) -> Task | None:
        """None if the file needs no decoding, or not yet."""
        if unsettled := _seconds_to_settle(record):
            time.sleep(unsettled)
        try:
            if has_changed(record):
                self._set_aside(record._replace(state="skipped", reason=BEING_WRITTEN, try_again=True))
                return None
            digest = sampled_digest(record.path)
            if digest in self._twins:
                self._twins[digest].append(record)
                return None
            video_id = record.video_id or recognise(self._store, record, digest)
        except OSError as error:
            self._set_aside(refused(record, error))
            return None
        done = self._store.videos.pass_over(video_id, self._model.card.fingerprint) if video_id else None
        if _is_enough(done, self._effort):
            self._report.recognised += 1
            self._report.stage_done += record.stamp.size
            return None
        self._twins[digest] = []
        record, card = record._replace(video_id=video_id), self._model.card
        # A model that was taught on captions sees frames spaced as they were in training.
        even_frames = card.clip_frames if card.wants_even_frames else None
        job = Job(record.path, self._effort or EFFORTS["balanced"], card.framing, even_frames=even_frames)
        if done and _is_thorough_enough(done, self._effort):
            effort = next(effort for effort in EFFORTS.values() if effort.rank == done.effort)
            job = replace(job, effort=effort, chunks_done=done.chunks_done, seconds_done=done.seconds_done)
            return Task(record, job, digest, done.id, done.seconds_done)
        return Task(record, job, digest, None, 0.0)

    def _set_aside(self, record: FileRecord) -> None:
        """Note a file that cannot be read for now, unless that would hide what is stored of it."""
        self._report.problems.append(status_of(record))
        self._report.stage_done += record.stamp.size
        if all(old.video_id is None for old in self._store.files.below([record.path])):
            with self._store.database.transaction():
                self._store.files.put(record)


def _gather(pool: Pool, enough_pictures: int, *, wait: bool) -> Batch:
    answers: Batch = []
    while enough_pictures > 0 and (taken := pool.take(wait=wait and not answers)):
        job, answer = taken
        answers.append((job.path, answer))
        enough_pictures -= len(fresh_pictures(answer))
    return answers


def _seconds_to_settle(record: FileRecord) -> float:
    age = time.time() - record.stamp.mtime_ns / 1e9
    # A drive's clock may be a little ahead of ours. One that is far ahead tells nothing.
    return min(SETTLE_SECONDS - age, SETTLE_SECONDS) if abs(age) < SETTLE_SECONDS else 0.0
