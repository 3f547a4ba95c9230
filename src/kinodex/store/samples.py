"""The samples of each pass: their times, vectors, thumbnails and signatures."""

import json
import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.errors import NotFoundError
from kinodex.media.types import Box, Sample
from kinodex.store.database import Database
from kinodex.store.videos import draft_of

Ids = NDArray[np.int64]
_PAGE_ROWS = 8192
# Every float16 as float32: a look-up is quicker than NumPy's conversion.
# Some of them are signalling NaNs, of which Arm warns.
with np.errstate(invalid="ignore"):
    _WIDENED = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


@dataclass(frozen=True)
class SampleRows:
    """Samples as columns."""

    id: Ids
    pass_id: Ids
    position: Ids
    start_seconds: NDArray[np.float64]
    end_seconds: NDArray[np.float64]
    time_seconds: NDArray[np.float64]
    cut: NDArray[np.float64]
    hubness: NDArray[np.float64]
    vector: Floats

    def __len__(self) -> int:
        return len(self.id)

    def __add__(self, other: SampleRows) -> SampleRows:
        return SampleRows(*(np.concatenate([column, vars(other)[name]]) for name, column in vars(self).items()))

    def __getitem__(self, chosen: Any) -> SampleRows:
        return SampleRows(*(column[chosen] for column in vars(self).values()))


class Thumbnail(NamedTuple):
    box: Box
    jpeg: bytes


_COLUMNS = ", ".join(f"samples.{name}" for name in SampleRows.__annotations__)
_WITH_PASSES = "samples CROSS JOIN passes ON passes.id = pass_id"


