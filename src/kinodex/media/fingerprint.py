"""Hashes that tell whether two files hold the same bytes."""

import errno
import hashlib
import io
import os
from collections.abc import Callable

import xxhash

_PROBE_BYTES = 16 * 1024
_CATCH_UP_BYTES = 1024 * 1024


def sampled_digest(path: str) -> bytes:
    """A hash of the size and three small pieces. Equal ones suggest equal files; `full_digest` confirms."""
    with open(path, "rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        digest = xxhash.xxh3_128(str(size).encode())
        piece = min(_PROBE_BYTES, size // 64 + 1)
        for offset in (0, size // 2, max(size - piece, 0)):
            file.seek(offset)
            digest.update(file.read(piece))
    return digest.digest()


def full_digest(path: str | os.PathLike[str]) -> bytes:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).digest()


class HashingFile(io.FileIO):
    """A file that works out its `full_digest` from the reads of whoever uses it, to spare a second pass."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._digest = xxhash.xxh3_128()
        self._hashed_bytes = 0

    def read(self, size: int | None = -1, /) -> bytes:
        position = self.tell()
        # Demuxers hop over small boxes and padding; a long jump is a visit to an index, and they will be back.
        if 0 < position - self._hashed_bytes <= _CATCH_UP_BYTES:
            self.seek(self._hashed_bytes)
            self.read(position - self._hashed_bytes)
            self.seek(position)
        data = super().read(size)
        if position <= self._hashed_bytes < position + len(data):
            self._digest.update(memoryview(data)[self._hashed_bytes - position :])
            self._hashed_bytes = position + len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        try:
            return super().seek(offset, whence)
        except OSError as error:
            # A damaged header can ask for an impossible place. FFmpeg copes with a refusal, but not with an exception.
            if error.errno != errno.EINVAL:
                raise
            return -errno.EINVAL

    def finish(self, heartbeat: Callable[[], None]) -> bytes:
        """Read whatever is left, and give the digest."""
        self.seek(self._hashed_bytes)
        while self.read(_CATCH_UP_BYTES):
            heartbeat()
        return self._digest.digest()
