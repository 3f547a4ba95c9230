"""Finding video files below the paths that the user names. Nothing is opened."""

import os
import stat
from collections import deque
from collections.abc import Iterator, Sequence

from kinodex.errors import KinodexError, reason_for
from kinodex.files import storage
from kinodex.files.bins import is_bin
from kinodex.files.kinds import looks_like_video
from kinodex.files.records import FileRecord, Stamp
from kinodex.files.volumes import Volumes, stamp_of

PLACEHOLDER = "a cloud placeholder, which a scan never downloads; make it available offline"
# The thumbnails that network drives make are none of the user's footage.
_SYSTEM_FOLDERS = ("@eadir", ".@__thumb", ".git")
_WINDOWS_RECALL_ON_ACCESS = 0x400000 | 0x40000 | stat.FILE_ATTRIBUTE_OFFLINE
_MACOS_DATALESS = 0x40000000
# File systems keep small files inside their own records, where they take no blocks.
_INLINE_BYTES = 4096


def scan(roots: Sequence[str]) -> Iterator[FileRecord]:
    """A record for each likely video and each named file, and one with a state for whatever cannot be looked at."""
    for root in sorted(set(filter(storage.is_url, roots))):
        yield from _scan_url(root)
    yield from _scan_folders([root for root in roots if not storage.is_url(root)])


def videos_below(*roots: str) -> list[str]:
    """The files that `index` would open."""
    return [record.path for record in scan(roots) if record.state is None]


def _scan_url(root: str) -> Iterator[FileRecord]:
    store = "/".join(root.split("/")[:3])
    try:
        found = list(storage.files_below(root))
    except OSError as error:
        raise KinodexError(f"Cannot list {root}: {error}. Check the address and the credentials.") from error
    for url, (size, changed) in found:
        if url == root or looks_like_video(url):
            yield FileRecord(url, store, store, root, Stamp(size, changed, changed, url))


def _scan_folders(roots: Sequence[str]) -> Iterator[FileRecord]:
    volumes = Volumes()
    seen: set[tuple[int, int] | str] = set()
    # Links wait until the end, so that what can be reached both ways is known by its real path.
    waiting = deque((root, root, False) for root in sorted(set(roots), reverse=True))
    links: deque[tuple[str, str, bool]] = deque()
    while waiting or links:
        path, root, linked = waiting.pop() if waiting else links.popleft()
        try:
            status = os.stat(path)
        except OSError as error:
            gone = isinstance(error, FileNotFoundError)
            if not gone and (looks_like_video(path) or not linked):
                yield FileRecord(path, "", "", root, Stamp(0, 0, 0, ""), None, "failed", reason_for(error), True)
            continue
        identity = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
        if (linked and identity in seen) or path in seen:
            continue
        seen |= {identity, path}
        record = FileRecord(path, *volumes.of(path, status), root, stamp_of(status))
        if stat.S_ISDIR(status.st_mode):
            try:
                with os.scandir(path) as listing:
                    entries = sorted(filter(_is_worth_a_look, listing), key=lambda entry: entry.name, reverse=True)
            except OSError as error:
                yield record._replace(state="failed", reason=f"unreadable folder: {reason_for(error)}", try_again=True)
                continue
            for entry in entries:
                (links if entry.is_symlink() else waiting).append((entry.path, root, linked or entry.is_symlink()))
        elif path == root or looks_like_video(path) or _is_icloud_stub(path):
            if not stat.S_ISREG(status.st_mode):
                yield record._replace(state="skipped", reason="not a regular file")
            elif _is_icloud_stub(path) or _is_placeholder(status):
                yield record._replace(state="skipped", reason=PLACEHOLDER, try_again=True)
            else:
                yield record


def _is_worth_a_look(entry: os.DirEntry[str]) -> bool:
    if entry.is_dir(follow_symlinks=False):
        wanted = entry.name.casefold() not in _SYSTEM_FOLDERS
    else:
        wanted = entry.is_symlink() or looks_like_video(entry.name) or _is_icloud_stub(entry.name)
    return wanted and not is_bin(entry.path)


def _is_icloud_stub(path: str) -> bool:
    return path.endswith(".icloud") and looks_like_video(path.removesuffix(".icloud"))


def _is_placeholder(status: os.stat_result) -> bool:
    return bool(
        getattr(status, "st_file_attributes", 0) & _WINDOWS_RECALL_ON_ACCESS
        or getattr(status, "st_flags", 0) & _MACOS_DATALESS
        or (getattr(status, "st_blocks", None) == 0 and status.st_size > _INLINE_BYTES)
    )
