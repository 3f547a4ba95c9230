"""The close look at a pair of the library's videos, and at the files that advice to delete will rest on."""

from dataclasses import asdict

from kinodex.copies.duplicates.members import Member
from kinodex.copies.duplicates.work import Work
from kinodex.errors import UnreadableError, reason_for
from kinodex.files import storage
from kinodex.files.hashes import HashingFile
from kinodex.files.records import FileRecord
from kinodex.files.volumes import stamp_of
from kinodex.media.comparing.job import Comparison, ComparisonJob
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.store import Store
from kinodex.store.comparisons import Comparisons, Key

# Raise this when a verdict of earlier code would no longer do.
_METHOD = 1


class Prover:
    def __init__(self, store: Store, decoder: QueryDecoder, work: Work) -> None:
        self._comparisons = Comparisons(store.database)
        self._decoder = decoder
        self._work = work
        self._intact: dict[FileRecord, bool] = {}
        self.unchecked: dict[str, str] = {}

    def is_intact(self, member: Member, record: FileRecord) -> bool:
        """Whether the file holds the very bytes that were indexed. It is read once, and again if it is touched."""
        if record not in self._intact:
            try:
                self._intact[record] = self._holds_its_video(member, record)
                problem = "its content has changed since it was indexed"
            except OSError as error:
                self._intact[record] = False
                problem = f"it cannot be read: {reason_for(error)}"
            if not self._intact[record]:
                self.unchecked[record.path] = problem
        return self._intact[record]

    def compare(
        self, one: Member, other: Member, offset_seconds: float | None, *, on_suspicion: bool = False
    ) -> Comparison | None:
        """`other` is thought to show what `one` does that much later. None if a file cannot be read as it was.

        `on_suspicion` is for a pair that is not known to be related, and gives up as soon as it seems not to be.
        """
        if one.video.id > other.video.id:
            found = self.compare(other, one, offset_seconds and -offset_seconds, on_suspicion=on_suspicion)
            return found and found.reversed()
        key = Key(video_id=one.video.id, other_id=other.video.id, version=str(_METHOD))
        if stored := self._comparisons.recall("proof", key):
            remembered = Comparison(**stored)
            if on_suspicion or remembered.is_complete:
                return remembered
        records = [
            next((each for each in member.online if self.is_intact(member, each)), None) for member in (one, other)
        ]
        if records[0] is None or records[1] is None:
            return None
        job = ComparisonJob(
            path=records[0].path,
            other_path=records[1].path,
            durations=(one.seconds, other.seconds),
            offset_seconds=offset_seconds,
            on_suspicion=on_suspicion,
            threads=self._work.cores_each,
        )
        found = self._run(job)
        # A file that changed while it was read proves nothing.
        for member, record in ((one, records[0]), (other, records[1])):
            self._intact.pop(record, None)
            if found is None or not self.is_intact(member, record):
                return None
        if found is not None:
            self._comparisons.remember("proof", {key: asdict(found)})
        return found

    def _run(self, job: ComparisonJob) -> Comparison | None:
        seconds = 0.0 if job.on_suspicion else min(job.durations)
        share = 0.0
        try:
            for answer in self._decoder.comparison(job):
                if isinstance(answer, Comparison):
                    self._work.advance(seconds * (1 - share))
                    return answer
                self._work.advance(seconds * (answer.share - share))
                share = answer.share
        except UnreadableError as error:
            self.unchecked[job.other_path] = f"it could not be compared. {error}"
        return None

    def _holds_its_video(self, member: Member, record: FileRecord) -> bool:
        stamp = _stamp(record.path)
        if self._comparisons.was_verified(record.path, member.video.id, stamp):
            return True
        with HashingFile(record.path) as file:
            is_same = file.finish(lambda: self._work.advance(0)) == member.video.digest
        if is_same:
            self._comparisons.note_verified(record.path, member.video.id, stamp)
        return is_same


def _stamp(path: str) -> str:
    """Unlike the time of its last change, a file's ctime cannot be set back."""
    return repr(storage.stamp(path) if storage.is_url(path) else stamp_of(path, storage.status_of(path)))
