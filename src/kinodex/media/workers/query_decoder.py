"""Workers for one job at a time."""

import errno
from collections.abc import Iterator
from typing import Any

from kinodex.errors import UnreadableError, reason_for
from kinodex.media.comparing.job import Comparison, ComparisonJob, ShareDone
from kinodex.media.frames_at import FrameJob
from kinodex.media.types import Chunk, Job, ProtocolJob, Sound, SoundJob
from kinodex.media.workers.errands import Errand, Outcome
from kinodex.media.workers.pool import Answer, PartialAnswer, Pool, WorkerJob

_WRITING_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class QueryDecoder:
    """Decodes files that are queries rather than part of the library. Workers are slow to start, so they are kept."""

    def __init__(self) -> None:
        self._idle: list[Pool] = []

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def chunks(self, job: Job | ProtocolJob | FrameJob) -> Iterator[Chunk]:
        return (answer for answer in self._read(job) if isinstance(answer, Chunk))

    def sounds(self, job: SoundJob) -> Iterator[Sound]:
        return (answer for answer in self._read(job) if isinstance(answer, Sound))

    def comparison(self, job: ComparisonJob) -> Iterator[ShareDone | Comparison]:
        return (answer for answer in self._read(job) if isinstance(answer, ShareDone | Comparison))

    def outcome(self, errand: Errand) -> Any:
        (answer,) = self.answers(errand)
        if isinstance(answer, Outcome):
            return answer.value
        assert isinstance(answer, Exception)
        if isinstance(answer, OSError) and answer.errno in _WRITING_ERRNOS:
            raise answer
        names_the_file = isinstance(answer, UnreadableError) and errand.path in str(answer)
        raise answer if names_the_file else _unreadable(errand, answer)

    def _read(self, job: WorkerJob) -> Iterator[Answer]:
        for answer in self.answers(job):
            if isinstance(answer, Exception):
                raise _unreadable(job, answer)
            yield answer

    def answers(self, job: WorkerJob) -> Iterator[Answer]:
        try:
            pool = self._idle.pop()
        except IndexError:
            pool = Pool(1, waiting_answers=1)
        answer: Answer | None = None
        try:
            pool.submit(job)
            while taken := pool.take(wait=True):
                _, answer = taken
                if not isinstance(answer, PartialAnswer):
                    break
                yield answer
        finally:
            if answer is None or isinstance(answer, PartialAnswer):
                # Abandoned in mid-file.
                pool.close()
            else:
                self._idle.append(pool)
        if answer is not None:
            yield answer


def _unreadable(job: WorkerJob, cause: Exception) -> UnreadableError:
    return UnreadableError(f"Cannot read {job.path}: {reason_for(cause)}.")
