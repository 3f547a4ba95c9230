"""Routes that ask the library something: search, copies, duplicates and describe."""

import threading
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from kinodex.copies.results import Copy, Duplicates
from kinodex.encoders.cpu import usable_cores
from kinodex.errors import UnreadableError
from kinodex.indexing.volumes import Volumes, is_current
from kinodex.library import Library
from kinodex.media.pictures import read_picture
from kinodex.search.describe import Passage, RankedCaption, Step
from kinodex.search.hits import Hit, IndexedVideo
from kinodex.server.replies import Reply
from kinodex.server.requests import UPLOAD_BODY, Id, TheLibrary, Upload, local_or_known

router = APIRouter()
# More at once would be no quicker, and each holds memory.
_SEARCHING, _COMPARING = threading.Semaphore(usable_cores()), threading.Lock()


class Search(BaseModel):
    q: str | None = Field(None, description="A sentence. Words in quotes must be said, subtitled or in a name.")
    like: Id | None = Field(None, description="The `thumbnail_id` of a hit to find more of.")
    k: int = Field(10, ge=1, le=1000)
    by: Literal["moment", "video"] = "moment"
    path: list[str] = Field([], max_length=100, description="Files and folders to keep to.")
    without: list[str] = Field([], max_length=10, description="What hits must not show.")
    since: str | None = Field(None, max_length=100)
    until: str | None = Field(None, max_length=100)
    min_duration: str | None = Field(None, max_length=100)
    max_duration: str | None = Field(None, max_length=100)
    explain: bool = False

    def run(self, library: Library, **look: Any) -> Reply:
        options = self.model_dump(exclude={"q", "path"})
        with _SEARCHING:
            hits = library.search(self.q, local_or_known(library, self.path), **options, **look)
        return Reply(Hits([replace(hit, query=self.q or "upload") for hit in hits] if look else hits))


class Captions(BaseModel):
    video_id: Id
    captions: list[str] = Field(min_length=1, max_length=2000)


@dataclass
class Hits:
    hits: list[Hit]


@dataclass
class Profile:
    steps: list[Step]


@dataclass
class Copies:
    copies: list[Copy]


@dataclass
class Groups:
    groups: list[Duplicates]
    videos: dict[str, IndexedVideo]
    """By each path in the groups."""


@dataclass
class Timeline:
    passages: list[Passage]


@dataclass
class RankedCaptions:
    captions: list[RankedCaption]


@router.get("/search", response_model=Hits)
def search(library: TheLibrary, asked: Annotated[Search, Query()]) -> Reply:
    """The moments or videos that best match."""
    return asked.run(library)


@router.post("/search", response_model=Hits, openapi_extra=UPLOAD_BODY)
def search_by_upload(library: TheLibrary, upload: Upload, asked: Annotated[Search, Query()]) -> Reply:
    """The same, for a picture or a clip sent as the body."""
    try:
        picture = read_picture(upload)
    except UnreadableError:
        return asked.run(library, clip=upload)
    return asked.run(library, image=picture)


@router.get("/profile", response_model=Profile)
def profile(library: TheLibrary, video_id: Id, q: str | None = None, like: Id | None = None) -> Reply:
    """How well each part of one video matches."""
    return Reply(Profile(library.profile(video_id, q, like=like)))


@router.get("/copies", response_model=Copies)
def copies(library: TheLibrary, video_id: Id, all: bool = False) -> Reply:
    """Where else in the library an indexed video's footage is."""
    with _COMPARING:
        return Reply(Copies(library.copies(library.video(video_id).path, all=all)))


@router.post("/copies", response_model=Copies, openapi_extra=UPLOAD_BODY)
def copies_of_upload(library: TheLibrary, upload: Upload, all: bool = False) -> Reply:
    """Where in the library the video sent as the body comes from."""
    with _COMPARING:
        return Reply(Copies([replace(copy, query="upload") for copy in library.copies(upload, all=all)]))


@router.get("/duplicates", response_model=Groups)
def duplicates(library: TheLibrary, path: Annotated[list[str], Query(max_length=100)] = []) -> Reply:  # noqa: B006
    """Groups of copies. The first call on a large library takes minutes."""
    folders = tuple(local_or_known(library, path))
    with _COMPARING:
        asked = library, folders, library.store.database.setting("revision")
        found, whereabouts = _find_groups(*asked)
        # People delete on this advice, so it is worked out again if any of its files has gone, changed or come back.
        if _whereabouts(library, found) != whereabouts:
            _find_groups.cache_clear()
            found, _ = _find_groups(*asked)
    return Reply(found)


@router.get("/describe", response_model=Timeline)
def describe(library: TheLibrary, video_id: Id, quick: bool = True) -> Reply:
    """What a video shows and says. Without `quick`, it is captioned and transcribed first if need be."""
    return Reply(Timeline(library.describe(library.video(video_id).path, quick=quick)))


@router.post("/describe", response_model=RankedCaptions)
def rank_captions(library: TheLibrary, asked: Captions) -> Reply:
    """Your sentences or labels, ranked for a video."""
    return Reply(RankedCaptions(library.rank_captions(library.video(asked.video_id).path, asked.captions)))


@lru_cache(1)
def _find_groups(library: Library, folders: tuple[str, ...], _revision: int) -> tuple[Groups, object]:
    groups = library.duplicates(folders)
    found = Groups(groups, {path: library.video(path) for group in groups for path in group.paths})
    return found, _whereabouts(library, found)


def _whereabouts(library: Library, found: Groups) -> object:
    records, volumes = (record for path in found.videos for record in library.store.files.at(path)), Volumes()
    return [(is_current(record), volumes.presence(record)) for record in records]
