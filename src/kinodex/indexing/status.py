"""The state of each file that the library knows, in plain words."""

from collections.abc import Sequence

from kinodex.files.records import FileRecord
from kinodex.files.volumes import Presence, Volumes
from kinodex.indexing.report import FileStatus
from kinodex.store import Store
from kinodex.store.videos import Pass


def statuses(store: Store, folders: Sequence[str]) -> list[FileStatus]:
    with store.database.snapshot():
        records = store.files.below(folders)
        passes, durations = store.videos.passes(store.encoder), store.videos.durations()
    volumes = Volumes()
    found = []
    for record in records:
        presence = volumes.presence(record)
        if record.video_id is not None:
            found.append(status_of(record, passes.get(record.video_id), durations[record.video_id], presence))
        elif presence == "present":
            found.append(status_of(record))
    return found


def status_of(
    record: FileRecord, done: Pass | None = None, duration: float | None = None, presence: Presence = "present"
) -> FileStatus:
    if record.state:
        return FileStatus(record.path, record.state, None, record.reason)
    duration = duration and round(duration, 3)
    if presence == "deleted":
        return FileStatus(record.path, "offline", duration, "no longer at this path; `kinodex prune` forgets it")
    if presence == "unplugged":
        return FileStatus(record.path, "offline", duration, f"{record.root} is not connected; still searchable")
    if done is None:
        return FileStatus(record.path, "partial", 0.0, "not yet encoded with this model; run `kinodex index`")
    if not done.complete:
        reason = record.reason or "indexing has not finished; `kinodex index` goes on from here"
        return FileStatus(record.path, "partial", round(done.seconds_done, 3), reason)
    return FileStatus(record.path, "partial" if done.problem else "indexed", duration, done.problem)
