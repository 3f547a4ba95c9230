"""How much of the footage is indexed, and how long the rest will take."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from kinodex.errors import UnreadableError
from kinodex.files.records import FileRecord
from kinodex.indexing.report import IndexReport
from kinodex.media.workers.errands import LengthErrand
from kinodex.media.workers.query_decoder import QueryDecoder

_USUAL_BYTES_PER_SECOND = 1e6
# A shorter run needs no forecast, and to ask a smaller file its length would cost a good part of indexing it.
_SHORT_RUN_SECONDS = 15.0
_SMALL_BYTES = 20 * 2**20


class Progress:
    """Counts in seconds of footage. Files whose lengths are unknown are taken to have the others' bit rate."""

    def __init__(self, report: IndexReport, pending: Sequence[FileRecord]) -> None:
        self._report = report
        self._started = time.monotonic()
        self._lock = threading.Lock()
        self._unknown_sizes = {record.path: record.stamp.size for record in pending}
        self._unknown_bytes = sum(self._unknown_sizes.values())
        self._known_bytes = 0
        self._known_seconds = 0.0
        self._seconds_left: dict[str, float] = {}
        self._total_seconds_left = 0.0
        self._footage_before = report.footage_seconds
        report.begin_stage("Indexing", 0)
        self._publish()

    def note_length(self, path: str, seconds: float) -> None:
        with self._lock:
            if path in self._unknown_sizes:
                size = self._unknown_sizes.pop(path)
                self._unknown_bytes -= size
                self._known_bytes += size
                self._known_seconds += seconds
                self._set_left(path, seconds)

    def advance(self, path: str, seconds_done: float, length_seconds: float | None) -> None:
        if length_seconds:
            self.note_length(path, length_seconds)
            with self._lock:
                self._set_left(path, max(length_seconds - seconds_done, 0.0))
        self._publish()

    def finish(self, path: str) -> None:
        """However it ended."""
        with self._lock:
            self._unknown_bytes -= self._unknown_sizes.pop(path, 0)
            self._total_seconds_left -= self._seconds_left.pop(path, 0.0)
        self._publish()

    @contextmanager
    def reading_lengths(self) -> Iterator[None]:
        """In the background. One folder's bit rates may differ a hundredfold, so sizes alone forecast badly."""
        done = threading.Event()
        threading.Thread(target=self._read_lengths, args=(done,), daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _read_lengths(self, done: threading.Event) -> None:
        if done.wait(_SHORT_RUN_SECONDS):
            return
        with self._lock:
            large = [path for path, size in self._unknown_sizes.items() if size > _SMALL_BYTES]
        with closing(QueryDecoder()) as decoder:
            for path in large:
                if done.is_set():
                    return
                with suppress(UnreadableError):
                    seconds = decoder.outcome(LengthErrand(path))
                    if seconds:
                        self.note_length(path, seconds)

    def _set_left(self, path: str, seconds: float) -> None:
        self._total_seconds_left += seconds - self._seconds_left.get(path, 0.0)
        self._seconds_left[path] = seconds

    def _publish(self) -> None:
        report = self._report
        bytes_per_second = self._known_bytes / self._known_seconds if self._known_bytes else _USUAL_BYTES_PER_SECOND
        left = max(self._total_seconds_left + self._unknown_bytes / bytes_per_second, 0.0)
        done = report.footage_seconds - self._footage_before
        report.stage_done = round(done)
        report.stage_total = max(round(done + left), 1)
        report.seconds_left = round(left * (time.monotonic() - self._started) / done, 1) if done > 0 else None
