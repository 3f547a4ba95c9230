"""Pictures and videos that were sent as queries."""

import os
import secrets
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from PIL import Image

from kinodex.errors import KinodexError, NotFoundError, UnsuitableError
from kinodex.library import Library

_KEPT = 16
_KEPT_BYTES = 2 * 2**30
_PICTURE_SIDE = 1600


@dataclass(frozen=True)
class UploadFacts:
    id: str
    name: str
    kind: Literal["picture", "video"]
    width: int
    """A picture's is as it is kept, which may be smaller than it came."""
    height: int
    duration: float | None


@dataclass(frozen=True)
class KeptUpload:
    facts: UploadFacts
    path: str
    size: int
    picture: Image.Image | None


class Uploads:
    """The latest few, so that a search by one can be repeated, narrowed and paged without sending it again."""

    def __init__(self, library: Library, folder: Path) -> None:
        self._library = library
        self._folder = folder
        self._lock = threading.Lock()
        self._kept: OrderedDict[str, KeptUpload] = OrderedDict()

    def add(self, file: str, name: str) -> UploadFacts:
        """The file is moved."""
        upload_id = secrets.token_hex(8)
        picture = picture_or_none(self._library, file)
        if picture:
            picture.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
            width, height = picture.size
            duration = None
        else:
            tracks = self._library.tracks(file)
            width, height = tracks.width, tracks.height
            duration = tracks.duration
        kind: Literal["picture", "video"] = "picture" if picture else "video"
        facts = UploadFacts(id=upload_id, name=name, kind=kind, width=width, height=height, duration=duration)
        path = str(self._folder / f"upload-{upload_id}")
        os.replace(file, path)
        with self._lock:
            self._kept[upload_id] = KeptUpload(facts=facts, path=path, size=os.path.getsize(path), picture=picture)
            while len(self._kept) > _KEPT or sum(each.size for each in self._kept.values()) > _KEPT_BYTES:
                self._drop(next(iter(self._kept)))
        return facts

    @contextmanager
    def using(self, upload_id: str) -> Iterator[KeptUpload]:
        with self._lock:
            upload = self._get(upload_id)
            self._kept.move_to_end(upload_id)
        with called_the_upload(upload.path):
            yield upload

    def remove(self, upload_id: str) -> UploadFacts:
        with self._lock:
            facts = self._get(upload_id).facts
            self._drop(upload_id)
        return facts

    def _get(self, upload_id: str) -> KeptUpload:
        if upload_id not in self._kept:
            raise NotFoundError("That picture or clip is no longer kept. Give it again.")
        return self._kept[upload_id]

    def _drop(self, upload_id: str) -> None:
        # Windows refuses while it is being read. It then goes with the folder.
        with suppress(OSError):
            os.unlink(self._kept.pop(upload_id).path)


def picture_or_none(library: Library, file: str) -> Image.Image | None:
    """None if it is no picture, and so may be a video."""
    try:
        return library.picture(file)
    except UnsuitableError:
        return None


@contextmanager
def called_the_upload(path: str) -> Iterator[None]:
    """In errors, since its path here means nothing to whoever sent it."""
    try:
        yield
    except KinodexError as error:
        raise type(error)(str(error).replace(f"picture {path}", "picture").replace(path, "the upload")) from error
