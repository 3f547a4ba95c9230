"""The user's lists of moments. They are written without the writer's lock, so indexing never holds them up."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from kinodex.errors import KinodexError, NotFoundError
from kinodex.store.database import Database


class StaleError(KinodexError):
    """A change was made to an earlier revision than the one that is stored."""


class StoredMoment(NamedTuple):
    content: str
    """Names the video by its hashes, which no move, prune or merge changes."""
    start: float
    end: float
    time: float
    query: str
    path: str
    """Where the video was last seen."""


class StoredCollection(NamedTuple):
    id: int
    name: str
    revision: int
    moments: list[StoredMoment]


class Collections:
    """Each change is one statement, so no snapshot may be open."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._query = database.query

    def counts(self) -> list[tuple[int, str, int]]:
        """The id, name and number of moments of each, oldest first."""
        return self._query("SELECT id, name, json_array_length(moments) FROM collections ORDER BY id")

    def get(self, collection: int | str) -> StoredCollection:
        """By id or by name."""
        column = "id" if isinstance(collection, int) else "name"
        rows = self._query(f"SELECT id, name, revision, moments FROM collections WHERE {column} = ?", collection)
        if not rows:
            raise NotFoundError(f"The library has no collection {collection!r}.")
        ((collection_id, name, revision, moments),) = rows
        return StoredCollection(
            id=collection_id, name=name, revision=revision, moments=[StoredMoment(*row) for row in json.loads(moments)]
        )

    def add(self, name: str, moments: Sequence[StoredMoment]) -> int:
        if not self._database.exists:
            with self._database.writing():
                pass
        insert = "INSERT OR IGNORE INTO collections (name, moments) VALUES (?, ?) RETURNING id"
        rows = self._query(insert, name, json.dumps(moments))
        if not rows:
            raise _name_in_use(name)
        return rows[0][0]

    def replace(self, changed: StoredCollection) -> None:
        """Unless it has been changed since the revision that `changed` was made from."""
        update = "UPDATE OR IGNORE collections SET name = ?, moments = ?, revision = revision + 1"
        values = (changed.name, json.dumps(changed.moments), changed.id, changed.revision)
        if self._query(f"{update} WHERE id = ? AND revision = ? RETURNING id", *values):
            return
        if self.get(changed.id).revision != changed.revision:
            raise StaleError("The collection has been changed elsewhere. Load it again, and repeat the change.")
        raise _name_in_use(changed.name)

    def remove(self, collection_id: int) -> None:
        self._query("DELETE FROM collections WHERE id = ?", collection_id)

    def merge(self, other: Collections) -> None:
        """Two of one name become one, which gains the spans that it lacked."""
        names = {name for _, name, _ in self.counts()}
        for _, name, _ in other.counts():
            theirs = other.get(name).moments
            if name not in names:
                self.add(name, theirs)
                continue
            ours = self.get(name)
            spans = {moment[:3] for moment in ours.moments}
            new = [moment for moment in theirs if moment[:3] not in spans]
            if new:
                self.replace(ours._replace(moments=ours.moments + new))


def content_of(database: Database, video_id: int) -> str:
    """The sampled hash, and then the full one once the file has been read to its end."""
    ((sampled, full),) = database.query("SELECT sampled_digest, digest FROM videos WHERE id = ?", video_id)
    return f"{sampled.hex()}-{(full or b'').hex()}"


def videos_holding(database: Database, content: str) -> list[int]:
    """Those that have a file. There are several only if one of them, or `content`, lacks its full hash."""
    sampled, _, full = content.partition("-")
    select = (
        "SELECT id FROM videos WHERE sampled_digest = ?1 AND (digest = ?2 OR digest IS NULL OR length(?2) = 0) "
        "AND EXISTS (SELECT 1 FROM files WHERE video_id = videos.id) ORDER BY digest IS NULL, id"
    )
    return [video_id for (video_id,) in database.query(select, bytes.fromhex(sampled), bytes.fromhex(full))]


def _name_in_use(name: str) -> KinodexError:
    return KinodexError(f"There is a collection called {name!r} already. Choose another name.")
