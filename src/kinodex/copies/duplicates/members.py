"""The videos that are compared, each with the files that hold it now."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from kinodex.files import storage
from kinodex.files.originals import original_first
from kinodex.files.records import FileRecord
from kinodex.files.volumes import Volumes, is_current
from kinodex.store import Store
from kinodex.store.videos import Video

_SINGLE_FRAME = "holds a single frame"


@dataclass(eq=False)
class Member:
    video: Video
    pass_id: int
    damage: str | None
    """What went wrong when it was read."""
    online: list[FileRecord] = field(default_factory=list)
    """As they were when they were indexed, and the likeliest original first."""
    offline: list[FileRecord] = field(default_factory=list)

    @property
    def files(self) -> list[FileRecord]:
        return self.online + self.offline

    @property
    def path(self) -> str:
        return self.files[0].path

    @property
    def seconds(self) -> float:
        return self.video.duration


def gather_members(
    store: Store, folders: Sequence[str], *, except_paths: Collection[str] = (), each_link: bool = False
) -> tuple[dict[int, Member], dict[str, str]]:
    """By pass; and why each file that cannot be compared cannot. Two links to one file are one, unless `each_link`."""
    passes = store.videos.passes(store.encoder)
    volumes = Volumes()
    records: dict[int, list[FileRecord]] = defaultdict(list)
    members: dict[int, Member] = {}
    unchecked: dict[str, str] = {}
    checked: set[str] = set()
    for record in store.files.below(folders):
        if record.path in except_paths or record.state == "skipped":
            continue
        done = passes.get(record.video_id or 0)
        is_online = is_current(record)
        presence = "present" if is_online else volumes.presence(record)
        if presence == "deleted":
            continue
        if record.state == "failed":
            unchecked[record.path] = record.reason or "it could not be read"
        elif done is None or not done.complete:
            unchecked[record.path] = "its indexing has not finished"
        elif not is_online and (presence == "present" or os.path.lexists(storage.native(record.path))):
            # Another card in the same slot looks like this too. Its file must not answer for ours.
            unchecked[record.path] = "it has changed since it was indexed"
        else:
            checked.add(record.path)
            if done.id not in members:
                damage = None if done.problem == _SINGLE_FRAME else done.problem
                members[done.id] = Member(video=store.videos.get(done.video_id), pass_id=done.id, damage=damage)
            (records[done.id] if is_online else members[done.id].offline).append(record)
    for pass_id, online in records.items():
        distinct: dict[object, FileRecord] = {}
        for record in sorted(online, key=original_first):
            distinct.setdefault(record.path if each_link or len(online) == 1 else file_identity(record.path), record)
        members[pass_id].online = list(distinct.values())
    return members, {path: reason for path, reason in unchecked.items() if path not in checked}


def file_identity(path: str) -> object:
    """The same for every link to one file. The device is left out, since one share may be mounted twice."""
    try:
        status = storage.status_of(path)
    except OSError:
        return path
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status.st_ino else storage.real_path(path)
