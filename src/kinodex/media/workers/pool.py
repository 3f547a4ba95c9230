"""Decoding workers that can be killed, so that a file which crashes or hangs a decoder costs that file only."""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Self

from kinodex.errors import UnreadableError
from kinodex.media.comparing.job import Comparison, ComparisonJob, ShareDone
from kinodex.media.frames_at import FrameJob
from kinodex.media.types import DECODER_VARIABLE, AnyJob, Chunk, Ending, Sound
from kinodex.media.workers.errands import Errand, Outcome

WorkerJob = AnyJob | ComparisonJob | FrameJob | Errand
PartialAnswer = Chunk | Sound | ShareDone
Answer = PartialAnswer | Ending | Comparison | Outcome | UnreadableError | OSError
"""A job gives any number of parts and then one of the others. An OSError is trouble that may pass."""

WORKER_COMMAND = [sys.executable, "-P", "-m", "kinodex.media.workers.worker"]
PATIENCE_SECONDS = 60.0
# Blocks this large go back to the system when they are freed, so a worker shrinks after a large picture.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "PILLOW_BLOCK_SIZE": "64m"}
_TICK_SECONDS = 0.25
_WAITING_ANSWERS = 12
# Windows gives an NTSTATUS where others give a signal's number below zero.
_WINDOWS_ERRORS = 0xC0000000
# No memory, the paging file's limit, Ctrl-C, a process that could not start, and the -1 of Stop-Process.
_WINDOWS_STOPS = (0xC0000017, 0xC000012D, 0xC000013A, 0xC0000142, 0xFFFFFFFF)


def crash_of(status: int) -> str | None:
    """What a process died of, by its exit status. None if it ended by itself, was stopped, or ran out of memory."""
    if status >= _WINDOWS_ERRORS:
        return None if status in _WINDOWS_STOPS else f"exception {status:#x}"
    if status < 0 and -status not in (signal.SIGTERM, signal.SIGKILL):
        return signal.strsignal(-status)
    return None


class _DecoderDiedError(UnreadableError):
    """It crashed or hung."""


class _Worker:
    """One process, started when first needed and again after its death."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._silent_seconds: float | None = None
        self._hung = False

    def answers(self, job: WorkerJob) -> Iterator[Answer]:
        """A crash or a hang may be a hardware decoder's doing, so the job then gets a second try without one."""
        given = 0
        for answer in self._try(job, _ENVIRONMENT):
            if isinstance(answer, _DecoderDiedError):
                yield from self._try_in_software(job, given)
            else:
                given += 1
                yield answer

    def _try_in_software(self, job: WorkerJob, given: int) -> Iterator[Answer]:
        for number, answer in enumerate(self._try(job, _ENVIRONMENT | {DECODER_VARIABLE: "software"})):
            if number >= given or not isinstance(answer, PartialAnswer):
                yield answer
        self.stop()

    def _try(self, job: WorkerJob, environment: dict[str, str]) -> Iterator[Answer]:
        try:
            if self._process is None or self._process.poll() is not None:
                self.stop()
                self._process = self._start(environment)
                self._hung = False
            process = self._process
            assert process.stdin and process.stdout
            pickle.dump(job, process.stdin)
            process.stdin.flush()
            while True:
                self._silent_seconds = 0.0
                answer = pickle.load(process.stdout)
                self._silent_seconds = None
                if answer is not None:
                    yield answer
                    if not isinstance(answer, PartialAnswer):
                        return
        except EOFError, MemoryError, OSError, ValueError, pickle.UnpicklingError:
            self._silent_seconds = None
            yield self._cause_of_death()

    def tick(self) -> None:
        """Silence is counted in ticks rather than by the clock, so that a suspended run is not taken for a hang."""
        if (silent_seconds := self._silent_seconds) is not None:
            self._silent_seconds = silent_seconds + _TICK_SECONDS
            if silent_seconds > PATIENCE_SECONDS:
                self._hung = True
                self.kill()

    def kill(self) -> None:
        if process := self._process:
            process.kill()

    def stop(self) -> int | None:
        process = self._process
        self._process = None
        if process is None:
            return None
        # Leaving the block closes its pipes and waits.
        with suppress(OSError), process:
            process.kill()
        return process.wait()

    def _cause_of_death(self) -> UnreadableError | OSError:
        status = self.stop()
        if self._hung:
            return _DecoderDiedError(f"the decoder hung for {PATIENCE_SECONDS:g} s")
        if crash := crash_of(status or 0):
            return _DecoderDiedError(f"the decoder crashed ({crash})")
        return OSError("the decoder was stopped or could not start; memory may be short")

    @staticmethod
    def _start(environment: dict[str, str]) -> subprocess.Popen[bytes]:
        # Not multiprocessing, which would run the user's script again in each worker.
        return subprocess.Popen(
            WORKER_COMMAND,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | environment,
        )


class Pool:
    """Runs jobs in the order given. Workers wait while too many answers are unread, which bounds memory."""

    def __init__(self, size: int, waiting_answers: int = _WAITING_ANSWERS) -> None:
        self._jobs: queue.SimpleQueue[WorkerJob | None] = queue.SimpleQueue()
        self._answers: queue.Queue[tuple[WorkerJob, Answer]] = queue.Queue(waiting_answers + size)
        self._closing = threading.Event()
        self._workers = [_Worker() for _ in range(size)]
        self._threads = [threading.Thread(target=self._serve, args=(worker,), daemon=True) for worker in self._workers]
        self._threads.append(threading.Thread(target=self._watch, daemon=True))
        for thread in self._threads:
            thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closing.set()
        for _ in self._workers:
            self._jobs.put(None)
        while any(thread.is_alive() for thread in self._threads):
            for worker in self._workers:
                worker.kill()
            while self.take(wait=False):
                pass
            for thread in self._threads:
                thread.join(0.01)

    def submit(self, job: WorkerJob) -> None:
        self._jobs.put(job)

    def take(self, *, wait: bool) -> tuple[WorkerJob, Answer] | None:
        try:
            return self._answers.get(wait)
        except queue.Empty:
            return None

    def _serve(self, worker: _Worker) -> None:
        while (job := self._jobs.get()) and not self._closing.is_set():
            for answer in worker.answers(job):
                self._answers.put((job, answer))
        worker.stop()

    def _watch(self) -> None:
        while not self._closing.wait(_TICK_SECONDS):
            for worker in self._workers:
                worker.tick()
