"""What comparing videos has found, so that it is not found again, and what the user has said of them."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import combinations
from typing import Any, NamedTuple

from kinodex.errors import KinodexError
from kinodex.store.database import Database


class Key(NamedTuple):
    video_id: int
    other_id: int
    version: str
    """Of the method and of what it was given. A result of another version is as good as none."""


class Comparisons:
    """Results are written without the writer's lock, so no snapshot may be open. A read-only library keeps none."""

    def __init__(self, database: Database) -> None:
        self._query = database.query

    def recall(self, kind: str, key: Key) -> Any:
        """None if it is not known."""
        select = "SELECT result FROM comparisons WHERE kind = ? AND video_id = ? AND other_id = ? AND version = ?"
        rows = self._query(select, kind, *key)
        return json.loads(rows[0][0]) if rows else None

    def remember(self, kind: str, results: dict[Key, Any]) -> None:
        rows = json.dumps([(*key, json.dumps(result)) for key, result in results.items()])
        # The joins leave out a video that has been pruned meanwhile.
        insert = (
            "INSERT OR REPLACE INTO comparisons SELECT one.id, other.id, ?, json_extract(value, '$[2]'), "
            "json_extract(value, '$[3]') FROM json_each(?) CROSS JOIN videos AS one ON one.id = json_extract(value, "
            "'$[0]') CROSS JOIN videos AS other ON other.id = json_extract(value, '$[1]')"
        )
        with suppress(KinodexError):
            self._query(insert, kind, rows)

    def was_verified(self, path: str, video_id: int, stamp: str) -> bool:
        select = "SELECT 1 FROM verified_files WHERE path = ? AND video_id = ? AND stamp = ?"
        return bool(self._query(select, os.fsencode(path), video_id, stamp))

    def note_verified(self, path: str, video_id: int, stamp: str) -> None:
        insert = "INSERT OR REPLACE INTO verified_files SELECT ?, id, ? FROM videos WHERE id = ?"
        with suppress(KinodexError):
            self._query(insert, os.fsencode(path), stamp, video_id)

    def not_duplicates(self) -> set[tuple[int, int]]:
        """Pairs of video ids, both ways round."""
        if not (pairs := self._query("SELECT digest, other_digest FROM not_duplicates")):
            return set()
        ids = dict(self._query("SELECT digest, id FROM videos WHERE digest IS NOT NULL"))
        known = [(ids[one], ids[other]) for one, other in pairs if one in ids and other in ids]
        return {*known, *(pair[::-1] for pair in known)}

    def set_not_duplicates(self, digests: Iterable[bytes], *, marked: bool) -> None:
        """For every two of them. Unlike a result, this must not be lost in silence."""
        insert = "INSERT OR IGNORE INTO not_duplicates VALUES (?, ?)"
        delete = "DELETE FROM not_duplicates WHERE digest = ? AND other_digest = ?"
        for pair in combinations(sorted(digests), 2):
            self._query(insert if marked else delete, *pair)

    def keepers(self) -> list[str]:
        """The files that the user chose to keep."""
        return [os.fsdecode(path) for (path,) in self._query("SELECT path FROM keepers ORDER BY path")]

    def is_keeper(self, path: str) -> bool:
        return bool(self._query("SELECT 1 FROM keepers WHERE path = ?", os.fsencode(path)))

    def set_keeper(self, path: str, *, marked: bool) -> None:
        insert = "INSERT OR IGNORE INTO keepers VALUES (?)"
        delete = "DELETE FROM keepers WHERE path = ?"
        self._query(insert if marked else delete, os.fsencode(path))
