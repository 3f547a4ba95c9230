"""The catalogue of videos, and of how far each encoder has got with each."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from kinodex.media.types import Timing, VideoInfo
from kinodex.store.database import Database
from kinodex.store.files import under

RECORDING_TIME = "coalesce(recorded_at, date_in_name, mtime_ns / 1e9)"
"""In SQL, over files joined to their videos."""
FROM_THUMBNAILS = 0
"""The effort of a pass that was made from another pass's thumbnails, while the file was offline."""


class Video(NamedTuple):
    id: int
    size: int
    digest: bytes | None
    width: int
    height: int
    duration: float


class Pass(NamedTuple):
    id: int
    video_id: int
    effort: int
    chunks_done: int
    seconds_done: float
    complete: bool
    problem: str | None
    failures: int = 0
    """Of a draft: how many tries have come to nothing."""
    proxy: str = ""
    """Names the file that is decoded, if that is not the video's own."""


def draft_of(encoder: str) -> str:
    """The name under which a pass is kept from searches until it is whole."""
    return f"{encoder} draft"


@dataclass(frozen=True)
class Scope:
    """Which videos a search looks at. Dates are seconds since 1970, and `before` is exclusive."""

    folders: tuple[str, ...] = ()
    since: float | None = None
    before: float | None = None
    min_seconds: float | None = None
    max_seconds: float | None = None


_VIDEO = f"SELECT {', '.join(Video._fields)} FROM videos"
_PASS = f"SELECT {', '.join(Pass._fields)} FROM passes"
_UNUSED = "id NOT IN (SELECT video_id FROM files WHERE video_id IS NOT NULL)"


