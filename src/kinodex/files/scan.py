"""Finding video files below the paths that the user names. A file is opened only if its name does not tell."""

import os
import stat
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from kinodex.errors import KinodexError, reason_for
from kinodex.files import placeholders, storage
from kinodex.files.bins import is_bin
from kinodex.files.exclusions import IGNORE_FILE, Exclusions, Rules
from kinodex.files.first_bytes import starts_like_text, starts_like_video
from kinodex.files.kinds import (
    OTHER_SUFFIXES,
    SHARED_WITH_TEXT,
    SUBTITLE_SUFFIXES,
    looks_like_video,
    suffix_of,
)
from kinodex.files.records import FileRecord, Stamp
from kinodex.files.volumes import Volumes, stamp_of

_NO_STAMP = Stamp(size=0, mtime_ns=0, ctime_ns=0, inode="")


class _Visit(NamedTuple):
    path: str
    root: str
    linked: bool


def videos_below(*roots: str, excluded: Mapping[str, Sequence[str]] | None = None) -> list[str]:
    """The files that `index` would open. `excluded` are patterns by folder."""
    return [record.path for record in Scan(excluded or {}, {}).files(roots) if record.state is None]


class Scan:
    def __init__(self, excluded: Mapping[str, Sequence[str]], known: Mapping[str, Sequence[FileRecord]]) -> None:
        """`excluded` are patterns by folder. What is `known`, by path, needs no look at its first bytes."""
        self._exclusions = Exclusions(excluded)
        self._known = known
        self._volumes = Volumes()
        self.passed_over: Counter[str] = Counter()
        """Files that are no videos, by extension."""
        self.excluded: list[str] = []
        """The files and folders that a pattern left out, and bins."""

    def files(self, roots: Sequence[str]) -> Iterator[FileRecord]:
        """A record for each likely video and each named file, and one with a state for whatever cannot be looked at."""
        seen = set()
        for root in sorted(set(filter(storage.is_url, roots))):
            try:
                for record in self._at_url(root):
                    if record.path not in seen:
                        seen.add(record.path)
                        yield record
            except OSError as error:
                raise KinodexError(f"Cannot list {root}: {error}. Check the address and the credentials.") from error
        yield from self._in_folders([root for root in roots if not storage.is_url(root)])

    def _at_url(self, root: str) -> Iterator[FileRecord]:
        bucket = "/".join(root.split("/")[:3])
        found = dict(storage.files_below(root))
        rules: dict[str, Rules | None] = {}

        def rules_in(folder: str) -> Rules | None:
            """None inside a folder that is left out."""
            if folder not in rules:
                is_open = folder == root or self._admits(rules_in(os.path.dirname(folder)), folder, is_folder=True)
                has_file = storage.join(folder, IGNORE_FILE) in found
                rules[folder] = self._exclusions.rules_in(folder, has_file=has_file) if is_open else None
            return rules[folder]

        for url, (size, changed) in found.items():
            is_wanted = url == root or (
                self._admits(rules_in(os.path.dirname(url)), url, is_folder=False) and self._holds_video(url)
            )
            if is_wanted:
                stamp = Stamp(size=size, mtime_ns=changed, ctime_ns=changed, inode=url)
                yield FileRecord(path=url, volume=bucket, mount=bucket, root=root, stamp=stamp)

    def _in_folders(self, roots: Sequence[str]) -> Iterator[FileRecord]:
        named = set(roots)
        seen: set[tuple[int, int] | str] = set()
        # Links wait until the end, so that what can be reached both ways is known by its real path.
        waiting = deque(_Visit(path=root, root=root, linked=False) for root in sorted(named, reverse=True))
        links: deque[_Visit] = deque()
        while waiting or links:
            path, root, linked = waiting.pop() if waiting else links.popleft()
            try:
                status = storage.status_of(path)
            except OSError as error:
                if reason := self._trouble_with(path, error, linked=linked):
                    nowhere = FileRecord(path=path, volume="", mount="", root=root, stamp=_NO_STAMP)
                    yield nowhere._replace(state="failed", reason=reason, try_again=True)
                continue
            identity = (status.st_dev, status.st_ino) if status.st_ino else storage.real_path(path)
            if (linked and identity in seen) or path in seen:
                continue
            seen.add(identity)
            seen.add(path)
            volume = self._volumes.of(path, status)
            stamp = stamp_of(path, status)
            record = FileRecord(path=path, volume=volume.id, mount=volume.mount, root=root, stamp=stamp)
            if not stat.S_ISDIR(status.st_mode):
                if judged := self._judged(record, status, is_named=path in named):
                    yield judged
                continue
            try:
                entries = self._entries_of(path)
            except OSError as error:
                yield record._replace(state="failed", reason=f"unreadable folder: {reason_for(error)}", try_again=True)
                continue
            for entry in entries:
                below = os.path.join(path, entry.name)
                if _is_link(entry):
                    links.append(_Visit(path=below, root=root, linked=True))
                else:
                    waiting.append(_Visit(path=below, root=root, linked=linked))

    def _trouble_with(self, path: str, error: OSError, *, linked: bool) -> str | None:
        """Why it cannot be looked at, if that is worth telling. An indexed link whose drive is away is only offline."""
        if not isinstance(error, FileNotFoundError):
            return reason_for(error) if looks_like_video(path) or not linked else None
        was_indexed = any(old.video_id or old.proxy_of for old in self._known.get(path, ()))
        if was_indexed or not looks_like_video(path):
            return None
        with suppress(OSError):
            return f"a broken link: {os.readlink(path)} is not there"
        return None

    def _entries_of(self, folder: str) -> list[os.DirEntry[str]]:
        """Those that are worth a look, last first."""
        with os.scandir(storage.native(folder)) as listing:
            entries = sorted(listing, key=lambda entry: entry.name, reverse=True)
        rules = self._exclusions.rules_in(folder, has_file=any(entry.name == IGNORE_FILE for entry in entries))
        return [
            entry
            for entry in entries
            if self._admits(rules, os.path.join(folder, entry.name), is_folder=_is_folder(entry))
        ]

    def _admits(self, rules: Rules | None, path: str, *, is_folder: bool) -> bool:
        """By its name alone."""
        if rules is None:
            return False
        suffix = suffix_of(path)
        if not is_folder and (suffix in SUBTITLE_SUFFIXES or path.endswith(IGNORE_FILE)):
            return False
        if not is_folder and suffix in OTHER_SUFFIXES:
            self.passed_over[suffix] += 1
            return False
        if rules.exclude(path, is_folder=is_folder) or is_bin(path):
            self.excluded.append(path)
            return False
        return True

    def _judged(self, record: FileRecord, status: os.stat_result, *, is_named: bool) -> FileRecord | None:
        path = record.path
        if not stat.S_ISREG(status.st_mode):
            trouble = record._replace(state="skipped", reason="not a regular file")
        elif self._is_placeholder(record, status):
            trouble = record._replace(state="skipped", reason=placeholders.PLACEHOLDER, try_again=True)
        else:
            return record if is_named or self._holds_video(path) else None
        if is_named or looks_like_video(path) or placeholders.is_icloud_stub(path):
            return trouble
        self.passed_over[suffix_of(path)] += 1
        return None

    def _is_placeholder(self, record: FileRecord, status: os.stat_result) -> bool:
        if placeholders.is_flagged(status) or placeholders.is_icloud_stub(record.path):
            return True
        for old in self._known.get(record.path, ()):
            if old.video_id and record.stamp.untouched_since(old.stamp):
                return False
        return placeholders.is_hollow(record.path, status, record.mount)

    def _holds_video(self, path: str) -> bool:
        if path in self._known:
            return True
        suffix = suffix_of(path)
        holds = looks_like_video(path)
        # A file that cannot be opened is taken at its name's word.
        with suppress(OSError):
            if suffix in SHARED_WITH_TEXT:
                holds = not starts_like_text(path)
            elif not holds:
                holds = starts_like_video(path)
        if not holds:
            self.passed_over[suffix] += 1
        return holds


def _is_link(entry: os.DirEntry[str]) -> bool:
    """Python counts no junction as one, though it can lead back up just as well."""
    return entry.is_symlink() or entry.is_junction()


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False
