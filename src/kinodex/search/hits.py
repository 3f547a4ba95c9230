"""Moments as the user sees them: in a file, ranked, judged and explained."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

from kinodex.errors import NotFoundError
from kinodex.files import storage
from kinodex.files.bins import may_be_emptied
from kinodex.files.originals import original_first
from kinodex.files.records import FileRecord
from kinodex.files.volumes import Volumes, is_current
from kinodex.media.camera_moves import Camera
from kinodex.store import Store
from kinodex.store.comparisons import Comparisons

ShotSize = Literal["close-up", "medium", "wide"]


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
    """How far the picture's score falls without each word of the query, common words aside."""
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
    """`picture`, `person`, `name`, and the kinds of text track that matched, such as `speech` and `subtitles`."""
    words: str | None
    """The speech, subtitle, text on screen or name that matched."""
    explanation: Explanation | None = None
    probability: float = 1.0
    """That it shows what was asked for. Unlike `score`, it compares across queries. From 0.5 it is `confident`."""
    also_in: list[str] = field(default_factory=list)
    """The other files that hold the same footage at the same times."""
    camera: Camera | None = None
    """How it moves at `time`. None where that cannot be told from what is stored."""
    shot: ShotSize | None = None
    """Of the best frame. None for a title, a slide or a screen."""
    people: list[str] = field(default_factory=list)
    """The named people who are seen in it."""


@dataclass(frozen=True)
class BestFile:
    path: str
    online: bool
    video_id: int
    others: list[str]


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
    records = [record for record in records if record.video_id]
    if not records:
        raise NotFoundError(f"The library has no video {video}.")
    records = sorted(_best_first(store, records), key=lambda record: record.path != preferred)
    online = next(filter(is_current, records), None)
    record = online or records[0]
    facts = store.videos.get(record.video_id or 0)
    return IndexedVideo(
        id=facts.id,
        path=record.path,
        paths=[each.path for each in records[:100]],
        online=bool(online),
        drive=os.path.basename(record.mount) or os.path.basename(record.root),
        duration=round(facts.duration, 3),
        width=facts.width,
        height=facts.height,
    )


def best_file(
    store: Store,
    volumes: Volumes,
    video_ids: Iterable[int],
    folders: tuple[str, ...] = (),
    *,
    among: Collection[int] = (),
) -> BestFile:
    """Of the files within `folders` that hold these videos: online, then as `_best_first` orders them.

    If some videos are given as `among`, the best is one of theirs.
    """
    held = [record for video_id in video_ids for record in _within(store.files.of_video(video_id), folders)]
    records = _best_first(store, held)
    eligible = [record for record in records if record.video_id in among] or records
    online = _first_online(eligible, volumes)
    best = online or eligible[0]
    others = [record.path for record in records if record.path != best.path and volumes.presence(record) != "deleted"]
    return BestFile(path=best.path, online=online is not None, video_id=best.video_id or 0, others=others)


def _best_first(store: Store, records: list[FileRecord]) -> list[FileRecord]:
    """As `duplicates` chooses among copies, so that a timeline links to a file that stays."""
    if len(records) == 1:
        return records
    comparisons = Comparisons(store.database)
    videos = {video_id: store.videos.get(video_id or 0) for video_id in {record.video_id for record in records}}

    def rank(record: FileRecord) -> tuple[int, ...]:
        video = videos[record.video_id]
        stays = may_be_emptied(record.path), not comparisons.is_keeper(record.path)
        return *stays, -video.width * video.height, -video.size, *original_first(record)

    return sorted(records, key=rank)


def _within(records: list[FileRecord], folders: tuple[str, ...]) -> list[FileRecord]:
    if not folders or len(records) == 1:
        return records
    inside = tuple(storage.join(folder, "") for folder in folders)
    return [record for record in records if record.path in folders or record.path.startswith(inside)]


def _first_online(records: list[FileRecord], volumes: Volumes) -> FileRecord | None:
    return next((record for record in records if volumes.presence(record) == "present"), None)