class Videos:
    def __init__(self, database: Database) -> None:
        self._query = database.query

    def get(self, video_id: int) -> Video:
        return Video(*self._query(f"{_VIDEO} WHERE id = ?", video_id)[0])

    def durations(self) -> dict[int, float]:
        return dict(self._query("SELECT id, duration FROM videos"))

    def resembling(self, sampled_digest: bytes) -> list[Video]:
        return [Video(*row) for row in self._query(f"{_VIDEO} WHERE sampled_digest = ?", sampled_digest)]

    def add(self, size: int, sampled_digest: bytes, info: VideoInfo) -> int:
        return self._query(
            "INSERT INTO videos (size, sampled_digest, width, height, duration, recorded_at, timing) "
            "VALUES (?, ?, ?, ?, 0, ?, ?) RETURNING id",
            size,
            sampled_digest,
            info.width,
            info.height,
            info.recorded_at,
            json.dumps(info.timing) if info.timing else None,
        )[0][0]

    def timing(self, video_id: int) -> Timing | None:
        ((stored,),) = self._query("SELECT timing FROM videos WHERE id = ?", video_id)
        return Timing(*json.loads(stored)) if stored else None

    def totals(self) -> tuple[int, float]:
        """How many videos can be searched, and their seconds."""
        return self._query(f"SELECT count(*), total(duration) FROM videos WHERE NOT {_UNUSED}")[0]

    def passes(self, encoder: str) -> dict[int, Pass]:
        """By video id."""
        return {row[1]: Pass(*row) for row in self._query(f"{_PASS} WHERE encoder = ?", encoder)}

    def pass_over(self, video_id: int, encoder: str) -> Pass | None:
        rows = self._query(f"{_PASS} WHERE video_id = ? AND encoder = ?", video_id, encoder)
        return Pass(*rows[0]) if rows else None

    def fullest_pass(self, video_id: int) -> Pass | None:
        """By any encoder, drafts aside."""
        order = "ORDER BY complete DESC, round(seconds_done) DESC, effort DESC"
        rows = self._query(f"{_PASS} WHERE video_id = ? AND encoder NOT LIKE ? {order}", video_id, draft_of("%"))
        return Pass(*rows[0]) if rows else None

    def any_searchable(self) -> bool:
        return bool(self._query("SELECT 1 FROM files WHERE video_id IS NOT NULL LIMIT 1"))

    def content_of(self, pass_id: int) -> bytes:
        """Something to sort by that is the same in any library that holds the video."""
        return self._query("SELECT sampled_digest FROM videos WHERE id = ?", self.video_of(pass_id))[0][0]

    def video_of(self, pass_id: int) -> int:
        return self._query("SELECT video_id FROM passes WHERE id = ?", pass_id)[0][0]

    def begin_pass(self, video_id: int, encoder: str, effort: int, *, proxy: str = "") -> int:
        """Start afresh, in place of any earlier pass by the same encoder, whose failures are still counted."""
        earlier = self._query(
            "DELETE FROM passes WHERE video_id = ? AND encoder = ? RETURNING failures", video_id, encoder
        )
        failures = earlier[0][0] if earlier else 0
        insert = "INSERT INTO passes (video_id, encoder, effort, failures, proxy) VALUES (?, ?, ?, ?, ?) RETURNING id"
        return self._query(insert, video_id, encoder, effort, failures, proxy)[0][0]

    def remove_pass(self, video_id: int, encoder: str) -> None:
        self._query("DELETE FROM passes WHERE video_id = ? AND encoder = ?", video_id, encoder)

    def promote_draft(self, video_id: int, encoder: str) -> None:
        """It keeps its id and its samples' ids, which the vector index holds already."""
        self.remove_pass(video_id, encoder)
        update = "UPDATE passes SET encoder = ?, failures = 0 WHERE video_id = ? AND encoder = ?"
        self._query(update, encoder, video_id, draft_of(encoder))

    def fail_draft(self, video_id: int, encoder: str, effort: int, problem: str) -> None:
        """Leave an empty draft, which tells later runs what to try again."""
        pass_id = self.begin_pass(video_id, draft_of(encoder), effort)
        self._query("UPDATE passes SET failures = failures + 1, problem = ? WHERE id = ?", problem, pass_id)

    def advance_pass(self, pass_id: int, seconds: float) -> None:
        update = "UPDATE passes SET chunks_done = chunks_done + 1, seconds_done = ? WHERE id = ?"
        self._query(update, seconds, pass_id)
        self._query("UPDATE videos SET duration = max(duration, ?) WHERE id = ?", seconds, self.video_of(pass_id))

    def finish_pass(self, pass_id: int, problem: str | None, digest: bytes | None = None) -> None:
        self._query("UPDATE passes SET complete = 1, problem = ? WHERE id = ?", problem, pass_id)
        self._query("UPDATE videos SET digest = coalesce(?, digest) WHERE id = ?", digest, self.video_of(pass_id))

    def passes_in(self, scope: Scope, encoder: str) -> dict[int, int]:
        """By video."""
        limits = {
            f"{RECORDING_TIME} >= ?": scope.since,
            f"{RECORDING_TIME} < ?": scope.before,
            "duration >= ?": scope.min_seconds,
            "duration <= ?": scope.max_seconds,
        }
        given = {test: value for test, value in limits.items() if value is not None}
        select = (
            "SELECT video_id, passes.id FROM files JOIN passes USING (video_id) JOIN videos ON videos.id = video_id"
        )
        return {
            video_id: pass_id
            for condition, folders in under(scope.folders)
            for video_id, pass_id in self._query(
                select + " WHERE " + " AND ".join(["encoder = ?", condition, *given]),
                encoder,
                *folders,
                *given.values(),
            )
        }

    def leftovers(self, encoder: str) -> int:
        """How many passes no search can reach: over content that has since changed, or by an earlier model."""
        return self._query(f"SELECT count(*) FROM passes WHERE {self._leftover()}", encoder)[0][0]

    def remove_leftovers(self, encoder: str) -> None:
        self._query(f"DELETE FROM passes WHERE {self._leftover()}", encoder)
        self._query(f"DELETE FROM videos WHERE {_UNUSED}")

    def remove_if_unused(self, video_id: int) -> None:
        self._query(
            "DELETE FROM videos WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM files WHERE video_id = ?1)", video_id
        )

    @staticmethod
    def _leftover() -> str:
        # What an unfinished change of model has encoded so far is still wanted, and so is a draft.
        settled = "(SELECT value FROM settings WHERE name = 'next model') IS NULL"
        other = f"encoder NOT IN (?1, ?1 || '{draft_of('')}')"
        done = "SELECT video_id FROM passes WHERE encoder = ?1 AND complete"
        superseded = f"{settled} AND {other} AND video_id IN ({done})"
        return f"video_id IN (SELECT id FROM videos WHERE {_UNUSED}) OR ({superseded})"
