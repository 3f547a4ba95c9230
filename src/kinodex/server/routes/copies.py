"""Routes for copies and duplicates."""

import threading
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from kinodex.copies.results import Copy, Duplicates
from kinodex.search.hits import IndexedVideo
from kinodex.server.replies import Reply
from kinodex.server.requests import UPLOAD_BODY, Id, TheLibrary, Upload, local_or_known

router = APIRouter()
# Each comparison uses every core.
_COMPARING = threading.Lock()


class GroupQuery(BaseModel):
    path: list[str] = Field([], max_length=100, description="Files and folders to keep to.")
    prefer: list[str] = Field([], max_length=100, description="Files there are kept in preference, and never dropped.")
    versions: bool = Field(False, description="Drop edits of the file to keep too.")


class NotDuplicates(BaseModel):
    video_ids: list[Id] = Field(min_length=2, max_length=200)
    undo: bool = False


@dataclass
class CopyList:
    copies: list[Copy]


@dataclass
class GroupList:
    groups: list[Duplicates]
    videos: dict[str, IndexedVideo]
    """By each path in the groups."""
    unchecked: dict[str, str]
    """Why each file that could not be checked could not, by its path."""


@router.get("/copies", response_model=CopyList)
def copies(library: TheLibrary, video_id: Id, all: bool = False) -> Reply:
    """Where else in the library an indexed video's footage is."""
    with _COMPARING:
        return Reply(CopyList(library.copies(video_id, all=all)))


@router.post("/copies", response_model=CopyList, openapi_extra=UPLOAD_BODY)
def copies_of_upload(library: TheLibrary, upload: Upload, all: bool = False) -> Reply:
    """Where in the library the video sent as the body comes from."""
    with _COMPARING:
        return Reply(CopyList([replace(copy, query="upload") for copy in library.copies(upload, all=all)]))


@router.get("/duplicates", response_model=GroupList)
def duplicates(library: TheLibrary, asked: Annotated[GroupQuery, Query()]) -> Reply:
    """Groups of copies. The first call on a large library takes minutes."""
    folders = local_or_known(library, asked.path)
    with _COMPARING:
        groups = library.duplicates(folders, prefer=local_or_known(library, asked.prefer), versions=asked.versions)
    video_ids = {path: video_id for group in groups for path, video_id in group.video_ids.items()}
    videos = {path: library.video(video_id) for path, video_id in video_ids.items()}
    return Reply(GroupList(groups=groups, videos=videos, unchecked=groups.unchecked))


@router.post("/not-duplicates", response_model=NotDuplicates)
def not_duplicates(library: TheLibrary, asked: NotDuplicates) -> Reply:
    """Never group these videos with one another again."""
    library.not_duplicates(*asked.video_ids, undo=asked.undo)
    return Reply(asked.model_dump())
