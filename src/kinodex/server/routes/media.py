"""Routes that send pictures and video. Only what is indexed is sent, and only by its id."""

import io
import mimetypes
import re
import shutil
import threading
import zipfile
from collections.abc import Callable, Generator, Sequence
from enum import StrEnum
from pathlib import Path
from tempfile import mkdtemp
from typing import Annotated, Literal

from fastapi import APIRouter, Header, HTTPException, Request
from pydantic import BaseModel, Field
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from kinodex.export.formats import FORMATS, ExportFormat
from kinodex.export.selection import Selection, require_online
from kinodex.files import storage
from kinodex.library import Library
from kinodex.search.hits import IndexedVideo
from kinodex.server.replies import Reply
from kinodex.server.requests import Id, TheLibrary

router = APIRouter()
_KEPT_PREVIEWS = 64
_CHUNK_BYTES = 2**19
_TRANSCODING = threading.Lock()
_FormatName = StrEnum("_FormatName", [each.name for each in FORMATS])  # type: ignore[misc]
SecondsField = Annotated[float, Field(ge=0, le=1e7, allow_inf_nan=False)]
RangeHeader = Annotated[str | None, Header(max_length=200)]


class ChosenMoment(BaseModel):
    video_id: Id
    path: str = Field("", description="Which of the video's files to name, where it has several.")
    start: SecondsField
    end: SecondsField
    query: str = ""


class ExportRequest(BaseModel):
    moments: list[ChosenMoment] = Field(min_length=1, max_length=1000)
    format: _FormatName
    handles: SecondsField = 0
    alternatives: bool = False


@router.get("/videos/{video_id}", response_model=IndexedVideo)
def video(library: TheLibrary, video_id: Id) -> Reply:
    return Reply(library.video(video_id))


@router.get("/videos/{video_id}/transcript", response_class=Response)
def transcript(library: TheLibrary, video_id: Id, format: Literal["srt", "vtt"] = "vtt") -> Response:
    """What is said in the video, as a download."""
    return _download(lambda folder: Path(library.export_transcript(folder / f"kinodex.{format}", video_id)))


@router.get("/thumbnails/{thumbnail_id}", response_class=Response)
def thumbnail(library: TheLibrary, request: Request, thumbnail_id: Id, instance: str = "") -> Response:
    """A JPEG in the picture's own shape. It is there even if the file is offline."""
    jpeg = io.BytesIO()
    library.still(thumbnail_id).save(jpeg, "JPEG", quality=88)
    # Another library may be served at this address tomorrow, with the same ids.
    keeping = "private, max-age=86400, immutable" if instance == request.app.state.instance else "no-store"
    return Response(jpeg.getvalue(), media_type="image/jpeg", headers={"Cache-Control": keeping})


@router.get("/media/{video_id}", response_class=Response)
def media(library: TheLibrary, video_id: Id, range: RangeHeader = None) -> Response:
    """The file itself, by ranges."""
    found = library.video(video_id)
    require_online(found)
    kind = mimetypes.guess_type(found.path)[0] or ""
    return _File(found.path, kind=kind if kind.startswith("video/") else "application/octet-stream", wanted=range)


@router.get("/media/{video_id}/preview", response_class=Response)
def preview(
    library: TheLibrary,
    request: Request,
    video_id: Id,
    start: SecondsField,
    end: SecondsField,
    range: RangeHeader = None,
) -> Response:
    """Up to a minute of it as a small MP4 that any browser plays."""
    folder = request.app.state.previews
    file = folder / f"{video_id}-{start:.3f}-{end:.3f}.mp4"
    if not file.exists():
        with _TRANSCODING:
            if not file.exists():
                for old in sorted(folder.iterdir(), key=lambda each: each.stat().st_mtime)[:-_KEPT_PREVIEWS]:
                    old.unlink()
                library.preview(video_id, start, end, file)
    return _File(str(file), kind="video/mp4", wanted=range)


@router.get("/export/formats", response_model=list[ExportFormat])
def export_formats() -> Reply:
    return Reply(FORMATS)


@router.post("/export", response_class=Response)
def export(library: TheLibrary, asked: ExportRequest) -> Response:
    """The moments as one file to download, which is a ZIP for clips."""
    chosen = [_selection(library, moment) for moment in asked.moments]

    def write(folder: Path) -> Path:
        target = folder / ("clips" if asked.format == "clips" else f"kinodex.{asked.format}")
        files = library.export(chosen, target, handles=asked.handles, alternatives=asked.alternatives)
        return _zipped(files, folder / "kinodex.zip") if target.is_dir() else target

    return _download(write)


def _selection(library: Library, moment: ChosenMoment) -> Selection:
    """The id says which video it is. A path only chooses among that video's own."""
    found = library.video(moment.video_id)
    path = moment.path if moment.path in found.paths else found.path
    return Selection(path=path, start=moment.start, end=moment.end, query=moment.query, video_id=found.id)


def _zipped(files: Sequence[str], target: Path) -> Path:
    with zipfile.ZipFile(target, "w") as archive:
        for file in files:
            archive.write(file, Path(file).name)
    return target


def _download(write: Callable[[Path], Path]) -> Response:
    """The file that `write` makes in a folder, which lasts as long as the reply."""
    folder = Path(mkdtemp(prefix="kinodex-export-"))
    try:
        file = write(folder)
        reply = _File(str(file), kind="application/octet-stream", wanted=None, leftovers=folder)
    except BaseException:
        shutil.rmtree(folder)
        raise
    reply.headers["Content-Disposition"] = f'attachment; filename="{file.name}"'
    return reply


class _File(StreamingResponse):
    """A file or a URL, or one range of it. `leftovers` is a folder to remove, even if the client goes away."""

    def __init__(self, path: str, *, kind: str, wanted: str | None, leftovers: Path | None = None) -> None:
        size = storage.stamp(path)[0]
        part = _byte_range(wanted or "", size)
        first, stop = part or (0, size)
        headers = {"Accept-Ranges": "bytes", "Cache-Control": "no-store", "Content-Length": str(stop - first)}
        if part:
            headers["Content-Range"] = f"bytes {first}-{stop - 1}/{size}"
        self._chunks = _chunks(path, first, stop)
        self._leftovers = leftovers
        super().__init__(self._chunks, status_code=206 if part else 200, headers=headers, media_type=kind)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._chunks.close()
            if self._leftovers:
                shutil.rmtree(self._leftovers)


def _byte_range(header: str, size: int) -> tuple[int, int] | None:
    asked = re.fullmatch(r"bytes=(?=-?\d)(\d*)-(\d*)", header, re.ASCII)
    if asked is None:
        return None
    low, high = asked.groups()
    first = int(low) if low else max(size - int(high), 0)
    stop = min(int(high) + 1, size) if low and high else size
    if first >= stop:
        raise HTTPException(416, f"The file has {size} bytes.", {"Content-Range": f"bytes */{size}"})
    return first, stop


def _chunks(path: str, first: int, stop: int) -> Generator[bytes, None, None]:
    with storage.open_file(path) as file:
        file.seek(first)
        while first < stop:
            chunk = file.read(min(_CHUNK_BYTES, stop - first))
            if not chunk:
                return
            first += len(chunk)
            yield chunk