class Samples:
    def __init__(self, database: Database) -> None:
        self._query = database.query

    def count(self, pass_id: int) -> int:
        return self._query("SELECT coalesce(max(position) + 1, 0) FROM samples WHERE pass_id = ?", pass_id)[0][0]

    def covered_seconds(self, pass_id: int) -> float:
        return self._query("SELECT total(end_seconds - start_seconds) FROM samples WHERE pass_id = ?", pass_id)[0][0]

    def append(self, pass_id: int, samples: Sequence[Sample], vectors: Floats, hubness: Floats) -> None:
        rows = zip(samples, vectors.astype("<f2"), hubness.tolist(), strict=True)
        for position, (sample, vector, hub) in enumerate(rows, self.count(pass_id)):
            ((sample_id,),) = self._query(
                "INSERT INTO samples VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                pass_id,
                position,
                sample.start_seconds,
                sample.end_seconds,
                sample.time_seconds,
                sample.cut,
                hub,
                vector.tobytes(),
            )
            self._query("INSERT INTO thumbnails VALUES (?, ?, ?, ?, ?, ?)", sample_id, *sample.box, sample.thumbnail)

    def append_signatures(self, pass_id: int, start_seconds: float, end_seconds: float, packed: bytes) -> None:
        self._query("INSERT INTO signatures VALUES (?, ?, ?, ?)", pass_id, start_seconds, end_seconds, packed)

    def copy_signatures(self, from_pass: int, to_pass: int) -> None:
        select = "SELECT ?, start_seconds, end_seconds, packed FROM signatures WHERE pass_id = ?"
        self._query(f"INSERT INTO signatures {select}", to_pass, from_pass)

    def signatures(self, pass_id: int, start_seconds: float, end_seconds: float) -> list[bytes]:
        """Packed, for each chunk that touches the span."""
        select = "SELECT packed FROM signatures WHERE pass_id = ? AND end_seconds >= ? AND start_seconds <= ?"
        rows = self._query(f"{select} ORDER BY end_seconds", pass_id, start_seconds, end_seconds)
        return [packed for (packed,) in rows]

    def thumbnail(self, sample_id: int) -> Thumbnail:
        _, left, top, right, bottom, jpeg = self._one("SELECT * FROM thumbnails WHERE sample_id = ?", sample_id)
        return Thumbnail((left, top, right, bottom), jpeg)

    def vector(self, sample_id: int, encoder: str) -> Floats:
        select = "SELECT vector FROM samples JOIN passes ON passes.id = pass_id WHERE samples.id = ? AND encoder = ?"
        return widened(self._one(select, sample_id, encoder))[0]

    def pass_of(self, sample_id: int) -> int:
        return self._one("SELECT pass_id FROM samples WHERE id = ?", sample_id)[0]

    def _one(self, select: str, sample_id: int, *more: object) -> Any:
        rows = self._query(select, sample_id, *more)
        if not rows:
            raise NotFoundError(f"The library has no frame {sample_id}. It may have been indexed again; search again.")
        return rows[0]

    def places(self, sample_ids: Ids) -> list[tuple[int, int]]:
        """The pass and position of each."""
        select = "SELECT pass_id, position FROM json_each(?) CROSS JOIN samples ON samples.id = value"
        return self._query(select, json.dumps(sample_ids.tolist()))

    def between(self, ranges: Iterable[tuple[int, int, int]]) -> SampleRows:
        """For each (pass, first position, last position) in turn, its samples in order."""
        rows = []
        for bounds in ranges:
            select = f"SELECT {_COLUMNS} FROM samples WHERE pass_id = ? AND position BETWEEN ? AND ? ORDER BY position"
            rows += self._query(select, *bounds)
        return _as_columns(rows)

    def of_pass(self, pass_id: int) -> SampleRows:
        return self.between([(pass_id, 0, self.count(pass_id))])

    def at(self, pass_id: int, seconds: float) -> SampleRows:
        """The last sample that starts by then, or else the first."""
        position = self._position_at(pass_id, seconds)
        return self.between([(pass_id, position, position)])

    def during(self, pass_id: int, start_seconds: float, end_seconds: float) -> SampleRows:
        first = self._position_at(pass_id, start_seconds)
        last = self._position_at(pass_id, math.nextafter(end_seconds, start_seconds))
        return self.between([(pass_id, first, last)])

    def _position_at(self, pass_id: int, seconds: float) -> int:
        order = range(self.count(pass_id))
        start = "SELECT start_seconds FROM samples WHERE pass_id = ? AND position = ?"
        return max(bisect_right(order, seconds, key=lambda at: self._query(start, pass_id, at)[0][0]) - 1, 0)

    def pages(self, encoder: str, after_id: int, *, with_drafts: bool = False) -> Iterator[SampleRows]:
        """All of an encoder's samples past an id, in order of id.

        Whoever goes on later from the last id must take drafts too, since those keep their ids once they are whole.
        """
        encoders = encoder, draft_of(encoder) if with_drafts else encoder
        select = f"SELECT {_COLUMNS} FROM {_WITH_PASSES} WHERE samples.id > ? AND encoder IN (?, ?) ORDER BY samples.id"
        while rows := self._query(f"{select} LIMIT {_PAGE_ROWS}", after_id, *encoders):
            after_id = rows[-1][0]
            yield _as_columns(rows)

    def newest_up_to(self, encoder: str, last_id: int) -> SampleRows:
        """The encoder's sample with the highest id that is no higher than this, if it has one."""
        select = f"SELECT {_COLUMNS} FROM {_WITH_PASSES} WHERE samples.id <= ? AND encoder IN (?, ?)"
        return _as_columns(
            self._query(f"{select} ORDER BY samples.id DESC LIMIT 1", last_id, encoder, draft_of(encoder))
        )

    def last_id_given(self) -> int:
        """To any sample, even one that has since been deleted."""
        # A library that is upgraded in memory keeps its samples, and so their count, in the last database attached.
        database = self._query("PRAGMA database_list")[-1][1]
        database = "main" if database == "temp" else database
        return self._query(f"SELECT coalesce(max(seq), 0) FROM {database}.sqlite_sequence WHERE name = 'samples'")[0][0]

    def count_after(self, encoder: str, after_id: int, most: int) -> int:
        """How many of an encoder's samples lie past an id. Counting stops at `most`."""
        later = f"SELECT 1 FROM {_WITH_PASSES} WHERE samples.id > ? AND encoder = ?"
        return self._query(f"SELECT count(*) FROM ({later} LIMIT ?)", after_id, encoder, most)[0][0]

    def ids(self, encoder: str) -> Ids:
        # As one text, which takes far less time and memory than a row for each.
        select = (
            "SELECT group_concat(samples.id) FROM passes CROSS JOIN samples ON passes.id = pass_id WHERE encoder = ?"
        )
        return np.sort(np.fromstring(self._query(select, encoder)[0][0] or "", np.int64, sep=","))

    def spread(self, encoder: str, count: int) -> SampleRows:
        """About `count` samples from all over the library, or every one if there are fewer."""
        ids = self.ids(encoder)
        return self.with_ids(ids[:: max(len(ids) // count, 1)])

    def with_ids(self, sample_ids: Ids) -> SampleRows:
        select = f"SELECT {_COLUMNS} FROM json_each(?) CROSS JOIN samples ON samples.id = value"
        return _as_columns(self._query(select, json.dumps(sample_ids.tolist())))


def _as_columns(rows: list[Any]) -> SampleRows:
    numbers = np.array([row[:-1] for row in rows], np.float64).reshape(-1, 8).T
    sample_id, pass_id, position = numbers[:3].astype(np.int64)
    start, end, time, cut, hubness = numbers[3:]
    return SampleRows(
        id=sample_id,
        pass_id=pass_id,
        position=position,
        start_seconds=start,
        end_seconds=end,
        time_seconds=time,
        cut=cut,
        hubness=hubness,
        vector=widened([row[-1] for row in rows]),
    )


def widened(stored: Sequence[bytes]) -> Floats:
    """Stored float16 vectors as [count, width]."""
    halves = np.frombuffer(b"".join(stored), "<u2").reshape(len(stored), -1 if stored else 0)
    return _WIDENED.take(halves, mode="wrap")
