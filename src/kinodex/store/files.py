"""The catalogue of files: where each video was seen, and what could not be indexed."""

import os
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import batched
from typing import Any

from kinodex.files import storage
from kinodex.files.dates import date_in_name
from kinodex.files.records import FileRecord, Stamp
from kinodex.store.database import Database

_COLUMNS = "path, volume, mount, root, size, mtime_ns, ctime_ns, inode, video_id, state, reason, try_again, proxy_of"
_FOLDERS_AT_ONCE = 5000
# Many files share a mount and a root.
_decoded = lru_cache(256)(os.fsdecode)


def under(folders: Sequence[str]) -> Iterator[tuple[str, list[bytes]]]:
    """SQL conditions on `path`, with their arguments, that together match what is at or below any of `folders`.

    With no folders, everything matches. A shell may hand over more files than SQLite binds at once.
    """
    if not folders:
        yield "1", []
    for batch in batched(folders, _FOLDERS_AT_ONCE, strict=False):
        bounds = []
        for folder in batch:
            inside = os.fsencode(storage.join(folder, ""))
            bounds += [os.fsencode(folder), inside, inside[:-1] + bytes([inside[-1] + 1])]
        rows = ", ".join(["(?, ?, ?)"] * (len(bounds) // 3))
        matching = "f.path = column1 OR (f.path >= column2 AND f.path < column3)"
        yield f"path IN (SELECT f.path FROM (VALUES {rows}) CROSS JOIN files AS f ON {matching})", bounds


class Files:
    def __init__(self, database: Database) -> None:
        self._database = database

    def below(self, folders: Sequence[str] = ()) -> list[FileRecord]:
        parts = [self._select(f"{condition} ORDER BY path", *arguments) for condition, arguments in under(folders)]
        return parts[0] if len(parts) == 1 else list(dict.fromkeys(record for part in parts for record in part))

    def any_below(self, folder: str) -> bool:
        bounds = next(under([folder]))[1]
        return bool(self._select("path = ? OR (path >= ? AND path < ?) LIMIT 1", *bounds))

    def at(self, path: str) -> list[FileRecord]:
        return self._select("path = ?", os.fsencode(path))

    def of_video(self, video_id: int) -> list[FileRecord]:
        return self._select("video_id = ? ORDER BY path", video_id)

    def some_of_video(self, video_id: int, mtime_ns: int | None = None) -> list[FileRecord]:
        """Only a few, since looking at all would make a thousand copies of one file cost a million looks."""
        if mtime_ns is None:
            return self._select("video_id = ? LIMIT 16", video_id)
        return self._select("video_id = ? AND mtime_ns = ? LIMIT 16", video_id, mtime_ns)

    def unnamed(self) -> list[FileRecord]:
        """Those whose names are not yet in the full-text index."""
        named = (
            "SELECT 1 FROM text_tracks WHERE text_tracks.video_id = files.video_id AND kind = 'name' AND source = path"
        )
        return self._select(f"video_id IS NOT NULL AND NOT EXISTS ({named})")

    def indexed_paths(self) -> list[str]:
        rows = self._database.query("SELECT DISTINCT path FROM files WHERE video_id IS NOT NULL")
        return [os.fsdecode(path) for (path,) in rows]

    def proxies_of(self, video_id: int) -> list[FileRecord]:
        return self._select("proxy_of = ? ORDER BY path", video_id)

    def is_not_proxy(self, pair: bytes) -> bool:
        return bool(self._database.query("SELECT 1 FROM not_proxies WHERE pair = ?", pair))

    def note_not_proxy(self, pair: bytes) -> None:
        self._database.query("INSERT OR IGNORE INTO not_proxies VALUES (?)", pair)

    def put(self, record: FileRecord) -> None:
        self._database.query(
            f"INSERT OR REPLACE INTO files ({_COLUMNS}, date_in_name) VALUES ({', '.join('?' * 14)})",
            os.fsencode(record.path),
            record.volume,
            os.fsencode(record.mount),
            os.fsencode(record.root),
            *record.stamp,
            record.video_id,
            record.state,
            record.reason.encode(errors="replace").decode() if record.reason else None,
            record.try_again,
            record.proxy_of,
            date_in_name(record.path),
        )

    def remove(self, record: FileRecord) -> None:
        self._database.query("DELETE FROM files WHERE path = ? AND volume = ?", os.fsencode(record.path), record.volume)

    def rename_volume(self, mount: str, old_id: str, new_id: str) -> None:
        """A path that is known under both keeps its later record."""
        where = "WHERE mount = ?1 AND volume = ?2"
        self._database.query(f"UPDATE OR IGNORE files SET volume = ?3 {where}", os.fsencode(mount), old_id, new_id)
        self._database.query(f"DELETE FROM files {where}", os.fsencode(mount), old_id)

    def _select(self, condition: str, *arguments: object) -> list[FileRecord]:
        rows = self._database.query(f"SELECT {_COLUMNS} FROM files WHERE {condition}", *arguments)
        return [_record(*row) for row in rows]


def _record(path: bytes, volume: str, mount: bytes, root: bytes, *rest: Any) -> FileRecord:
    """By position, in the order of `_COLUMNS`, since a rescan makes one for every file."""
    return FileRecord(os.fsdecode(path), volume, _decoded(mount), _decoded(root), Stamp(*rest[:4]), *rest[4:])
