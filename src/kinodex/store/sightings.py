"""What a stage saw in single frames. It is kept until the whole video is read, so that a stopped run can go on."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from kinodex.media.types import Box
from kinodex.store.database import Database


class Sighting(NamedTuple):
    """A line of text or a face. Its span is the one that its frame stands for."""

    start_seconds: float
    end_seconds: float
    time_seconds: float
    box: Box
    quality: float
    text: str = ""
    vector: bytes = b""
    jpeg: bytes = b""
    id: int = 0


class Sightings:
    def __init__(self, database: Database) -> None:
        self._query = database.query

    def add(self, track_id: int, version: str, sightings: Iterable[Sighting]) -> None:
        insert = "INSERT INTO sightings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        for sighting in sightings:
            self._query(insert, track_id, version, *sighting[:3], json.dumps(sighting.box), *sighting[4:8])

    def of_track(self, track_id: int, version: str) -> list[Sighting]:
        """In the order in which they were added, and without their pictures, of which few are wanted."""
        rows = self._query(
            "SELECT start_seconds, end_seconds, time_seconds, box, quality, text, vector, x'', id FROM sightings "
            "WHERE track_id = ? AND version = ? ORDER BY id",
            track_id,
            version,
        )
        return [Sighting(*row)._replace(box=tuple(json.loads(row[3]))) for row in rows]

    def any_of_track(self, track_id: int) -> bool:
        return bool(self._query("SELECT 1 FROM sightings WHERE track_id = ? LIMIT 1", track_id))

    def picture(self, sighting_id: int) -> bytes:
        return self._query("SELECT jpeg FROM sightings WHERE id = ?", sighting_id)[0][0]

    def remove(self, track_id: int) -> None:
        self._query("DELETE FROM sightings WHERE track_id = ?", track_id)


def overlap(one: Box, other: Box) -> float:
    """Intersection over union."""
    shared = _area((max(one[0], other[0]), max(one[1], other[1]), min(one[2], other[2]), min(one[3], other[3])))
    return shared / (_area(one) + _area(other) - shared) if shared else 0.0


def _area(box: Box) -> float:
    left, top, right, bottom = box
    return max(right - left, 0) * max(bottom - top, 0)
