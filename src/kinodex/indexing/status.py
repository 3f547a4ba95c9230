"""The state of each file that the library knows, in plain words."""

from collections.abc import Sequence

from kinodex.files.records import FileRecord
from kinodex.files.volumes import Presence, Volumes
from kinodex.indexing.report import FileStatus, State
from kinodex.store import Store
from kinodex.store.videos import Pass, draft_of

DELETED = "no longer at this path; `kinodex prune` forgets it"
MOST_TRIES = 3
"""Of a second pass that nobody asks for again. A file that hangs its decoder must not hold up every run."""


def statuses(store: Store, folders: Sequence[str]) -> list[FileStatus]:
    with store.database.snapshot():
        records = store.files.below(folders)
        passes = store.videos.passes(store.encoder)
        drafts = store.videos.passes(draft_of(store.encoder))
        durations = store.videos.durations()
    volumes = Volumes()
    found = []
    for record in records:
        presence = volumes.presence(record)
        video_id = record.video_id
        if video_id is not None:
            found.append(status_of(record, passes.get(video_id), durations[video_id], presence, drafts.get(video_id)))
        elif presence == "present":
            found.append(status_of(record))
    return found


def status_of(
    record: FileRecord,
    done: Pass | None = None,
    duration: float | None = None,
    presence: Presence = "present",
    draft: Pass | None = None,
) -> FileStatus:
    def status(state: State, seconds: float | None, reason: str | None) -> FileStatus:
        rounded = None if seconds is None else round(seconds, 3)
        return FileStatus(path=record.path, state=state, duration=rounded, reason=reason)

    if record.state:
        return status(record.state, None, record.reason)
    if presence == "deleted":
        return status("offline", duration, DELETED)
    if presence == "unplugged":
        return status("offline", duration, f"{record.root} is not connected; still searchable")
    if done is None:
        return status("partial", 0.0, "not yet encoded with this model; run `kinodex index`")
    if not done.complete:
        reason = record.reason or "indexing has not finished; `kinodex index` goes on from here"
        return status("partial", done.seconds_done, reason)
    reasons = [reason for reason in (done.problem, about_draft(draft) if draft else None) if reason]
    return status("partial" if done.problem else "indexed", duration, "; ".join(reasons) or None)


def about_draft(draft: Pass) -> str:
    if draft.problem is None:
        return "a second pass has not finished; `kinodex index` goes on with it"
    asking = "" if draft.failures < MOST_TRIES else " with --effort or --model"
    return f"a second pass failed ({draft.problem}), so the first is kept; `kinodex index`{asking} tries again"
