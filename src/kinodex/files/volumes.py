"""Which drive a path is on, and whether a file that was seen before is there now."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from kinodex.errors import KinodexError
from kinodex.files import storage
from kinodex.files.records import FileRecord, Stamp

Presence = Literal["present", "deleted", "unplugged"]
_MOST_ASKED = 64


class Volume(NamedTuple):
    id: str
    mount: str


def stamp_of(status: os.stat_result) -> Stamp:
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns, str(status.st_ino))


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
        self._asked: Counter[str] = Counter()
        self._listings: dict[str, set[str]] = {}

    def of(self, path: str, status: os.stat_result) -> Volume:
        if status.st_dev not in self._by_device:
            real = Path(os.path.realpath(path))
            mount = next((place for place in real.parents if os.path.ismount(place)), real.anchor)
            mount = real if real.is_dir() and os.path.ismount(real) else mount
            self._by_device[status.st_dev] = Volume(_identify(os.fspath(mount)), os.fspath(mount))
        return self._by_device[status.st_dev]

    def presence(self, record: FileRecord) -> Presence:
        if storage.is_url(record.path):
            return self._presence_at_url(record)
        try:
            status = os.stat(record.path)
        except (FileNotFoundError, NotADirectoryError):
            return "unplugged" if self._is_unplugged(record) else "deleted"
        except OSError:
            # A record of trouble stands; an indexed file that cannot be reached must not pass for deleted.
            return "present" if record.video_id is None else "unplugged"
        same = stamp_of(status).same_content_as(record.stamp) or self.of(record.path, status).id == record.volume
        return "present" if same else "unplugged"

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
        except (OSError, KinodexError):
            self._listings[root] = set()
        listing = self._listings[root]
        return "present" if record.path in listing else "deleted" if listing else "unplugged"

    def _is_unplugged(self, record: FileRecord) -> bool:
        """Its drive is gone, or the folder that the user named is missing or empty, as a mount point would be."""
        key = (record.volume, record.mount, record.root)
        if key not in self._unplugged:
            folder = os.path.dirname(record.root) if record.root == record.path else record.root
            try:
                with os.scandir(folder) as entries:
                    self._unplugged[key] = not any(entries) or _identify(record.mount) != record.volume
            except OSError:
                self._unplugged[key] = True
        return self._unplugged[key]


def _identify(mount: str) -> str:
    """As lasting a name as the system gives. Should it change, files are still known by their stamps and hashes."""
    status = os.stat(mount)
    for link in Path("/dev/disk/by-uuid").glob("*"):
        with suppress(OSError):
            if link.stat().st_rdev == status.st_dev:
                return link.name
    number = os.statvfs(mount).f_fsid if hasattr(os, "statvfs") else 0
    return f"{number or status.st_dev:x}-{getattr(status, 'st_birthtime', 0):.0f}"
