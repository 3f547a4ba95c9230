"""Routes for copies and duplicates."""

import threading
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated

from fastapi import APIRouter, Query

from kinodex.copies.results import Copy, Duplicates
from kinodex.files.volumes import Volumes, is_current
from kinodex.library import Library
from kinodex.search.hits import IndexedVideo
from kinodex.server.replies import Reply
from kinodex.server.requests import UPLOAD_BODY, Id, TheLibrary, Upload, local_or_known

router = APIRouter()
# Each comparison uses every core.
_COMPARING = threading.Lock()


@dataclass
class Copies:
    copies: list[Copy]


@dataclass
class Groups:
    groups: list[Duplicates]
    videos: dict[str, IndexedVideo]
    """By each path in the groups."""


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


@lru_cache(1)
def _find_groups(library: Library, folders: tuple[str, ...], _revision: int) -> tuple[Groups, object]:
    groups = library.duplicates(folders)
    found = Groups(groups, {path: library.video(path) for group in groups for path in group.paths})
    return found, _whereabouts(library, found)


def _whereabouts(library: Library, found: Groups) -> object:
    records, volumes = (record for path in found.videos for record in library.store.files.at(path)), Volumes()
    return [(is_current(record), volumes.presence(record)) for record in records]
