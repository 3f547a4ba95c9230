"""Checksums of an export's files, block by block, so that whatever is read from it can be checked as it is read."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import xxhash

MANIFEST_FILE = "manifest.txt"
# A query reads a few rows of a table of hundreds of megabytes, and checks only the blocks that they lie in.
_BLOCK_BYTES = 64 * 1024
_DIGITS = 16


class DamagedFileError(Exception):
    """A file of an export is missing, or is not what was written."""


@dataclass(frozen=True)
class Manifest:
    sizes: dict[str, int]
    """By each file's path below the export's folder."""
    checksums: dict[str, str]
    """Those of each file's blocks, one after another."""
    import_path: str | None
    """Where the code of a researcher's own method was, should it have to be exported again."""

    @classmethod
    def of(cls, folder: Path, import_path: str | None) -> Self:
        """Compiled graphs are left out, since they come and go, and carry their own checksums."""
        files = {
            file.relative_to(folder).as_posix(): file
            for file in sorted(folder.rglob("*"))
            if file.is_file() and file.parent.suffix != ".compiled"
        }
        return cls(
            sizes={name: file.stat().st_size for name, file in files.items()},
            checksums={name: "".join(map(_checksum, _blocks(file))) for name, file in files.items()},
            import_path=import_path,
        )

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None if it is missing, or is damaged itself."""
        try:
            checksum, _, body = (folder / MANIFEST_FILE).read_bytes().partition(b"\n")
        except OSError:
            return None
        return cls(**json.loads(body)) if checksum == _checksum(body).encode() else None

    def save(self, folder: Path) -> None:
        body = json.dumps(asdict(self)).encode()
        (folder / MANIFEST_FILE).write_bytes(_checksum(body).encode() + b"\n" + body)

    def has_sizes(self, folder: Path) -> bool:
        """A check that reads nothing."""
        try:
            return all((folder / name).stat().st_size == size for name, size in self.sizes.items())
        except OSError:
            return False

    def is_intact(self, folder: Path, name: str) -> bool:
        try:
            return "".join(map(_checksum, _blocks(folder / name))) == self.checksums[name]
        except OSError:
            return False

    def read(self, folder: Path, name: str, start: int = 0, stop: int | None = None) -> bytes:
        """Bytes of a file. Raises `DamagedFileError` unless they are as they were written."""
        stop = self.sizes[name] if stop is None else min(stop, self.sizes[name])
        first = start // _BLOCK_BYTES
        last = -(-stop // _BLOCK_BYTES)
        try:
            with (folder / name).open("rb") as file:
                file.seek(first * _BLOCK_BYTES)
                blocks = [file.read(_BLOCK_BYTES) for _ in range(first, last)]
        except OSError as error:
            raise DamagedFileError(name) from error
        if "".join(map(_checksum, blocks)) != self.checksums[name][first * _DIGITS : last * _DIGITS]:
            raise DamagedFileError(name)
        skipped = first * _BLOCK_BYTES
        return b"".join(blocks)[start - skipped : stop - skipped]


def _blocks(file: Path) -> Iterator[bytes]:
    with file.open("rb") as opened:
        yield from iter(lambda: opened.read(_BLOCK_BYTES), b"")


def _checksum(block: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(block)
