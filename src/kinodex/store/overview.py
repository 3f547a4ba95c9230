"""Questions about the library as a whole."""

import os

from kinodex.store.database import Database
from kinodex.store.videos import RECORDING_TIME


def arbitrary_videos(database: Database, count: int) -> list[int]:
    """As good as a random draw, and the same whatever the order of indexing."""
    filed = "SELECT 1 FROM files WHERE video_id = videos.id"
    rows = database.query(f"SELECT id FROM videos WHERE EXISTS ({filed}) ORDER BY sampled_digest LIMIT ?", count)
    return [video_id for (video_id,) in rows]


def recording_times(database: Database) -> dict[str, float]:
    """By path, in seconds since 1970: from the video's tags, or else the file's name, or else its last change."""
    rows = database.query(f"SELECT path, {RECORDING_TIME} FROM files JOIN videos ON videos.id = video_id")
    return {os.fsdecode(path): time for path, time in rows}
