"""Routes that send pictures and video. Only what is indexed is sent, and only by its id."""

import io
import mimetypes
import re
import shutil
import threading
import zipfile
from collections.abc import Generator
from pathlib import Path
from tempfile import mkdtemp
from typing import Annotated, Literal

from fastapi import APIRouter, Header, HTTPException, Request
from pydantic import BaseModel, Field
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from kinodex.errors import KinodexError, NotFoundError
from kinodex.export.selection import Selection
from kinodex.export.sheet import still
from kinodex.files import storage
from kinodex.library import Library
from kinodex.media.clips import write_clip
from kinodex.search.hits import IndexedVideo
from kinodex.server.replies import Reply
from kinodex.server.requests import Id, Seconds, TheLibrary

router = APIRouter()
MAX_PREVIEW_SECONDS = 60
_KEPT_PREVIEWS = 64
_CHUNK_BYTES = 2**19
_TRANSCODING = threading.Lock()
Range = Annotated[str | None, Header(max_length=200)]


class Moment(BaseModel):
    video_id: Id
    start: Seconds
    end: Seconds
    query: str = ""


class Export(BaseModel):
    moments: list[Moment] = Field(min_length=1, max_length=1000)
    format: Literal["clips", "otio", "xml", "edl", "jpg", "csv", "jsonl", "parquet"]
    handles: Seconds = 0


@router.get("/videos/{video_id}", response_model=IndexedVideo)
def video(library: TheLibrary, video_id: Id) -> Reply:
    return Reply(library.video(video_id))


@router.get("/thumbnails/{thumbnail_id}", response_class=Response)
def thumbnail(library: TheLibrary, request: Request, thumbnail_id: Id, instance: str = "") -> Response:
    """A JPEG in the picture's own shape. It is there even if the file is offline."""
    with library.store.database.snapshot():
        still(library.store, thumbnail_id).save(jpeg := io.BytesIO(), "JPEG", quality=88)
    # Another library may be served at this address tomorrow, with the same ids.
    keeping = "private, max-age=86400, immutable" if instance == request.app.state.instance else "no-store"
    return Response(jpeg.getvalue(), media_type="image/jpeg", headers={"Cache-Control": keeping})


@router.get("/media/{video_id}", response_class=Response)
def media(library: TheLibrary, video_id: Id, range: Range = None) -> Response:
    """The file itself, by ranges."""
    path = _online(library, video_id).path
    kind = mimetypes.guess_type(path)[0] or ""
    return _File(path, kind if kind.startswith("video/") else "application/octet-stream", range)


@router.get("/media/{video_id}/preview", response_class=Response)
def preview(
    library: TheLibrary, request: Request, video_id: Id, start: Seconds, end: Seconds, range: Range = None
) -> Response:
    """Up to a minute of it as a small MP4 that any browser plays."""
    if not 0 < end - start <= MAX_PREVIEW_SECONDS:
        raise KinodexError(f"A preview ends after its start, and lasts {MAX_PREVIEW_SECONDS} s at most.")
    path, folder = _online(library, video_id).path, request.app.state.previews
    if not (file := folder / f"{video_id}-{start:.3f}-{end:.3f}.mp4").exists():
        with _TRANSCODING:
            if not file.exists():
                for old in sorted(folder.iterdir(), key=lambda each: each.stat().st_mtime)[:-_KEPT_PREVIEWS]:
                    old.unlink()
                write_clip(path, start, end, folder / "draft", preview=True)
                (folder / "draft").replace(file)
    return _File(str(file), "video/mp4", range)


@router.post("/export", response_class=Response)
def export(library: TheLibrary, asked: Export) -> Response:
    """The moments as one file to download, which is a ZIP if the format needs several."""
    chosen = [Selection(library.video(m.video_id).path, m.start, m.end, m.query) for m in asked.moments]
    folder = Path(mkdtemp(prefix="kinodex-export-"))
    try:
        target = folder / ("clips" if asked.format == "clips" else f"kinodex.{asked.format}")
        files = list(map(Path, library.export(chosen, target, handles=asked.handles)))
        if files != [target]:
            with zipfile.ZipFile(target := folder / "kinodex.zip", "w") as archive:
                for file in files:
                    archive.write(file, file.name)
        reply = _File(str(target), "application/octet-stream", None, leftovers=folder)
    except BaseException:
        shutil.rmtree(folder)
        raise
    reply.headers["Content-Disposition"] = f'attachment; filename="{target.name}"'
    return reply


def _online(library: Library, video_id: int) -> IndexedVideo:
    if not (found := library.video(video_id)).online:
        raise NotFoundError(f"The file is offline or has changed. Connect {found.drive}, or index it again.")
    return found


class _File(StreamingResponse):
    """A file or a URL, or one range of it. `leftovers` is a folder to remove, even if the client goes away."""

    def __init__(self, path: str, kind: str, wanted: str | None, leftovers: Path | None = None) -> None:
        size = storage.stamp(path)[0]
        first, stop, headers = 0, size, {"Accept-Ranges": "bytes", "Cache-Control": "no-store"}
        if asked := re.fullmatch(r"bytes=(?=-?\d)(\d*)-(\d*)", wanted or "", re.ASCII):
            low, high = asked.groups()
            first, stop = (int(low), min(int(high or size) + 1, size)) if low else (max(size - int(high), 0), size)
            if first >= stop:
                raise HTTPException(416, f"The file has {size} bytes.", {"Content-Range": f"bytes */{size}"})
            headers["Content-Range"] = f"bytes {first}-{stop - 1}/{size}"
        self._chunks, self._leftovers = _chunks(path, first, stop), leftovers
        super().__init__(self._chunks, 206 if asked else 200, headers | {"Content-Length": str(stop - first)}, kind)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._chunks.close()
            if self._leftovers:
                shutil.rmtree(self._leftovers)


def _chunks(path: str, first: int, stop: int) -> Generator[bytes, None, None]:
    with storage.open_file(path) as file:
        file.seek(first)
        while first < stop and (chunk := file.read(min(_CHUNK_BYTES, stop - first))):
            first += len(chunk)
            yield chunk
