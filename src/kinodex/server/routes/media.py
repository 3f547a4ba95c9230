"""Routes that send pictures and video. Only what is indexed is sent, and only by its id."""

import threading
from pathlib import Path
from typing import Annotated

import anyio.from_thread
from fastapi import HTTPException, Query, Request
from starlette.responses import Response

from kinodex.library.viewing import VideoDetails
from kinodex.media.track_formats import FileTracks
from kinodex.server.file_replies import RangeHeader, picture_reply, video_reply
from kinodex.server.parameters import Id, Seconds, strict_router
from kinodex.server.replies import Reply
from kinodex.server.requests import TheLibrary

router = strict_router()
# Each takes a worker, and a page may ask for dozens at once.
GLANCING = threading.Semaphore(2)


@router.get("/videos/{video_id}", response_model=VideoDetails)
def video(library: TheLibrary, video_id: Id, path: str = "") -> Reply:
    """One video's facts, and why it cannot be opened if it cannot. `path` chooses among its files."""
    return Reply(library.details(video_id, path))


@router.get("/videos/{video_id}/tracks", response_model=FileTracks)
def tracks(library: TheLibrary, video_id: Id) -> Reply:
    """The formats of its picture, sound and subtitles, read from the file."""
    with GLANCING:
        return Reply(library.tracks(video_id))


@router.get("/videos/{video_id}/frame", response_class=Response)
def frame(
    library: TheLibrary, video_id: Id, time: Seconds, side: Annotated[int, Query(ge=16, le=4096)] = 1024
) -> Response:
    """A JPEG of the frame at that time, or of the nearest thumbnail if the file is offline."""
    with GLANCING:
        return picture_reply(library.frame(video_id, time, side=side))


@router.get("/thumbnails/{thumbnail_id}", response_class=Response)
def thumbnail(library: TheLibrary, request: Request, thumbnail_id: Id, instance: str = "") -> Response:
    """A JPEG in the picture's own shape. It is there even if the file is offline."""
    reply = picture_reply(library.still(thumbnail_id))
    # Another library may be served at this address tomorrow, with the same ids.
    if instance == request.app.state.instance:
        reply.headers["Cache-Control"] = "private, max-age=86400, immutable"
    return reply


@router.get("/media/{video_id}", response_class=Response)
def media(library: TheLibrary, video_id: Id, range: RangeHeader = None) -> Response:
    """The file itself, by ranges."""
    return video_reply(library.online_path(video_id), range)


@router.get("/media/{video_id}/preview", response_class=Response)
def preview(request: Request, video_id: Id, start: Seconds, end: Seconds, range: RangeHeader = None) -> Response:
    """Up to a minute of it as a small MP4 that any browser plays."""
    return preview_reply(request, video_id, start, end, wanted=range)


def preview_reply(request: Request, video: int | str, start: float, end: float, *, wanted: str | None) -> Response:
    def write(file: Path) -> None:
        # Dragging through a video asks for many, and waits for the last alone.
        if anyio.from_thread.run(request.is_disconnected):
            raise HTTPException(400, "The request broke off.")
        request.app.state.library.preview(video, start, end, file)

    key = (video, round(start, 3), round(end, 3))
    return video_reply(str(request.app.state.previews.file(key, write)), wanted)
