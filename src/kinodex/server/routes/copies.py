"""Routes for copies, duplicates and leaks."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import Query
from pydantic import Field
from starlette.responses import Response

from kinodex.copies.drop_list import drop_lines
from kinodex.copies.results import Copy, Duplicates, Findings
from kinodex.errors import KinodexError
from kinodex.library import Library
from kinodex.library.comparing import OnProgress
from kinodex.library.viewing import VideoDetails
from kinodex.server.parameters import Id, Paging, Parameters, strict_router
from kinodex.server.replies import Reply
from kinodex.server.requests import UPLOAD_BODY, TheLibrary, TheUploads, Upload, local_or_known

router = strict_router()


@dataclass
class ComparingProgress:
    """It starts again from nothing for each step. Both are 0 while nothing is being compared."""

    done: int = 0
    total: int = 0


class _Comparer:
    """One at a time, since each uses every core."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.progress = ComparingProgress()

    @contextmanager
    def turn(self) -> Iterator[OnProgress]:
        with self._lock:
            try:
                yield self._advance
            finally:
                self._advance(0, 0)

    def _advance(self, done: int, total: int) -> None:
        self.progress = ComparingProgress(done, total)


_COMPARER = _Comparer()
# Apart from that, so that a trace of seconds does not wait for a comparison of minutes.
_TRACING = threading.Lock()


class GroupQuery(Parameters):
    paths: list[str] = Field([], description="Files and folders to keep to.")
    prefer: list[str] = Field([], description="Files there are kept in preference, and never dropped.")
    versions: bool = Field(False, description="Drop edits of the file to keep too.")

    def run(self, library: Library) -> Findings[Duplicates]:
        paths = local_or_known(library, self.paths)
        prefer = local_or_known(library, self.prefer)
        with _COMPARER.turn() as on_progress:
            return library.duplicates(paths, prefer=prefer, versions=self.versions, on_progress=on_progress)


class PagedGroupQuery(Paging, GroupQuery):
    pass


class LeakQuery(Paging):
    paths: list[str] = Field(min_length=1, description="Where each `query` is, such as a test set.")
    against: list[str] = Field(min_length=1, description="Where each `path` is, such as a training set.")
    same_recording: bool = Field(False, description="Add what is probably another part of one recording.")


class NotDuplicates(Parameters):
    videos: list[Id] = Field(min_length=2, max_length=200)
    undo: bool = False


class KeeperChoice(Parameters):
    path: str
    instead_of: list[str] = Field([], description="Files that are no longer to be kept in preference.")
    undo: bool = False


@dataclass
class CopyList:
    copies: list[Copy]
    videos: dict[str, VideoDetails]
    """By the `path` of each."""


@dataclass
class GroupList:
    groups: list[Duplicates]
    count: int
    """Of all groups, whatever the paging, as `spare_bytes` is."""
    spare_bytes: int
    videos: dict[str, VideoDetails]
    """By each path in the groups."""
    keepers: list[str]
    """The files that the user chose to keep."""
    unchecked: dict[str, str]
    """Why each file that could not be checked could not, by its path."""


@dataclass
class LeakList:
    leaks: list[Copy]
    count: int
    unchecked: dict[str, str]


@dataclass
class KeeperList:
    keepers: list[str]


@dataclass
class NotDuplicatesMark:
    video_ids: list[int]
    undo: bool


@router.get("/copies", response_model=CopyList)
def copies(
    library: TheLibrary, uploads: TheUploads, video_id: Id | None = None, upload: str | None = None, all: bool = False
) -> Reply:
    """Where else in the library the footage of an indexed video is, or of an upload."""
    if video_id is not None and upload is None:
        return _traced(library, video_id, all=all)
    if upload is None or video_id is not None:
        raise KinodexError("Give either a `video_id` or an `upload`.")
    with uploads.using(upload) as kept:
        return _traced(library, kept.path, all=all)


@router.post("/copies", response_model=CopyList, openapi_extra=UPLOAD_BODY)
def copies_of_body(library: TheLibrary, file: Upload, all: bool = False) -> Reply:
    """Where in the library the video sent as the body comes from."""
    return _traced(library, file, all=all)


@router.get("/duplicates", response_model=GroupList)
def duplicates(library: TheLibrary, asked: Annotated[PagedGroupQuery, Query()]) -> Reply:
    """Groups of copies. The first call on a large library takes minutes."""
    groups = asked.run(library)
    page = asked.page_of(groups)
    listed = {pair for group in page for pair in group.video_ids.items()}
    files = (file for video_id in {video_id for _, video_id in listed} for file in library.files_of(video_id))
    found = GroupList(
        groups=page,
        count=len(groups),
        spare_bytes=sum(group.spare_bytes for group in groups),
        videos={file.path: file for file in files if (file.path, file.id) in listed},
        keepers=library.keepers(),
        unchecked=groups.unchecked,
    )
    return Reply(found)


@router.get("/duplicates/progress", response_model=ComparingProgress)
def comparing_progress() -> Reply:
    """How far a call for duplicates or leaks has got."""
    return Reply(_COMPARER.progress)


@router.get("/duplicates/drop-list", response_class=Response)
def drop_list(library: TheLibrary, asked: Annotated[GroupQuery, Query()]) -> Response:
    """The paths that are proved spare, one a line. `Kinodex-Left-Off` counts those that cannot safely be listed."""
    listed, left_off = drop_lines(path for group in asked.run(library) for path in group.drop)
    headers = {"Content-Disposition": 'attachment; filename="drop.txt"', "Kinodex-Left-Off": str(len(left_off))}
    return Response(listed, media_type="text/plain", headers=headers)


@router.get("/leaks", response_model=LeakList)
def leaks(library: TheLibrary, asked: Annotated[LeakQuery, Query()]) -> Reply:
    """Footage that indexed videos below `paths` share with those below `against`."""
    paths = local_or_known(library, asked.paths)
    against = local_or_known(library, asked.against)
    with _COMPARER.turn() as on_progress:
        found = library.leaks(paths, against, same_recording=asked.same_recording, on_progress=on_progress)
    return Reply(LeakList(leaks=asked.page_of(found), count=len(found), unchecked=found.unchecked))


@router.post("/not-duplicates", response_model=NotDuplicatesMark)
def not_duplicates(library: TheLibrary, asked: NotDuplicates) -> Reply:
    """Never group these videos with one another again."""
    library.not_duplicates(*asked.videos, undo=asked.undo)
    return Reply(NotDuplicatesMark(asked.videos, asked.undo))


@router.post("/keepers", response_model=KeeperList)
def keep(library: TheLibrary, asked: KeeperChoice) -> Reply:
    """From now on, keep this file in preference to its duplicates, and never drop it."""
    library.keep(asked.path, instead_of=asked.instead_of, undo=asked.undo)
    return Reply(KeeperList(library.keepers()))


def _traced(library: Library, video: int | str, *, all: bool) -> Reply:
    """A path is an upload's."""
    with _TRACING:
        found = library.copies(video, all=all)
    if isinstance(video, str):
        found = [replace(copy, query="upload") for copy in found]
    return Reply(CopyList(found, {copy.path: library.details(copy.video_id, copy.path) for copy in found}))
