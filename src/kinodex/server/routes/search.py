"""Routes that ask the library something: search, describe and label."""

import threading
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from kinodex.cores import usable_cores
from kinodex.errors import UnreadableError
from kinodex.library import Library
from kinodex.library.labelling import ManifestRow
from kinodex.media.pictures import read_picture
from kinodex.search.describe import Passage, RankedCaption, Step
from kinodex.search.hits import Hit
from kinodex.search.labels import LabelledFile
from kinodex.server.replies import Reply
from kinodex.server.requests import UPLOAD_BODY, Id, TheLibrary, Upload, local_or_known

router = APIRouter()
# More at once would be no quicker, and each holds memory.
_SEARCHING = threading.Semaphore(usable_cores())


class Search(BaseModel):
    q: str | None = Field(None, description="A sentence. Words in quotes must be said, subtitled or in a name.")
    like: Id | None = Field(None, description="The `thumbnail_id` of a hit to find more of.")
    k: int | None = Field(None, ge=1, le=1000, description="How many hits: 10 unless given.")
    all: bool = Field(False, description="Every match, in place of `k`.")
    by: Literal["moment", "video"] = "moment"
    path: list[str] = Field([], max_length=100, description="Files and folders to keep to.")
    without: list[str] = Field([], max_length=10, description="What hits must not show.")
    then: list[str] = Field([], max_length=10, description="What must come after `q`, in order.")
    right: list[Id] = Field([], max_length=100, description="The `thumbnail_id` of each hit that is what is meant.")
    wrong: list[Id] = Field([], max_length=100, description="The same for hits that are not.")
    since: str | None = Field(None, max_length=100)
    until: str | None = Field(None, max_length=100)
    min_duration: str | None = Field(None, max_length=100)
    max_duration: str | None = Field(None, max_length=100)
    explain: bool = False

    def run(self, library: Library, **example: Any) -> Reply:
        options = self.model_dump(exclude={"q", "path"})
        with _SEARCHING:
            hits = library.search(self.q, local_or_known(library, self.path), **options, **example)
        if example and not self.q:
            hits = [replace(hit, query="upload") for hit in hits]
        return Reply(Hits(hits, len(hits)))


class Captions(BaseModel):
    video_id: Id
    captions: list[str] = Field(min_length=1, max_length=2000)


class LabelRequest(BaseModel):
    labels: list[str] = Field([], max_length=2000)
    path: list[str] = Field([], max_length=100, description="Files and folders to keep to.")


@dataclass
class Hits:
    hits: list[Hit]
    count: int


@dataclass
class LabelledFiles:
    files: list[LabelledFile]


@dataclass
class ManifestRows:
    files: list[ManifestRow]


@dataclass
class Profile:
    steps: list[Step]


@dataclass
class Description:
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


@router.get("/describe", response_model=Description)
def describe(library: TheLibrary, video_id: Id, quick: bool = True) -> Reply:
    """What a video shows and says. Without `quick`, it is captioned and transcribed first if need be."""
    return Reply(Description(library.describe(library.video(video_id).path, quick=quick)))


@router.post("/describe", response_model=RankedCaptions)
def rank_captions(library: TheLibrary, asked: Captions) -> Reply:
    """Your sentences or labels, ranked for a video."""
    return Reply(RankedCaptions(library.rank_captions(library.video(asked.video_id).path, asked.captions)))


@router.post("/label", response_model=LabelledFiles)
def label(library: TheLibrary, asked: LabelRequest) -> Reply:
    """The label that suits each indexed file, or none of them."""
    with _SEARCHING:
        return Reply(LabelledFiles(library.label(local_or_known(library, asked.path), asked.labels)))


@router.post("/manifest", response_model=ManifestRows)
def manifest(library: TheLibrary, asked: LabelRequest) -> Reply:
    """Each indexed file's facts and duplicate group, and its label if there are `labels`."""
    return Reply(ManifestRows(library.manifest(local_or_known(library, asked.path), asked.labels)))
