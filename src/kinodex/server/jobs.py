"""Indexing in the background, one run at a time."""

import logging
import threading
from collections import deque
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Literal

from kinodex.errors import KinodexError, LibraryBusyError, NotFoundError
from kinodex.indexing.report import IndexReport
from kinodex.library import Library

_KEPT = 20
_log = logging.getLogger(__name__)


@dataclass
class IndexingJob:
    id: int
    paths: list[str]
    state: Literal["running", "cancelling", "cancelled", "done", "failed"] = "running"
    report: IndexReport = field(default_factory=lambda: IndexReport(stage="Preparing"))
    error: str | None = None


class _Cancelled(Exception):
    pass


class Jobs:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._ids = count(1)
        self._lock = threading.Lock()
        self._jobs: deque[IndexingJob] = deque(maxlen=_KEPT)
        self._thread: threading.Thread | None = None

    def all(self) -> list[IndexingJob]:
        return list(self._jobs)

    def get(self, job_id: int) -> IndexingJob:
        for job in self.all():
            if job.id == job_id:
                return job
        raise NotFoundError(f"There is no job {job_id}.")

    def start(self, paths: list[str], **options: Any) -> IndexingJob:
        with self._lock:
            if self._jobs and self._jobs[-1].state in ("running", "cancelling"):
                raise LibraryBusyError(f"Job {self._jobs[-1].id} is still indexing. Wait for it, or cancel it.")
            job = IndexingJob(next(self._ids), paths)
            self._jobs.append(job)
        self._thread = threading.Thread(target=self._run, args=(job, options), daemon=True)
        self._thread.start()
        return job

    def cancel(self, job_id: int) -> IndexingJob:
        """What is indexed by then stays, and a later run goes on from it."""
        with self._lock:
            job = self.get(job_id)
            if job.state == "running":
                job.state = "cancelling"
        return job

    def stop(self, seconds: float) -> None:
        if self._thread:
            self.cancel(self._jobs[-1].id)
            self._thread.join(seconds)

    def _run(self, job: IndexingJob, options: dict[str, Any]) -> None:
        def on_progress(report: IndexReport) -> None:
            job.report = report
            if job.state == "cancelling":
                raise _Cancelled

        state: Literal["cancelled", "done", "failed"] = "done"
        try:
            # Indexing would note them only after fetching its models, and the server may be stopped by then.
            self._library.add_folders(job.paths, exclude=options.get("exclude", ()))
            job.report = self._library.index(*job.paths, **options, on_progress=on_progress)
        except _Cancelled:
            state = "cancelled"
        except Exception as error:  # Whatever it was, the job must not seem to run for ever.
            state = "failed"
            job.error = str(error)
            if not isinstance(error, KinodexError):
                _log.exception("Indexing failed.")
        with self._lock:
            job.state = state
