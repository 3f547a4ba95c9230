"""What is exported."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from kinodex.errors import KinodexError
from kinodex.search.hits import Hit, IndexedVideo, indexed_video
from kinodex.store import Store


@dataclass(frozen=True)
class Selection:
    """A span of an indexed video, in seconds as a player shows them. A `Hit` serves wherever one is wanted."""

    path: str
    start: float
    end: float
    query: str = ""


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
    cuts = []
    for given in chosen:
        video = indexed_video(store, given.video_id if isinstance(given, Hit) else given.path, given.path)
        if not 0 <= given.start < min(given.end, video.duration):
            raise KinodexError(
                f"{given.path} lasts {video.duration} s, and has no span from {given.start} to {given.end}."
            )
        cuts.append(Cut(given, video, max(given.start - handles, 0), min(given.end + handles, video.duration)))
    return cuts
