"""A video's words: what is said, subtitled, named, narrated or found by another stage, and their full-text index."""

import json
import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from kinodex.arrays import Floats
from kinodex.media.types import Cue
from kinodex.store.database import Database
from kinodex.store.samples import SampleRows, widened
from kinodex.text import name_terms, terms

Kind = str
"""Each stage names its own. A `name` is matched as a whole, and a `narration` by its vectors instead of its terms."""
LONGEST_PHRASE = 12
"""A phrase of this many terms is found whatever breaks between cues fall in it."""
PAUSE_SECONDS = 5.0
"""No phrase goes on across a longer silence."""
SCREEN_TEXT = "screen_text"
STANDING_SHARE = 0.7
"""Text that is on screen for this much of its video may be a logo."""
_STANDS = f"kind = '{SCREEN_TEXT}' AND end_seconds - start_seconds >= {STANDING_SHARE} * seconds_done"


class TextTrack(NamedTuple):
    id: int
    video_id: int
    kind: Kind
    source: str
    """A path for a name or a subtitle file, a number for a track, and otherwise empty."""
    version: str
    seconds_done: float
    complete: bool


class StoredCue(NamedTuple):
    id: int
    track_id: int
    start_seconds: float
    end_seconds: float
    text: str


class Caption(NamedTuple):
    text: str
    vector: Floats


