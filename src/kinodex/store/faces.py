"""Faces: those that were followed through a shot, and those of the user's photographs."""

import json
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.errors import NotFoundError
from kinodex.store.database import Database

FACE_TRACK = ("faces", "SFace")
"""The kind and source of the text track that says how far a video's faces have been found. It has no cues."""
FACE_WIDTH = 128
LARGEST_ID = 2**63 - 1
IS_SEARCHED = "EXISTS (SELECT 1 FROM files WHERE files.video_id = faces.video_id)"
"""In SQL. A video that was replaced or excluded is not, although it stays until it is pruned."""


class StoredFace(NamedTuple):
    """Without a video it is a photograph, and its times mean nothing."""

    person_id: int
    video_id: int | None
    start_seconds: float
    end_seconds: float
    time_seconds: float
    quality: float
    confirmed: bool
    """Whether the user said whose it is."""
    vector: bytes
    id: int = 0


class FaceVectors(NamedTuple):
    """Columns, with a row for each face."""

    id: NDArray[np.int64]
    person_id: NDArray[np.int64]
    confirmed: NDArray[np.bool_]
    vector: Floats


def packed(vector: Floats) -> bytes:
    return vector.astype("<f2").tobytes()


def unpacked(vectors: Iterable[bytes]) -> Floats:
    return np.frombuffer(b"".join(vectors), "<f2").reshape(-1, FACE_WIDTH).astype(np.float32)


class Faces:
    def __init__(self, database: Database) -> None:
        self._query = database.query

    def get(self, face_id: int) -> StoredFace:
        found = self._select("id = ?", face_id) if abs(face_id) <= LARGEST_ID else []
        if not found:
            raise NotFoundError(f"The library has no face {face_id}. `kinodex people show` lists a person's.")
        return found[0]

    def picture(self, face_id: int) -> bytes:
        return self._query("SELECT jpeg FROM face_pictures WHERE face_id = ?", self.get(face_id).id)[0][0]

    def of_person(self, person_id: int) -> list[StoredFace]:
        return self._select("person_id = ? ORDER BY id", person_id)

    def searched_of_person(self, person_id: int, limit: int, offset: int) -> list[StoredFace]:
        """Photographs first."""
        condition = f"person_id = ? AND (video_id IS NULL OR {IS_SEARCHED})"
        return self._select(
            f"{condition} ORDER BY video_id, start_seconds, id LIMIT ? OFFSET ?", person_id, limit, offset
        )

    def of_video(self, video_id: int) -> list[StoredFace]:
        return self._select("video_id = ? ORDER BY id", video_id)

    def any_confirmed(self, person_id: int) -> bool:
        return bool(self._select("person_id = ? AND confirmed LIMIT 1", person_id))

    def vectors(self, person_id: int | None = None) -> FaceVectors:
        """Of one person, or of all."""
        select = "SELECT id, person_id, confirmed, vector FROM faces"
        rows = self._query(select) if person_id is None else self._query(f"{select} WHERE person_id = ?", person_id)
        return FaceVectors(
            id=np.array([row[0] for row in rows], np.int64),
            person_id=np.array([row[1] for row in rows], np.int64),
            confirmed=np.array([row[2] for row in rows], bool),
            vector=unpacked(row[3] for row in rows),
        )

    def add(self, face: StoredFace, jpeg: bytes) -> int:
        ((face_id,),) = self._query("INSERT INTO faces VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id", *face[:-1])
        self._query("INSERT INTO face_pictures VALUES (?, ?)", face_id, jpeg)
        return face_id

    def move(self, face_ids: Iterable[int], person_id: int) -> None:
        """A group without a name goes with its last face."""
        listed = json.dumps(list(face_ids))
        among = "id IN (SELECT value FROM json_each(?1))"
        left = self._query(f"SELECT DISTINCT person_id FROM faces WHERE {among}", listed)
        self._query(f"UPDATE faces SET person_id = ?2 WHERE {among}", listed, person_id)
        for (group,) in left:
            is_empty = "NOT EXISTS (SELECT 1 FROM faces WHERE person_id = ?1)"
            self._query(f"DELETE FROM people WHERE id = ?1 AND name IS NULL AND {is_empty}", group)

    def set_confirmed(self, face_id: int, *, confirmed: bool) -> None:
        self._query("UPDATE faces SET confirmed = ? WHERE id = ?", confirmed, face_id)

    def set_wrong(self, face_id: int, person_id: int, *, wrong: bool) -> None:
        """Note the user's word that a face is not this person's, or take that back."""
        if wrong:
            self._query("INSERT OR IGNORE INTO wrong_faces VALUES (?, ?)", face_id, person_id)
        else:
            self._query("DELETE FROM wrong_faces WHERE face_id = ? AND person_id = ?", face_id, person_id)

    def wrong_for(self, person_id: int) -> list[int]:
        return [face for (face,) in self._query("SELECT face_id FROM wrong_faces WHERE person_id = ?", person_id)]

    def ruled_out(self, face_id: int) -> list[int]:
        """The people whose face the user says it is not."""
        return [person for (person,) in self._query("SELECT person_id FROM wrong_faces WHERE face_id = ?", face_id)]

    def remove(self, face_id: int) -> None:
        self._query("DELETE FROM faces WHERE id = ?", face_id)

    def take_from_video(self, video_id: int) -> None:
        """Those that the user confirmed stay, as photographs."""
        self._query("UPDATE faces SET video_id = NULL WHERE video_id = ? AND confirmed", video_id)
        self._query("DELETE FROM faces WHERE video_id = ?", video_id)

    def remove_all(self) -> int:
        """With every name, and every trace of faces having been looked for. Returns how many there were."""
        ((count,),) = self._query("SELECT count(*) FROM faces")
        self._query("DELETE FROM people")
        self._query("DELETE FROM text_tracks WHERE kind = ? AND source = ?", FACE_TRACK[0], FACE_TRACK[1].encode())
        return count

    def _select(self, condition: str, *arguments: object) -> list[StoredFace]:
        rows = self._query(f"SELECT {', '.join(StoredFace._fields)} FROM faces WHERE {condition}", *arguments)
        return [StoredFace(*row) for row in rows]
