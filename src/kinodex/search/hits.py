"""Moments as the user sees them: in a file, ranked, judged and explained."""

import os
from dataclasses import dataclass

from kinodex.errors import NotFoundError
from kinodex.files.volumes import Volumes, is_current
from kinodex.store import Store


@dataclass(frozen=True)
class FrameShare:
    time: float
    weight: float
    """Its share in the hit's score. A hit's weights add up to 1."""
    score: float
    thumbnail_id: int
    caption: str | None
    caption_score: float | None


@dataclass(frozen=True)
class TermShare:
    term: str
    weight: float


@dataclass(frozen=True)
class Explanation:
    frames: list[FrameShare]
    words: list[TermShare]
    """How far the picture's score falls without each word of the query."""
    concepts: list[TermShare]
    """HANet's concepts that both the query and the hit have; without HANet, the things that the hit looks most like."""
    rescored_by: float
    """What a trained rescorer added to the score."""


@dataclass(frozen=True)
class Hit:
    """Times are seconds as a player shows them."""

    query: str
    rank: int
    path: str
    start: float
    end: float
    time: float
    """Of the frame that matches best."""
    score: float
    confident: bool
    online: bool
    """Whether the file can be opened now."""
    video_id: int
    thumbnail_id: int
    matched: list[str]
    words: str | None
    """The speech, subtitle or name that matched."""
    explanation: Explanation | None = None


@dataclass(frozen=True)
class IndexedVideo:
    id: int
    path: str
    paths: list[str]
    """Of the files that hold it, up to a hundred."""
    online: bool
    """Whether the file can be opened now, and is as it was when it was indexed."""
    drive: str
    """The name of the drive, or else of the folder, to connect when it is not."""
    duration: float
    width: int
    height: int


def indexed_video(store: Store, video: int | str, preferred: str = "") -> IndexedVideo:
    """By id or by path. Of a video's files, the `preferred` one is given if it is online."""
    records = store.files.of_video(video) if isinstance(video, int) else store.files.at(video)
    if not (records := [record for record in records if record.video_id]):
        raise NotFoundError(f"The library has no video {video}.")
    records.sort(key=lambda record: record.path != preferred)
    online = next(filter(is_current, records), None)
    record = online or records[0]
    facts = store.videos.get(record.video_id or 0)
    drive = os.path.basename(record.mount) or os.path.basename(record.root)
    paths = [each.path for each in records[:100]]
    return IndexedVideo(
        facts.id, record.path, paths, bool(online), drive, round(facts.duration, 3), facts.width, facts.height
    )


def best_path(store: Store, volumes: Volumes, video_id: int, folders: tuple[str, ...] = ()) -> tuple[str, bool]:
    """One of a video's paths within `folders`, and whether it is online. One that is online comes first."""
    records = store.files.of_video(video_id)
    if folders and len(records) > 1:
        inside = tuple(os.path.join(folder, "") for folder in folders)
        records = [record for record in records if record.path in folders or record.path.startswith(inside)]
    online = next((record for record in records if volumes.presence(record) == "present"), None)
    return (online or records[0]).path, online is not None
