"""Hashes that tell whether two files hold the same bytes."""

import errno
import io
import os
from collections.abc import Callable
from contextlib import nullcontext

import xxhash

from kinodex.files import storage

_PROBE_BYTES = 16 * 1024
_CATCH_UP_BYTES = 1024 * 1024


def sampled_digest(path: str) -> bytes:
    """A hash of the size and three small pieces. Equal ones suggest equal files; `full_digest` confirms."""
    with HashingFile(path, hashing=False, read_ahead=False) as file:
        digest = xxhash.xxh3_128(str(file.size).encode())
        piece = min(_PROBE_BYTES, file.size // 64 + 1)
        for offset in (0, file.size // 2, max(file.size - piece, 0)):
            file.seek(offset)
            digest.update(file.read(piece))
    return digest.digest()


def full_digest(path: str | os.PathLike[str]) -> bytes:
    with HashingFile(os.fspath(path)) as file:
        return file.finish(lambda: None)


class HashingFile(io.RawIOBase):
    """A file that works out its `full_digest` from the reads of whoever uses it, to spare a second pass."""

    def __init__(self, path: str, *, hashing: bool = True, read_ahead: bool = True) -> None:
        self.name = path
        self._hashing = hashing
        self._file = storage.open_file(path, read_ahead=read_ahead)
        self.size = self._file.seek(0, os.SEEK_END)
        self._file.seek(0)
        self._digest = xxhash.xxh3_128()
        self._hashed_bytes = 0

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._file.tell()

    def read(self, size: int = -1, /) -> bytes:
        position = self.tell()
        # Demuxers hop over small boxes and padding; a long jump is a visit to an index, and they will be back.
        if self._hashing and 0 < position - self._hashed_bytes <= _CATCH_UP_BYTES:
            self.seek(self._hashed_bytes)
            self.read(position - self._hashed_bytes)
            self.seek(position)
        with storage.remote(self.name) if storage.is_url(self.name) else nullcontext():
            data = self._file.read(size)
        if self._hashing and position <= self._hashed_bytes < position + len(data):
            self._digest.update(memoryview(data)[self._hashed_bytes - position :])
            self._hashed_bytes = position + len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError) as error:
            # A damaged header can ask for an impossible place. FFmpeg copes with a refusal, but not with an exception.
            if getattr(error, "errno", errno.EINVAL) != errno.EINVAL:
                raise
            return -errno.EINVAL

    def finish(self, heartbeat: Callable[[], None]) -> bytes:
        """Read whatever is left, and give the digest."""
        self.seek(self._hashed_bytes)
        while self.read(_CATCH_UP_BYTES):
            heartbeat()
        return self._digest.digest()
