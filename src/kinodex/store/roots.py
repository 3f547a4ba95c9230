"""The folders that the user named, what is to be left out below them, and the stages that they were given."""

import json
import os
from collections.abc import Sequence
from typing import NamedTuple

from kinodex.store.database import Database


class FolderStage(NamedTuple):
    folder: str
    """Or a file that was named."""
    stage: str
    options: str | None
    """As JSON. None stops what a folder further up was given."""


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
        self._query("DELETE FROM folder_stages WHERE folder = ?", os.fsencode(folder))

    def exclusions(self) -> dict[str, list[str]]:
        """Patterns, by the folder that they were given with."""
        rows = self._query("SELECT folder, patterns FROM exclusions")
        return {os.fsdecode(folder): json.loads(patterns) for folder, patterns in rows}

    def exclude(self, folder: str, patterns: Sequence[str]) -> None:
        """The later of two patterns wins, so one that is given again, or taken back, replaces the earlier."""
        replaced = {pattern.removeprefix("!") for pattern in patterns}
        earlier = [each for each in self.exclusions().get(folder, []) if each.removeprefix("!") not in replaced]
        self._query(
            "INSERT OR REPLACE INTO exclusions VALUES (?, ?)", os.fsencode(folder), json.dumps([*earlier, *patterns])
        )

    def stages(self) -> list[FolderStage]:
        """In the order in which they were given."""
        rows = self._query("SELECT folder, stage, options FROM folder_stages ORDER BY rowid")
        return [FolderStage(os.fsdecode(folder), *rest) for folder, *rest in rows]

    def give_stage(self, given: FolderStage) -> None:
        self._query("INSERT OR REPLACE INTO folder_stages VALUES (?, ?, ?)", os.fsencode(given.folder), *given[1:])

    def take_stage(self, given: FolderStage) -> None:
        self._query("DELETE FROM folder_stages WHERE folder = ? AND stage = ?", os.fsencode(given.folder), given.stage)
