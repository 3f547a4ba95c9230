"""The folders that the user named, and what is to be left out below them."""

import json
import os
from collections.abc import Sequence

from kinodex.store.database import Database


class Roots:
    def __init__(self, database: Database) -> None:
        self._query = database.query

    def all(self) -> list[str]:
        """A file that was named is known by its own record."""
        rows = self._query("SELECT DISTINCT root FROM files UNION SELECT path FROM roots ORDER BY 1")
        return [os.fsdecode(path) for (path,) in rows]

    def is_noted(self, folder: str) -> bool:
        return bool(self._query("SELECT 1 FROM roots WHERE path = ?", os.fsencode(folder)))

    def add(self, folder: str) -> None:
        self._query("INSERT OR IGNORE INTO roots VALUES (?)", os.fsencode(folder))

    def remove(self, folder: str) -> None:
        self._query("DELETE FROM roots WHERE path = ?", os.fsencode(folder))

    def exclusions(self) -> dict[str, list[str]]:
        """Patterns, by the folder that they were given with."""
        rows = self._query("SELECT folder, patterns FROM exclusions")
        return {os.fsdecode(folder): json.loads(patterns) for folder, patterns in rows}

    def exclude(self, folder: str, patterns: Sequence[str]) -> None:
        """The later of two patterns wins, so one that is given again moves to the end."""
        earlier = [pattern for pattern in self.exclusions().get(folder, []) if pattern not in patterns]
        self._query(
            "INSERT OR REPLACE INTO exclusions VALUES (?, ?)", os.fsencode(folder), json.dumps([*earlier, *patterns])
        )
