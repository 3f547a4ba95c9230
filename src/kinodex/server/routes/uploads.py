"""Routes for a picture or clip that is sent once, and then searched by, traced and played by its id."""

from typing import Annotated

from fastapi import Path, Query, Request
from starlette.responses import Response

from kinodex.media.track_formats import FileTracks
from kinodex.server.file_replies import RangeHeader, picture_reply, video_reply
from kinodex.server.parameters import Seconds, strict_router
from kinodex.server.replies import Reply
from kinodex.server.requests import UPLOAD_BODY, TheLibrary, TheUploads, Upload
from kinodex.server.routes.media import GLANCING, preview_reply
from kinodex.server.uploads import UploadFacts

router = strict_router()
UploadId = Annotated[str, Path(pattern="^[0-9a-f]+$")]


@router.post("/uploads", response_model=UploadFacts, status_code=201, openapi_extra=UPLOAD_BODY)
def add_upload(uploads: TheUploads, file: Upload, name: Annotated[str, Query(max_length=1000)] = "") -> Reply:
    """Keep the body until the server stops, or until 16 later ones have come."""
    with GLANCING:
        return Reply(uploads.add(file, name), 201)


@router.get("/uploads/{upload_id}", response_model=UploadFacts)
def get_upload(uploads: TheUploads, upload_id: UploadId) -> Reply:
    with uploads.using(upload_id) as upload:
        return Reply(upload.facts)


@router.delete("/uploads/{upload_id}", response_model=UploadFacts)
def remove_upload(uploads: TheUploads, upload_id: UploadId) -> Reply:
    return Reply(uploads.remove(upload_id))


@router.get("/uploads/{upload_id}/still", response_class=Response)
def still_of_upload(
    library: TheLibrary, uploads: TheUploads, upload_id: UploadId, time: Seconds | None = None
) -> Response:
    """A JPEG of the picture, or of the video at `time` or else at its middle."""
    with uploads.using(upload_id) as upload, GLANCING:
        middle = (upload.facts.duration or 0) / 2
        return picture_reply(upload.picture or library.frame(upload.path, middle if time is None else time))


@router.get("/uploads/{upload_id}/tracks", response_model=FileTracks)
def tracks_of_upload(library: TheLibrary, uploads: TheUploads, upload_id: UploadId) -> Reply:
    with uploads.using(upload_id) as upload, GLANCING:
        return Reply(library.tracks(upload.path))


@router.get("/uploads/{upload_id}/media", response_class=Response)
def media_of_upload(uploads: TheUploads, upload_id: UploadId, range: RangeHeader = None) -> Response:
    with uploads.using(upload_id) as upload:
        return video_reply(upload.path, range, name=upload.facts.name)


@router.get("/uploads/{upload_id}/media/preview", response_class=Response)
def preview_of_upload(
    request: Request, uploads: TheUploads, upload_id: UploadId, start: Seconds, end: Seconds, range: RangeHeader = None
) -> Response:
    with uploads.using(upload_id) as upload:
        return preview_reply(request, upload.path, start, end, wanted=range)
