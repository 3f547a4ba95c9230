"""Routes that look after the library: its state, the folders that could be added, and indexing jobs."""

import os
from collections import Counter
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from kinodex import extras
from kinodex.errors import KinodexError
from kinodex.files import storage
from kinodex.files.kinds import looks_like_video
from kinodex.files.storage import absolute
from kinodex.indexing.report import FileStatus, State
from kinodex.media.types import EffortName
from kinodex.server.jobs import Job
from kinodex.server.replies import Reply
from kinodex.server.requests import Id, TheLibrary, local_or_known

router = APIRouter()
_MOST_FOLDERS = 2000


class Indexing(BaseModel):
    paths: list[str] = Field([], max_length=1000, description="With none, all that were indexed before.")
    effort: EffortName | None = None
    speech: bool = False
    narrate: bool = False


@dataclass
class Overview:
    folder: str
    model: str | None
    videos: int
    seconds: float
    roots: list[str]
    can_transcribe: bool
    instance: str
    """New each time the server starts. A thumbnail that is asked for with it may be cached."""


@dataclass
class Statuses:
    counts: dict[str, int]
    files: list[FileStatus]


@dataclass
class Folder:
    path: str
    parent: str | None
    folders: list[str]
    videos: int


@dataclass
class JobList:
    jobs: list[Job]


@router.get("/library", response_model=Overview)
def overview(library: TheLibrary, request: Request) -> Reply:
    """Totals that are quick at any size."""
    store, can_transcribe = library.store, extras.is_installed("speech")
    totals, roots = store.videos.totals(), store.roots.all()[:_MOST_FOLDERS]
    return Reply(
        Overview(str(library.folder), library.model_name, *totals, roots, can_transcribe, request.app.state.instance)
    )


@router.get("/status", response_model=Statuses)
def status(
    library: TheLibrary,
    state: Annotated[list[State], Query()] = [],  # noqa: B006
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=0, le=100_000)] = 1000,
) -> Reply:
    """Each file's state and its reason, and how many files are in each state."""
    files = library.status()
    chosen = [file for file in files if not state or file.state in state]
    return Reply(Statuses(dict(Counter(file.state for file in files)), chosen[offset : offset + limit]))


@router.get("/folders", response_model=Folder)
def folders(path: str = "~") -> Reply:
    """The folders in a folder of this machine, to choose one to index. No file is named."""
    try:
        with os.scandir(folder := absolute(path or "~")) as listing:
            entries = [entry for entry in listing if not entry.name.startswith(".")]
    except OSError as error:
        raise KinodexError(f"Cannot list {path}: {error.strerror}.") from error
    inside = sorted((entry.path for entry in entries if os.path.isdir(entry)), key=str.casefold)[:_MOST_FOLDERS]
    parent = os.path.dirname(folder)
    return Reply(
        Folder(folder, parent if parent != folder else None, inside, sum(looks_like_video(e.name) for e in entries))
    )


@router.post("/jobs", response_model=Job, status_code=202)
def start_job(library: TheLibrary, request: Request, asked: Indexing) -> Reply:
    """Start indexing. What is ready can be searched meanwhile."""
    for path in local_or_known(library, asked.paths):
        storage.require(path and absolute(path))
    if asked.speech:
        extras.require("speech", "transcribe")
    if asked.narrate:
        extras.require("torch", "caption")
    return Reply(request.app.state.jobs.start(asked.paths, **asked.model_dump(exclude={"paths"})), 202)


@router.get("/jobs", response_model=JobList)
def list_jobs(request: Request) -> Reply:
    """The latest few, oldest first."""
    return Reply(JobList(request.app.state.jobs.all()))


@router.get("/jobs/{job_id}", response_model=Job)
def get_job(request: Request, job_id: Id) -> Reply:
    return Reply(request.app.state.jobs.get(job_id))


@router.delete("/jobs/{job_id}", response_model=Job)
def cancel_job(request: Request, job_id: Id) -> Reply:
    """Stop it. What is indexed by then stays."""
    return Reply(request.app.state.jobs.cancel(job_id))
