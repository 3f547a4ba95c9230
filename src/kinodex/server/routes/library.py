"""Routes that look after the library: its state, the folders that could be added, and indexing jobs."""

from collections import Counter
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated

from fastapi import Query, Request
from pydantic import Field

from kinodex import extras
from kinodex.files import storage
from kinodex.files.exclusions import check_pattern
from kinodex.files.storage import absolute
from kinodex.indexing.options import REMEMBERED
from kinodex.indexing.report import FileStatus, State
from kinodex.library.browsing import IndexedFolder
from kinodex.library.catalogue import FolderListing, Overview
from kinodex.media.types import EffortName
from kinodex.server.jobs import IndexingJob
from kinodex.server.parameters import Id, Limit, Paging, Parameters, strict_router
from kinodex.server.replies import Reply
from kinodex.server.requests import TheLibrary, local_or_known

router = strict_router()
_MOST_FOLDERS = 2000
_StageName = StrEnum("_StageName", list(REMEMBERED))  # type: ignore[misc]


class IndexingRequest(Parameters):
    paths: list[str] = Field([], max_length=1000, description="With none, all that were indexed before.")
    effort: EffortName | None = None
    exclude: list[str] = Field([], max_length=1000, description="Patterns as for .gitignore. They are remembered.")
    speech: bool = False
    narrate: bool = False
    screen_text: bool = False
    faces: bool = False
    without: list[_StageName] = Field([], description="Stages that these folders are no longer to be given.")


class StatusQuery(Paging):
    paths: list[str] = Field([], description="Files and folders to keep to.")
    state: list[State] = Field([], description="States to keep to.")
    limit: Limit = 1000


@dataclass(frozen=True)
class ServedLibrary(Overview):
    can_transcribe: bool
    can_read_text: bool
    instance: str
    """New each time the server starts. A thumbnail that is asked for with it may be cached."""


@dataclass
class Statuses:
    counts: dict[str, int]
    files: list[FileStatus]


@dataclass
class IndexedFolders:
    folders: list[IndexedFolder]


@dataclass
class JobList:
    jobs: list[IndexingJob]


@router.get("/library", response_model=ServedLibrary)
def overview(library: TheLibrary, request: Request) -> Reply:
    """Totals that are quick at any size."""
    totals = library.overview()
    served = ServedLibrary(
        **vars(replace(totals, roots=totals.roots[:_MOST_FOLDERS])),
        can_transcribe=extras.is_installed("speech"),
        can_read_text=extras.is_installed("screen-text"),
        instance=request.app.state.instance,
    )
    return Reply(served)


@router.get("/library/folders", response_model=IndexedFolders)
def indexed_folders(library: TheLibrary, path: str = "") -> Reply:
    """The folders in a folder that hold indexed videos, online or not. With no `path`, the topmost."""
    return Reply(IndexedFolders(library.indexed_folders(path or None)))


@router.get("/status", response_model=Statuses)
def status(library: TheLibrary, asked: Annotated[StatusQuery, Query()]) -> Reply:
    """Each file's state and its reason, and how many files are in each state."""
    paths = local_or_known(library, asked.paths)
    waiting = {file.path: file for file in library.waiting(paths)}
    files = [file for file in library.status(paths) if file.path not in waiting or file.state == "offline"]
    files += waiting.values()
    chosen = [file for file in files if not asked.state or file.state in asked.state]
    return Reply(Statuses(dict(Counter(file.state for file in files)), asked.page_of(chosen)))


@router.get("/folders", response_model=FolderListing)
def folders(library: TheLibrary, path: str = "~") -> Reply:
    """The folders in a folder of this machine, to choose one to index. No file is named."""
    listing = library.folders(path or "~")
    return Reply(replace(listing, folders=listing.folders[:_MOST_FOLDERS]))


@router.post("/jobs", response_model=IndexingJob, status_code=202)
def start_job(library: TheLibrary, request: Request, asked: IndexingRequest) -> Reply:
    """Start indexing. What is ready can be searched meanwhile."""
    for path in local_or_known(library, asked.paths):
        storage.require(absolute(path) if path else path)
    for pattern in asked.exclude:
        check_pattern(pattern)
    if asked.speech:
        extras.require("speech", "transcribe")
    if asked.narrate:
        extras.require("torch", "caption")
    if asked.screen_text:
        extras.require("screen-text", "read text on screen")
    return Reply(request.app.state.jobs.start(asked.paths, **asked.model_dump(exclude={"paths"})), 202)


@router.get("/jobs", response_model=JobList)
def list_jobs(request: Request) -> Reply:
    """The latest few, oldest first."""
    return Reply(JobList(request.app.state.jobs.all()))


@router.get("/jobs/{job_id}", response_model=IndexingJob)
def get_job(request: Request, job_id: Id) -> Reply:
    return Reply(request.app.state.jobs.get(job_id))


@router.delete("/jobs/{job_id}", response_model=IndexingJob)
def cancel_job(request: Request, job_id: Id) -> Reply:
    """Stop it. What is indexed by then stays."""
    return Reply(request.app.state.jobs.cancel(job_id))
