"""Collections: named lists of moments, kept in the library."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

from kinodex.errors import KinodexError
from kinodex.export.selection import Selection, video_meant
from kinodex.library.base import as_list, check_type
from kinodex.library.trouble import FORGOTTEN, Trouble
from kinodex.library.viewing import VideoDetails, Viewing
from kinodex.search.hits import Hit
from kinodex.store.collections import Collections, StoredCollection, StoredMoment, content_of, videos_holding
from kinodex.text import printable

MAX_MOMENTS = 2000
_LONGEST_NAME = 200
# Times are rounded, and a player's idea of the end is a frame or two from ours.
_PAST_THE_END_SECONDS = 0.1
_CONTENT = re.compile(r"[0-9a-f]{32}-([0-9a-f]{32})?")
Moments = Iterable[Hit | Selection]


@dataclass(frozen=True, kw_only=True)
class CollectedMoment(Selection):
    """Its `path` and `video_id` are the video's as of now. Only `content`, `start` and `end` say what it is."""

    content: str = ""
    time: float | None = None
    """Of the frame that stands for it."""
    thumbnail_id: int | None = None
    duration: float | None = None
    """The whole video's."""
    online: bool = False
    trouble: Trouble | None = None


@dataclass(frozen=True)
class MomentCollection:
    id: int
    name: str
    revision: int
    moments: list[CollectedMoment]


@dataclass(frozen=True)
class CollectionSummary:
    id: int
    name: str
    count: int


class Collecting(Viewing):
    def collections(self) -> list[CollectionSummary]:
        """Oldest first."""
        return [CollectionSummary(*row) for row in self._collections.counts()]

    def collection(self, collection: int | str) -> MomentCollection:
        """By id or by name. Its `moments` can be given to `export`."""
        details = cache(self._details_of)
        with self.store.database.snapshot():
            stored = self._stored(collection)
            moments = [self._as_of_now(moment, details) for moment in stored.moments]
        return MomentCollection(id=stored.id, name=stored.name, revision=stored.revision, moments=moments)

    def add_collection(self, name: str, moments: Moments = ()) -> MomentCollection:
        """`moments` are hits, Selections, or those of another collection."""
        return self.collection(self._collections.add(_checked_name(name), self._to_store(moments, earlier=[])))

    def change_collection(
        self,
        collection: int | str,
        *,
        name: str | None = None,
        moments: Moments | None = None,
        revision: int | None = None,
    ) -> MomentCollection:
        """Rename it, or replace all its moments. With `revision`, only if nobody has changed it since that one."""
        stored = self._stored(collection)
        changed = StoredCollection(
            id=stored.id,
            name=stored.name if name is None else _checked_name(name),
            revision=stored.revision if revision is None else revision,
            moments=stored.moments if moments is None else self._to_store(moments, earlier=stored.moments),
        )
        self._collections.replace(changed)
        return self.collection(stored.id)

    def remove_collection(self, collection: int | str) -> MomentCollection:
        """Returns it as it was, so that `add_collection` can bring it back."""
        removed = self.collection(collection)
        self._collections.remove(removed.id)
        return removed

    @property
    def _collections(self) -> Collections:
        return Collections(self.store.database)

    def _stored(self, collection: int | str) -> StoredCollection:
        check_type("collection", collection, int | str, "a collection's id or name")
        return self._collections.get(collection if isinstance(collection, int) else _checked_name(collection))

    def _details_of(self, content: str, path: str) -> VideoDetails | None:
        videos = [self.details(video_id, path) for video_id in videos_holding(self.store.database, content)]
        exact = [video for video in videos if content_of(self.store.database, video.id) == content]
        return max(exact or videos, key=lambda video: path in video.paths, default=None)

    def _as_of_now(self, moment: StoredMoment, details: Callable[[str, str], VideoDetails | None]) -> CollectedMoment:
        video = details(moment.content, moment.path)
        if video is None:
            return CollectedMoment(**moment._asdict(), trouble=FORGOTTEN)
        return CollectedMoment(
            **moment._replace(path=video.path)._asdict(),
            video_id=video.id,
            thumbnail_id=self._thumbnail_at(video.id, moment.time),
            duration=video.duration,
            online=video.online,
            trouble=video.trouble,
        )

    def _to_store(self, moments: Moments, earlier: list[StoredMoment]) -> list[StoredMoment]:
        listed = as_list(moments)
        if len(listed) > max(MAX_MOMENTS, len(earlier)):
            raise KinodexError(f"A collection holds {MAX_MOMENTS:,} moments at most. Start another.")
        # A video that is being indexed again is shorter for a while, and its moments must not be refused for that.
        accepted = {moment[:3] for moment in earlier}
        details = cache(self._details_of)
        stored = []
        with self.store.database.snapshot():
            for given in listed:
                moment = self._stored_moment(given)
                video = None if moment[:3] in accepted else details(moment.content, moment.path)
                if video:
                    _check_within(moment, video)
                stored.append(moment)
        return stored

    def _stored_moment(self, given: Hit | Selection) -> StoredMoment:
        check_type("moments", given, Hit | Selection, "hits or Selections")
        if not 0 <= given.start < given.end < math.inf:
            raise KinodexError(f"A moment cannot run from {given.start} to {given.end} s. It must end after it starts.")
        path = given.path
        content = getattr(given, "content", "")
        if not content:
            video = video_meant(self.store, self._as_stored(path) if path else "", given.video_id)
            path = video.path
            content = content_of(self.store.database, video.id)
        if not _CONTENT.fullmatch(content):
            raise KinodexError("A moment's `content` must be as its collection gave it.")
        time = getattr(given, "time", None)
        if time is None or not given.start <= time < given.end:
            time = round((given.start + given.end) / 2, 3)
        return StoredMoment(content=content, start=given.start, end=given.end, time=time, query=given.query, path=path)


def _check_within(moment: StoredMoment, video: VideoDetails) -> None:
    if moment.start >= video.duration or moment.end > video.duration + _PAST_THE_END_SECONDS:
        raise KinodexError(
            f"{video.path} lasts {video.duration} s, and has no span from {moment.start} to {moment.end}."
        )


def _checked_name(name: str) -> str:
    check_type("name", name, str, "a string")
    name = name.strip()
    if not 1 <= len(name) <= _LONGEST_NAME or printable(name) != name:
        raise KinodexError(f"A collection's name is one line of 1 to {_LONGEST_NAME} characters.")
    return name
