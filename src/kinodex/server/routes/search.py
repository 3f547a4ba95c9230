"""Routes that ask the library something: search, describe and label."""

import threading
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from fastapi import Query
from PIL import Image
from pydantic import Field

from kinodex.cores import usable_cores
from kinodex.errors import KinodexError
from kinodex.library import Library
from kinodex.library.labelling import ManifestRow
from kinodex.library.searching import hit_count
from kinodex.media.camera_moves import Camera
from kinodex.search.describe import Passage, RankedCaption, Step
from kinodex.search.hits import Hit, ShotSize
from kinodex.search.labels import LabelledFile
from kinodex.server.parameters import Id, Limit, Offset, Paging, Parameters, strict_router
from kinodex.server.replies import Reply
from kinodex.server.requests import UPLOAD_BODY, TheLibrary, TheUploads, Upload, local_or_known
from kinodex.server.uploads import picture_or_none

router = strict_router()
# More at once would be no quicker, and each holds memory.
_SEARCHING = threading.Semaphore(usable_cores())


class Search(Parameters):
    text: str | None = Field(None, description="A sentence. Words in quotes must be said, on screen or in a name.")
    like: Id | None = Field(None, description="The `thumbnail_id` of a hit to find more of.")
    k: int | None = Field(None, ge=1, le=1000, description="How many hits: 10 unless given.")
    all: bool = Field(False, description="Every match, in place of `k`.")
    offset: Offset = 0
    limit: Limit | None = Field(None, description="With `all`, the most to give. `count` still counts them all.")
    by: Literal["moment", "video"] = "moment"
    paths: list[str] = Field([], description="Files and folders to keep to.")
    without: list[str] = Field([], max_length=10, description="What hits must not show.")
    then: list[str] = Field([], max_length=10, description="What must come after `text`, in order.")
    right: list[Id] = Field([], max_length=100, description="The `thumbnail_id` of each hit that is what is meant.")
    wrong: list[Id] = Field([], max_length=100, description="The same for hits that are not.")
    person: list[str] = Field([], max_length=10, description="Who must be seen: names, or the ids of groups.")
    camera: Camera | None = None
    shot: ShotSize | None = None
    since: str | None = Field(None, max_length=100)
    until: str | None = Field(None, max_length=100)
    min_duration: str | None = Field(None, max_length=100)
    max_duration: str | None = Field(None, max_length=100)
    explain: bool = False

    def run(self, library: Library, **example: Any) -> Reply:
        if self.limit is not None and not self.all:
            raise KinodexError("`limit` goes with `all`. Give `k` for the size of a page.")
        options = self.model_dump(include=Search.model_fields.keys() - {"paths", "offset", "limit"})
        # With `all`, those that are skipped are still counted.
        skipped = 0 if self.all else self.offset
        with _SEARCHING:
            hits = library.search(paths=local_or_known(library, self.paths), offset=skipped, **options, **example)
        if example and not self.text:
            hits = [replace(hit, query="upload") for hit in hits]
        page = hits[self.offset - skipped :][: self.limit]
        more = self.offset + len(page) < len(hits) if self.all else len(hits) == hit_count(self.k, all=False)
        return Reply(Hits(hits=page, count=len(hits), offset=self.offset, more=more))


class SearchByKeptUpload(Search):
    upload: str | None = Field(None, description="The id of a picture or clip that was sent to `/uploads`.")


class Captions(Parameters):
    video_id: Id
    captions: list[str] = Field(min_length=1, max_length=2000)


class LabelRequest(Paging):
    labels: list[str] = Field([], max_length=2000)
    paths: list[str] = Field([], description="Files and folders to keep to.")


@dataclass
class Hits:
    hits: list[Hit]
    count: int
    """Of `hits`; but with `all`, of all the matches."""
    offset: int
    more: bool
    """Whether a later page may have hits."""


@dataclass
class LabelledFiles:
    files: list[LabelledFile]
    count: int


@dataclass
class ManifestRows:
    files: list[ManifestRow]
    count: int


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
def search(library: TheLibrary, uploads: TheUploads, asked: Annotated[SearchByKeptUpload, Query()]) -> Reply:
    """The moments or videos that best match."""
    if asked.upload is None:
        return asked.run(library)
    with uploads.using(asked.upload) as upload:
        return asked.run(library, **_example(upload.picture, upload.path))


@router.post("/search", response_model=Hits, openapi_extra=UPLOAD_BODY)
def search_by_body(library: TheLibrary, file: Upload, asked: Annotated[Search, Query()]) -> Reply:
    """The same, for a picture or a clip sent as the body."""
    return asked.run(library, **_example(picture_or_none(library, file), file))


@router.get("/profile", response_model=Profile)
def profile(
    library: TheLibrary,
    uploads: TheUploads,
    video_id: Id,
    text: str | None = None,
    like: Id | None = None,
    upload: str | None = None,
) -> Reply:
    """How well each part of one video matches."""
    if upload is None:
        return Reply(Profile(library.profile(video_id, text, like=like)))
    with uploads.using(upload) as kept, _SEARCHING:
        return Reply(Profile(library.profile(video_id, text, like=like, **_example(kept.picture, kept.path))))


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
        files = library.label(local_or_known(library, asked.paths), asked.labels)
    return Reply(LabelledFiles(asked.page_of(files), len(files)))


@router.post("/manifest", response_model=ManifestRows)
def manifest(library: TheLibrary, asked: LabelRequest) -> Reply:
    """Each indexed file's facts and duplicate group, and its label if there are `labels`."""
    files = library.manifest(local_or_known(library, asked.paths), asked.labels)
    return Reply(ManifestRows(asked.page_of(files), len(files)))


def _example(picture: Image.Image | None, path: str) -> dict[str, Any]:
    return {"clip": path} if picture is None else {"image": picture}