class TextTracks:
    def __init__(self, database: Database) -> None:
        self._query = database.query

    def get(self, track_id: int) -> TextTrack:
        return self._select("id = ?", track_id)[0]

    def of_kind(self, kind: Kind, videos: Iterable[int] | None = None) -> list[TextTrack]:
        if videos is None:
            return self._select("kind = ?", kind)
        return self._select("kind = ? AND video_id IN (SELECT value FROM json_each(?))", kind, json.dumps(list(videos)))

    def of_video(self, video_id: int) -> list[TextTrack]:
        return self._select("video_id = ? ORDER BY kind, source", video_id)

    def stale_names(self) -> list[int]:
        # The plus has SQLite look the file up by its path, and not among all the copies of its video.
        filed = "SELECT 1 FROM files WHERE path = source AND +files.video_id = text_tracks.video_id"
        return [track.id for track in self._select(f"kind = 'name' AND NOT EXISTS ({filed})")]

    def begin(self, video_id: int, kind: Kind, source: str = "", version: str = "") -> int:
        """Start afresh, in place of any earlier track of the same source."""
        key = video_id, kind, os.fsencode(source)
        self._query("DELETE FROM text_tracks WHERE video_id = ? AND kind = ? AND source = ?", *key)
        insert = "INSERT INTO text_tracks (video_id, kind, source, version) VALUES (?, ?, ?, ?) RETURNING id"
        return self._query(insert, *key, version)[0][0]

    def append(self, track_id: int, cues: Sequence[Cue], seconds_done: float = 0.0, *, complete: bool = True) -> None:
        kind = self.get(track_id).kind
        words = [name_terms(cue.text) if kind == "name" else terms(cue.text) for cue in cues]
        column = "named" if kind == "name" else "spoken"
        for at, (start, end, text) in enumerate(cues):
            row = track_id, start, end, text.encode(errors="replace").decode()
            ((cue_id,),) = self._query("INSERT INTO cues VALUES (NULL, ?, ?, ?, ?) RETURNING id", *row)
            if kind != "narration":
                following = [word for later in words[at + 1 : at + LONGEST_PHRASE] for word in later]
                indexed = words[at] + following[: LONGEST_PHRASE - 1]
                self._query(f"INSERT INTO terms (rowid, {column}) VALUES (?, ?)", cue_id, " ".join(indexed))
        update = "UPDATE text_tracks SET seconds_done = ?, complete = ? WHERE id = ?"
        self._query(update, seconds_done, complete, track_id)

    def draft_seconds(self, track_id: int, version: str) -> float:
        """How far the track that is to replace this one has got."""
        select = "SELECT coalesce(max(seconds_done), 0) FROM text_drafts WHERE track_id = ? AND version = ?"
        return self._query(select, track_id, version)[0][0]

    def append_to_draft(self, track_id: int, version: str, cues: Sequence[Cue], seconds_done: float) -> None:
        self._query("DELETE FROM text_drafts WHERE track_id = ? AND version != ?", track_id, version)
        self._query("INSERT INTO text_drafts VALUES (?, ?, ?, ?)", track_id, version, seconds_done, json.dumps(cues))

    def promote_draft(self, track_id: int, version: str) -> int:
        """Put the draft in the track's place. Returns the new track's id."""
        old = self.get(track_id)
        seconds_done = self.draft_seconds(track_id, version)
        commits = self._query("SELECT cues FROM text_drafts WHERE track_id = ? ORDER BY rowid", track_id)
        new_id = self.begin(old.video_id, old.kind, old.source, version)
        self.append(new_id, [Cue(*cue) for (cues,) in commits for cue in json.loads(cues)], seconds_done)
        return new_id

    def settle(self, track_id: int, version: str) -> None:
        """Let it stand as it is for a version that could not be read."""
        self._query("DELETE FROM text_drafts WHERE track_id = ?", track_id)
        self._query("UPDATE text_tracks SET version = ?, complete = 1 WHERE id = ?", version, track_id)

    def remove(self, track_id: int) -> None:
        self._query("DELETE FROM text_tracks WHERE id = ?", track_id)

    def cues(self, track_id: int, from_seconds: float = 0.0, limit: int = -1) -> list[StoredCue]:
        select = "SELECT * FROM cues WHERE track_id = ? AND start_seconds >= ? ORDER BY start_seconds, id LIMIT ?"
        return [StoredCue(*row) for row in self._query(select, track_id, from_seconds, limit)]

    def line(self, first_id: int, last_id: int) -> list[StoredCue]:
        """A cue, and those of its track that follow it up to another."""
        its_track = "+track_id = (SELECT track_id FROM cues WHERE id = ?1)"
        select = f"SELECT * FROM cues WHERE id BETWEEN ?1 AND ?2 AND {its_track} ORDER BY id"
        return [StoredCue(*row) for row in self._query(select, first_id, last_id)]

    def spoken(self, phrases: Sequence[Sequence[str]], limit: int, videos: Sequence[int] | None) -> list[StoredCue]:
        """The cues that best match any of these phrases of terms, among those of `videos` if they are given.

        Text that stands on screen throughout comes last, so that a logo in many videos hides nothing.
        """
        arguments: list[object] = [_expression("spoken", phrases, "OR"), limit]
        among = ""
        if videos is not None:
            among = "AND video_id IN (SELECT value FROM json_each(?3))"
            arguments.append(json.dumps(list(videos)))
        rows = self._query(
            "SELECT cues.* FROM terms CROSS JOIN cues ON cues.id = terms.rowid CROSS JOIN text_tracks "
            f"ON text_tracks.id = track_id WHERE terms MATCH ?1 {among} ORDER BY {_STANDS}, rank LIMIT ?2",
            *arguments,
        )
        return [StoredCue(*row) for row in rows]

    def named(self, phrases: Sequence[Sequence[str]]) -> list[tuple[int, str]]:
        """The video and name of each file whose name holds all these phrases."""
        return self._query(
            "SELECT video_id, text FROM terms CROSS JOIN cues ON cues.id = terms.rowid "
            "CROSS JOIN text_tracks ON text_tracks.id = track_id WHERE terms MATCH ?",
            _expression("named", phrases, "AND"),
        )

    def put_captions(self, rows: SampleRows, cues: Sequence[StoredCue], vectors: Floats) -> None:
        """Give each sample the cue of its time, with that cue's vector."""
        stored = [bytes(vector) for vector in vectors.astype("<f2")]
        for sample_id, at in zip(rows.id.tolist(), cue_places(cues, rows), strict=True):
            self._query("INSERT OR REPLACE INTO captions VALUES (?, ?, ?)", sample_id, cues[at].id, stored[at])

    def captions(self, sample_ids: Sequence[int]) -> dict[int, Caption]:
        """By sample, for those that have one."""
        rows = self._query(
            "SELECT sample_id, text, vector FROM json_each(?) CROSS JOIN captions ON sample_id = value "
            "CROSS JOIN cues ON cues.id = cue_id",
            json.dumps(list(sample_ids)),
        )
        vectors = widened([row[2] for row in rows])
        return {row[0]: Caption(row[1], vector) for row, vector in zip(rows, vectors, strict=True)}

    def lacking_captions(self, encoder: str, video_id: int | None = None) -> list[tuple[int, int]]:
        """Each narration, or one video's, with a pass over its video that has none of its vectors."""
        return self._query(
            "SELECT text_tracks.id, passes.id FROM text_tracks JOIN passes USING (video_id) "
            "WHERE kind = 'narration' AND text_tracks.complete AND passes.complete AND encoder = ? "
            f"AND {'? IS NULL' if video_id is None else 'video_id = ?'} "
            "AND EXISTS (SELECT 1 FROM cues WHERE track_id = text_tracks.id) "
            "AND NOT EXISTS (SELECT 1 FROM samples JOIN captions ON sample_id = samples.id WHERE pass_id = passes.id)",
            encoder,
            video_id,
        )

    def _select(self, condition: str, *arguments: object) -> list[TextTrack]:
        rows = self._query(f"SELECT * FROM text_tracks WHERE {condition}", *arguments)
        return [TextTrack(*row)._replace(source=os.fsdecode(row[3])) for row in rows]


def cue_places(cues: Sequence[StoredCue], rows: SampleRows) -> list[int]:
    """For each sample, the last cue that has begun by its time, or else the first."""
    begun = np.searchsorted([cue.start_seconds for cue in cues], rows.time_seconds, side="right")
    return (begun - 1).clip(min=0).tolist()


def _expression(column: str, phrases: Sequence[Sequence[str]], joiner: str) -> str:
    """Every term is inside quotes and holds none, so that nothing a user types is syntax."""
    quoted = ('"' + " ".join(terms(" ".join(phrase[:LONGEST_PHRASE]))) + '"' for phrase in phrases)
    return f"{column}: ({f' {joiner} '.join(quoted)})"
