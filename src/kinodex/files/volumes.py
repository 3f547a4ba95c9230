"""Which drive a path is on, and whether a file that was seen before is there now."""

import os
from collections import Counter
from pathlib import Path
from typing import Literal, NamedTuple

from kinodex.errors import KinodexError
from kinodex.files import storage
from kinodex.files.change_times import change_time_ns
from kinodex.files.records import FileRecord, Stamp
from kinodex.files.volume_ids import numbered_id_fits, volume_id

Presence = Literal["present", "deleted", "unplugged"]
_MOST_ASKED = 64


class Volume(NamedTuple):
    id: str
    mount: str


def stamp_of(path: str, status: os.stat_result) -> Stamp:
    changed_ns = change_time_ns(path, status)
    return Stamp(size=status.st_size, mtime_ns=status.st_mtime_ns, ctime_ns=changed_ns, inode=str(status.st_ino))


def is_current(record: FileRecord) -> bool:
    """Whether the file is there, and as it was when it was indexed."""
    try:
        return storage.stamp(record.path) == record.stamp[:2]
    except OSError:
        return False


class Volumes:
    """Remembers what it finds, so it is made anew for each task."""

    def __init__(self) -> None:
        self._by_device: dict[int, Volume] = {}
        self._unplugged: dict[tuple[str, str, str], bool] = {}
        self._mounted: dict[tuple[str, str], bool] = {}
        self._asked: Counter[str] = Counter()
        self._listings: dict[str, set[str]] = {}

    def of(self, path: str, status: os.stat_result) -> Volume:
        if status.st_dev not in self._by_device:
            mount = _mount_of(path)
            self._by_device[status.st_dev] = Volume(volume_id(mount), mount)
        return self._by_device[status.st_dev]

    def is_mounted(self, record: FileRecord) -> bool:
        """Whether the drive that a file was seen on is where it was then."""
        key = record.volume, record.mount
        if key not in self._mounted:
            try:
                self._mounted[key] = volume_id(record.mount) == record.volume or numbered_id_fits(*key)
            except OSError:
                self._mounted[key] = False
        return self._mounted[key]

    def presence(self, record: FileRecord) -> Presence:
        if storage.is_url(record.path):
            return self._presence_at_url(record)
        try:
            status = storage.status_of(record.path)
        except FileNotFoundError, NotADirectoryError:
            if record.state and os.path.islink(record.path):
                return "present"
            return "unplugged" if self._is_unplugged(record) else "deleted"
        except OSError:
            # A record of trouble stands; an indexed file that cannot be reached must not pass for deleted.
            return "present" if record.video_id is None else "unplugged"
        if (status.st_size, status.st_mtime_ns) == record.stamp[:2]:
            return "present"
        volume = self.of(record.path, status)
        same_drive = volume.id == record.volume or (volume.mount == record.mount and self.is_mounted(record))
        return "present" if same_drive else "unplugged"

    def _presence_at_url(self, record: FileRecord) -> Presence:
        """A few files are asked about one by one. For more, one listing is quicker."""
        root = record.root
        self._asked[root] += 1
        try:
            if root not in self._listings and self._asked[root] > _MOST_ASKED:
                self._listings[root] = {url for url, _ in storage.files_below(root)}
            if root not in self._listings:
                storage.stamp(record.path)
                return "present"
        except FileNotFoundError:
            return "deleted" if storage.exists(root) else "unplugged"
        except OSError, KinodexError:
            self._listings[root] = set()
        listing = self._listings[root]
        if record.path in listing:
            return "present"
        return "deleted" if listing else "unplugged"

    def _is_unplugged(self, record: FileRecord) -> bool:
        """Its drive is gone, or the folder that the user named is missing or empty, as a mount point would be."""
        key = (record.volume, record.mount, record.root)
        if key not in self._unplugged:
            self._unplugged[key] = is_vacant(named_folder(record)) or not self.is_mounted(record)
        return self._unplugged[key]


def named_folder(record: FileRecord) -> str:
    """The folder that the user named, or that holds the file that they named."""
    return os.path.dirname(record.root) if record.root == record.path else record.root


def is_vacant(path: str) -> bool:
    """Whether nothing can be seen there: it is missing, empty or out of reach."""
    if storage.is_url(path):
        return not storage.exists(path)
    try:
        with os.scandir(storage.native(path)) as entries:
            return not any(entries)
    except OSError:
        return not storage.is_file(path)


def _mount_of(path: str) -> str:
    real = Path(storage.real_path(path))
    places = [real, *real.parents] if real.is_dir() else real.parents
    return os.fspath(next(filter(os.path.ismount, places), real.anchor))
