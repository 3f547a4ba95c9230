"""What the routes are given: the library, paths and uploads."""

import os
from collections.abc import AsyncIterator, Iterable
from tempfile import TemporaryDirectory
from typing import Annotated

import anyio
from fastapi import Depends, HTTPException, Request
from starlette.requests import ClientDisconnect

from kinodex.errors import KinodexError
from kinodex.files import storage
from kinodex.library import Library
from kinodex.server import guard
from kinodex.server.uploads import Uploads, called_the_upload

UPLOAD_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


async def _library(request: Request) -> Library:
    return request.app.state.library


async def _uploads(request: Request) -> Uploads:
    return request.app.state.uploads


async def _upload(request: Request) -> AsyncIterator[str]:
    """The body as a file, which is gone once the request is answered."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "Send the file itself as the body, not a form: curl --data-binary @FILE.")
    with TemporaryDirectory(prefix="kinodex-upload-") as folder:
        path = os.path.join(os.path.realpath(folder), "upload")
        await _save_body(request, path)
        with called_the_upload(path):
            yield path


async def _save_body(request: Request, path: str) -> None:
    size = 0
    try:
        async with await anyio.open_file(path, "wb") as file:
            async for part in request.stream():
                size += len(part)
                if size > guard.MAX_UPLOAD_BYTES:
                    raise HTTPException(413, f"The upload is past the limit of {guard.MAX_UPLOAD_BYTES // 2**20:,} MB.")
                await file.write(part)
    except ClientDisconnect:
        raise HTTPException(400, "The upload broke off.") from None


TheLibrary = Annotated[Library, Depends(_library)]
TheUploads = Annotated[Uploads, Depends(_uploads)]
Upload = Annotated[str, Depends(_upload, scope="function")]


def local_or_known(library: Library, paths: Iterable[str]) -> list[str]:
    """A request must not send the server, and its credentials, to a URL that its user never named."""
    paths = list(paths)
    for path in paths:
        if storage.is_url(path) and not (path.isprintable() and library.knows(path)):
            raise KinodexError("A new URL is taken only on the command line: kinodex index URL.")
    return paths
