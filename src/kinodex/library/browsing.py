"""The library's folders as a tree, and the videos in them that are still to be indexed."""

import os
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath

from kinodex.errors import KinodexError
from kinodex.files import storage
from kinodex.files.scan import Scan
from kinodex.files.storage import PathLike, absolute
from kinodex.indexing.report import FileStatus, IndexReport
from kinodex.indexing.roots import known_roots, note_roots
from kinodex.library.base import LibraryBase, Paths, as_list


@dataclass(frozen=True)
class IndexedFolder:
    path: str
    name: str
    """With as much of its path as tells it from the others in its list."""
    videos: int
    """Indexed files, at any depth."""
    has_folders: bool
    online: bool


class Browsing(LibraryBase):
    def indexed_folders(self, path: PathLike | None = None) -> list[IndexedFolder]:
        """The folders in a folder that hold indexed videos, online or not. With no path, the topmost."""
        with self.store.database.snapshot():
            files = sorted(self.store.files.indexed_paths())
            roots = self.store.roots.all()
        folders = _topmost(roots, files) if path is None else _children(absolute(path), files)
        names = _distinct_names(folders)
        found = []
        for folder in folders:
            inside = _below(folder, files)
            found.append(
                IndexedFolder(
                    path=folder,
                    name=names[folder],
                    videos=len(inside),
                    has_folders=any(_separator(folder) in rest for rest in inside),
                    online=storage.is_url(folder) or os.path.isdir(folder),
                )
            )
        return sorted(found, key=lambda folder: folder.name.casefold())

    def add_folders(self, *paths: Paths, exclude: Sequence[str] = ()) -> None:
        """Remember folders, as `index` does, and leave their videos waiting for it."""
        folders = [path for path in self._existing(paths) if os.path.isdir(path)]
        if not all(map(self.store.roots.is_noted, folders)):
            with self.store.database.writing():
                note_roots(self.store, folders, as_list(exclude), IndexReport())

    def waiting(self, *paths: Paths) -> list[FileStatus]:
        """Videos in the library's folders that indexing has not reached, or that have changed since it did."""
        folders = self._existing(paths, or_known=True)
        known = defaultdict(list)
        with self.store.database.snapshot():
            for record in self.store.files.below():
                known[record.path].append(record)
            scan = Scan(self.store.roots.exclusions(), known)
        roots = known_roots(self.store)
        found = list(scan.files([root for root in roots if not storage.is_url(root)]))
        for url in filter(storage.is_url, roots):
            # What is known of a bucket that cannot be listed shows as offline.
            with suppress(KinodexError):
                found += scan.files([url])
        waiting = {}
        for record in found:
            before = known.get(record.path, [])
            if record.state is None and not any(record.stamp.same_content_as(old.stamp) for old in before):
                reason = "changed since it was indexed" if before else "not indexed yet"
                waiting[record.path] = FileStatus(path=record.path, state="waiting", duration=None, reason=reason)
        wanted = (path for path in waiting if not folders or any(storage.is_within(path, each) for each in folders))
        return [waiting[path] for path in sorted(wanted)]


def _separator(folder: str) -> str:
    return storage.join(folder, "")[-1]


def _below(folder: str, files: list[str]) -> list[str]:
    """The rest of each path that is inside it. `files` are in order."""
    inside = storage.join(folder, "")
    beyond = inside[:-1] + chr(ord(inside[-1]) + 1)
    return [file[len(inside) :] for file in files[bisect_left(files, inside) : bisect_left(files, beyond)]]


def _children(folder: str, files: list[str]) -> list[str]:
    steps = (rest.partition(_separator(folder)) for rest in _below(folder, files))
    return [storage.join(folder, name) for name in {name for name, separator, _ in steps if separator}]


def _topmost(roots: list[str], files: list[str]) -> list[str]:
    """A file that was named by itself is found under its folder."""
    is_file = set(files).__contains__
    folders = {os.path.dirname(root) if is_file(root) else root for root in roots}
    tops: list[str] = []
    for folder in sorted(folders, key=lambda each: storage.join(each, "")):
        if _below(folder, files) and not (tops and storage.is_within(folder, tops[-1])):
            tops.append(folder)
    return tops


def _distinct_names(folders: list[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    depth = 1
    while len(names) < len(folders):
        unnamed = [folder for folder in folders if folder not in names]
        tails = {folder: str(PurePath(*PurePath(folder).parts[-depth:])) for folder in unnamed}
        uses = Counter(tails.values())
        for folder, tail in tails.items():
            if depth >= len(PurePath(folder).parts):
                names[folder] = folder
            elif uses[tail] == 1:
                names[folder] = tail
        depth += 1
    return names
