"""Replies that are files: pictures, videos by ranges, and downloads."""

import io
import re
import shutil
from collections.abc import Callable, Generator
from pathlib import Path
from tempfile import mkdtemp
from typing import Annotated

from fastapi import Header, HTTPException
from PIL import Image
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from kinodex.files import storage
from kinodex.files.kinds import suffix_of

RangeHeader = Annotated[str | None, Header(max_length=200)]
_CHUNK_BYTES = 2**19
_UNTYPED = "application/octet-stream"
# Those that a browser may play. The system's own table differs from one machine to the next.
_VIDEO_TYPES = {
    ".m4v": "video/mp4",
    ".mkv": "video/x-matroska",
    ".mov": "video/quicktime",
    ".mp4": "video/mp4",
    ".ogv": "video/ogg",
    ".webm": "video/webm",
}


def jpeg_of(picture: Image.Image) -> bytes:
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", quality=88)
    return jpeg.getvalue()


def picture_reply(picture: Image.Image) -> Response:
    return Response(jpeg_of(picture), media_type="image/jpeg")


def video_reply(path: str, wanted: str | None, *, name: str = "") -> Response:
    """Its type goes by the ending of `name`, or else of `path`."""
    return _FileReply(path, kind=_VIDEO_TYPES.get(suffix_of(name or path), _UNTYPED), wanted=wanted)


def download(write: Callable[[Path], Path]) -> Response:
    """The file that `write` makes in a folder, which lasts as long as the reply."""
    folder = Path(mkdtemp(prefix="kinodex-export-"))
    try:
        file = write(folder)
        reply = _FileReply(str(file), kind=_UNTYPED, wanted=None, leftovers=folder)
    except BaseException:
        shutil.rmtree(folder)
        raise
    reply.headers["Content-Disposition"] = f'attachment; filename="{file.name}"'
    return reply


class _FileReply(StreamingResponse):
    """A file or a URL, or one range of it. `leftovers` is a folder to remove, even if the client goes away."""

    def __init__(self, path: str, *, kind: str, wanted: str | None, leftovers: Path | None = None) -> None:
        size = storage.stamp(path)[0]
        part = _byte_range(wanted or "", size)
        first, stop = part or (0, size)
        headers = {"Accept-Ranges": "bytes", "Content-Length": str(stop - first)}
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


def _chunks(path: str, first: int, stop: int) -> Generator[bytes]:
    with storage.open_file(path) as file:
        file.seek(first)
        while first < stop:
            chunk = file.read(min(_CHUNK_BYTES, stop - first))
            if not chunk:
                return
            first += len(chunk)
            yield chunk
