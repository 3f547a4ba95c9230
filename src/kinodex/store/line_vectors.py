"""The vectors of lines of speech and subtitles, a row for each text track, and the search among them."""

import threading
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.store.database import Database

# The model is multilingual, so a film's further translations would only cost time.
_SUBTITLE_TRACKS_PER_VIDEO = 2
_LEVELS = 127
# Past this many lines, they are first sifted by the signs of their coordinates, which is thirty times quicker.
_MOST_SCORED = 4000
_SPREAD_LINES = 500
# A query is moved this far from the mean line, since what most lines share tells none apart.
# The mean of a few lines says little, and counts for less.
_CENTRING = 0.5
_PRIOR_LINES = 30


class NearLines(NamedTuple):
    cues: NDArray[np.int64]
    """[lines, 2]: the ids of each one's first and last cue. The nearest comes first."""
    cosines: Floats
    usual_cosines: Floats
    """Of lines from all over the library."""
    searched: int


class _Lines(NamedTuple):
    videos: NDArray[np.int64]
    cues: NDArray[np.int64]
    vectors: NDArray[np.int8]
    signs: NDArray[np.uint64]
    """[words, lines], 64 to a word."""


class LineVectors:
    def __init__(self, database: Database) -> None:
        self._query = database.query
        self._lock = threading.Lock()
        self._held: tuple[object, _Lines] | None = None

    def version(self) -> str | None:
        """That of the newest. None if there is no line to search."""
        rows = self._query("SELECT version FROM line_vectors ORDER BY id DESC LIMIT 1")
        return rows[0][0] if rows else None

    def lacking(self, version: str) -> list[int]:
        """The whole text tracks that have words and no such vectors. Of subtitles, files go before those inside."""
        counted = (
            "SELECT id, video_id, kind, version, (SELECT count(*) FROM cues WHERE track_id = text_tracks.id) AS size "
            "FROM text_tracks WHERE complete AND kind IN ('speech', 'subtitles')"
        )
        place = "row_number() OVER (PARTITION BY video_id, kind ORDER BY version = '', size DESC, id)"
        select = (
            f"SELECT id FROM (SELECT id, kind, {place} AS place FROM ({counted}) WHERE size) "
            "WHERE (kind = 'speech' OR place <= ?) AND id NOT IN (SELECT track_id FROM line_vectors WHERE version = ?)"
        )
        return [track_id for (track_id,) in self._query(select, _SUBTITLE_TRACKS_PER_VIDEO, version)]

    def put(self, track_id: int, version: str, cues: NDArray[np.int64], vectors: Floats) -> None:
        levels = np.rint(vectors * (_LEVELS / np.abs(vectors).max(axis=1, keepdims=True))).astype(np.int8)
        row = track_id, version, cues.astype("<i8").tobytes(), levels.tobytes()
        self._query("INSERT OR REPLACE INTO line_vectors VALUES (NULL, ?, ?, ?, ?)", *row)

    def nearest(self, vector: Floats, version: str, count: int, videos: Collection[int] | None) -> NearLines:
        lines = self._lines(version, len(vector))
        spread = _unit(lines.vectors[:: max(len(lines.videos) // _SPREAD_LINES, 1)])
        vector = _unit(vector - _CENTRING * spread.sum(axis=0) / (len(spread) + _PRIOR_LINES))
        among = np.arange(len(lines.videos)) if videos is None else np.flatnonzero(np.isin(lines.videos, list(videos)))
        searched = len(among)
        most = max(_MOST_SCORED, count)
        if searched > most:
            differing = np.bitwise_count(lines.signs ^ _signs(vector[None])).sum(axis=0, dtype=np.int16)
            among = among[np.argpartition(differing[among], most)[:most]]
        cosines = _unit(lines.vectors[among]) @ vector
        best = np.argsort(-cosines, kind="stable")[:count]
        return NearLines(
            cues=lines.cues[among[best]],
            cosines=cosines[best],
            usual_cosines=spread @ vector,
            searched=searched,
        )

    def _lines(self, version: str, width: int) -> _Lines:
        """Kept until a row comes or goes."""
        state = version, self._query("SELECT count(*), max(id) FROM line_vectors")
        with self._lock:
            if self._held is None or self._held[0] != state:
                self._held = None
                self._held = state, self._read(version, width)
            return self._held[1]

    def _read(self, version: str, width: int) -> _Lines:
        select = "SELECT video_id, cues, vectors FROM line_vectors JOIN text_tracks ON text_tracks.id = track_id"
        videos, cues, stored = zip(*self._query(f"{select} WHERE line_vectors.version = ?", version), strict=True)
        vectors = np.frombuffer(b"".join(stored), np.int8).reshape(-1, width)
        return _Lines(
            videos=np.repeat(videos, [len(each) // width for each in stored]),
            cues=np.frombuffer(b"".join(cues), "<i8").reshape(-1, 2),
            vectors=vectors,
            signs=_signs(vectors),
        )


def _unit(levels: NDArray[np.number]) -> Floats:
    vectors = levels.astype(np.float32)
    return vectors / np.sqrt(np.einsum("...w,...w", vectors, vectors))[..., None]


def _signs(vectors: NDArray[np.number]) -> NDArray[np.uint64]:
    packed = np.packbits(vectors > 0, axis=1)
    return np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8))).view(np.uint64).T.copy()
