"""What is exported."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kinodex.errors import KinodexError, NotFoundError
from kinodex.files import storage
from kinodex.files.hashes import sampled_digest
from kinodex.search.hits import Hit, IndexedVideo, indexed_video
from kinodex.store import Store


@dataclass(frozen=True)
class Selection:
    """A span of an indexed video, in seconds as a player shows them. A `Hit` serves wherever one is wanted."""

    path: str
    start: float
    end: float
    query: str = ""
    video_id: int | None = None
    """Which video is meant, since two cards may have held different ones at one path."""


@dataclass(frozen=True)
class Cut:
    given: Hit | Selection
    video: IndexedVideo
    start: float
    """With its handle, as `end` is."""
    end: float


def cuts_of(store: Store, chosen: Sequence[Hit | Selection], handles: float) -> list[Cut]:
    if not chosen:
        raise KinodexError("There is nothing to export. Give at least one moment.")
    if not 0 <= handles < math.inf:
        raise KinodexError(f"Handles cannot be {handles} s. Give 0 or more.")
    named = dict.fromkeys((given.path, given.video_id) for given in chosen)
    videos = {(path, video_id): video_meant(store, path, video_id) for path, video_id in named}
    cuts = []
    for given in chosen:
        video = videos[given.path, given.video_id]
        if not 0 <= given.start < min(given.end, video.duration):
            raise KinodexError(
                f"{given.path} lasts {video.duration} s, and has no span from {given.start} to {given.end}."
            )
        start = max(given.start - handles, 0)
        end = min(given.end + handles, video.duration)
        cuts.append(Cut(given=given, video=video, start=start, end=end))
    return cuts


def video_meant(store: Store, path: str, video_id: int | None = None) -> IndexedVideo:
    """Without an id, a path means the video that is there now, or else the only one that ever was."""
    if video_id is not None:
        candidates = [indexed_video(store, video_id, path)]
    else:
        ids = sorted({record.video_id for record in store.files.at(path) if record.video_id})
        candidates = [indexed_video(store, each, path) for each in ids] or [indexed_video(store, path)]
    for video in candidates:
        # Cameras of one make can give two files the same name, size and time.
        if video.online and (video.path == path or len(candidates) == 1) and not holds_other_footage(store, video):
            return video
    if len(candidates) > 1:
        raise KinodexError(f"Several drives held different videos at {path}. Connect the one meant, or give its id.")
    return replace(candidates[0], online=False)


def holds_other_footage(store: Store, video: IndexedVideo) -> bool:
    """Whether a file is at the video's path, and is not the video."""
    if not video.online and (storage.is_url(video.path) or not storage.is_file(video.path)):
        return False
    try:
        digest = sampled_digest(video.path)
    except OSError:
        return False
    return all(each.id != video.id for each in store.videos.resembling(digest))


def require_online(video: IndexedVideo) -> None:
    if not video.online:
        raise NotFoundError(f"{video.path} is offline or has changed. Connect {video.drive}, or index it again.")


def by_query(cuts: Sequence[Cut]) -> list[list[Cut]]:
    """In their order, parted wherever another search's hits begin."""
    groups: list[list[Cut]] = []
    for cut in cuts:
        if groups and _follows(cut.given, groups[-1][-1].given):
            groups[-1].append(cut)
        else:
            groups.append([cut])
    return groups


def _follows(one: Hit | Selection, before: Hit | Selection) -> bool:
    # A list may ask the same thing twice running.
    begins_again = isinstance(one, Hit) and isinstance(before, Hit) and one.rank == 1
    return one.query == before.query and not begins_again
