"""People: groups of faces, of which the user has named some."""

from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

from kinodex.errors import NotFoundError
from kinodex.store.database import Database
from kinodex.store.faces import IS_SEARCHED, LARGEST_ID, unpacked
from kinodex.text import terms

_REVISION = "people revision"
_ID_DIGITS = len(str(LARGEST_ID))
_SUMMARY = f"""
    SELECT people.id, name, count(video_id), count(DISTINCT video_id),
        round(total(end_seconds - start_seconds) FILTER (WHERE video_id IS NOT NULL), 3) AS seconds,
        count(faces.id) - count(video_id),
        (SELECT id FROM faces AS own WHERE person_id = people.id ORDER BY confirmed DESC, quality DESC LIMIT 1)
    FROM people LEFT JOIN faces ON person_id = people.id AND (video_id IS NULL OR {IS_SEARCHED})
"""


@dataclass(frozen=True)
class Person:
    id: int
    name: str | None
    """None until the user gives one."""
    appearances: int
    videos: int
    seconds: float
    photographs: int
    face_id: int | None
    """Of the face that shows them best."""


class Appearance(NamedTuple):
    video_id: int
    start_seconds: float
    end_seconds: float
    time_seconds: float
    """Of the best view of the face."""
    likeness: float
    """Its cosine to the nearest face that the user confirmed, or else its mean cosine to its group."""


def name_key(name: str) -> str:
    return " ".join(terms(name))


class People:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._query = database.query

    def names(self) -> dict[str, int]:
        return dict(self._query("SELECT name, id FROM people WHERE name_key > ''"))

    def name_of(self, person_id: int) -> str | None:
        return self._query("SELECT name FROM people WHERE id = ?", person_id)[0][0]

    def called(self, name: str) -> int | None:
        """Letter case, accents and punctuation do not matter."""
        rows = self._query("SELECT id FROM people WHERE name_key = ?", name_key(name))
        return rows[0][0] if rows else None

    def find(self, person: int | str) -> int:
        """By name or id. An id may be given as text."""
        typed = str(person).strip()
        if typed.isdecimal():
            fits = len(typed) <= _ID_DIGITS and int(typed) <= LARGEST_ID
            if fits and self._query("SELECT 1 FROM people WHERE id = ?", int(typed)):
                return int(typed)
        elif found := self.called(typed):
            return found
        names = {name_key(name): name for name in self.names()}
        near = [key for key in names if set(terms(typed)) & set(key.split())]
        near = near[:3] or get_close_matches(name_key(typed), names)
        advice = f"Did you mean {' or '.join(names[key] for key in near)}?" if near else "`kinodex people` lists them."
        raise NotFoundError(f"The library knows no person {typed!r}. {advice}")

    def get(self, person_id: int) -> Person:
        return Person(*self._query(f"{_SUMMARY} WHERE people.id = ?", person_id)[0])

    def listed(self, limit: int = -1, offset: int = 0) -> list[Person]:
        """Those with names, and then the others by how long they are seen."""
        rows = self._query(
            f"{_SUMMARY} GROUP BY people.id HAVING name IS NOT NULL OR count(video_id) "
            "ORDER BY name IS NULL, name_key, seconds DESC, people.id LIMIT ? OFFSET ?",
            limit,
            offset,
        )
        return [Person(*row) for row in rows]

    def appearances(self, person_id: int) -> list[Appearance]:
        """By video and time."""
        rows = self._query(
            f"SELECT video_id, start_seconds, end_seconds, time_seconds, confirmed, vector, {IS_SEARCHED} FROM faces "
            "WHERE person_id = ? ORDER BY video_id, start_seconds",
            person_id,
        )
        if not rows:
            return []
        vectors = unpacked(row[5] for row in rows)
        confirmed = vectors[[bool(row[4]) for row in rows]]
        likeness = (vectors @ confirmed.T).max(axis=1) if len(confirmed) else vectors @ vectors.mean(axis=0)
        return [
            Appearance._make([*row[:4], cosine])
            for row, cosine in zip(rows, likeness.clip(0, 1).tolist(), strict=True)
            if row[6]
        ]

    def named_in(self, video_id: int, start_seconds: float, end_seconds: float) -> list[str]:
        rows = self._query(
            "SELECT DISTINCT name FROM faces CROSS JOIN people ON people.id = person_id "
            "WHERE video_id = ? AND end_seconds > ? AND start_seconds < ? AND name IS NOT NULL ORDER BY name_key",
            video_id,
            # Spans that only touch are rounded differently.
            start_seconds + 0.01,
            end_seconds - 0.01,
        )
        return [name for (name,) in rows]

    def are_kept_apart(self, one: int, other: int) -> bool:
        """Whether the user says of a face of either that it is not the other's."""
        select = (
            "SELECT 1 FROM wrong_faces CROSS JOIN faces ON id = face_id "
            "WHERE wrong_faces.person_id IN (?1, ?2) AND faces.person_id IN (?1, ?2)"
        )
        return bool(self._query(select, one, other))

    @property
    def revision(self) -> int:
        """Counts the changes that outdate groups held in memory. The user may make some during a run of indexing."""
        return self._database.setting(_REVISION) or 0

    def note_change(self) -> None:
        self._database.set_setting(_REVISION, self.revision + 1)

    def add(self, name: str | None = None) -> int:
        return self._query("INSERT INTO people VALUES (NULL, ?, ?) RETURNING id", name, name and name_key(name))[0][0]

    def rename(self, person_id: int, name: str | None) -> None:
        self._query("UPDATE people SET name = ?, name_key = ? WHERE id = ?", name, name and name_key(name), person_id)

    def join(self, person_id: int, into: int) -> None:
        """What was said not to be the one is not the other either, unless it is among their faces now."""
        self._query("UPDATE faces SET person_id = ? WHERE person_id = ?", into, person_id)
        self._query("UPDATE OR IGNORE wrong_faces SET person_id = ? WHERE person_id = ?", into, person_id)
        theirs = "SELECT id FROM faces WHERE person_id = ?1"
        self._query(f"DELETE FROM wrong_faces WHERE person_id = ?1 AND face_id IN ({theirs})", into)
        self.remove(person_id)

    def remove(self, person_id: int) -> None:
        """With their faces."""
        self._query("DELETE FROM people WHERE id = ?", person_id)
