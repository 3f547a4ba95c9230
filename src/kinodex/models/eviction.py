"""Removing the exports that nothing will use again."""

import json
import os
import shutil
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from filelock import BaseFileLock

ORIGIN_FILE = "origin.json"
"""What an export is of. The file's time is that of its last use."""
_IDLE_SECONDS = 90 * 24 * 3600


@dataclass(frozen=True)
class Origin:
    """Of the exports that share one, only the newest is of any use."""

    name: str
    part: str
    machine: str

    @classmethod
    def of(cls, folder: Path) -> Self | None:
        try:
            return cls(**json.loads((folder / ORIGIN_FILE).read_bytes()))
        except OSError, TypeError, ValueError:
            return None

    def note_use(self, folder: Path) -> None:
        """A cache that is read-only keeps no note."""
        with suppress(OSError):
            if self.of(folder) == self:
                (folder / ORIGIN_FILE).touch()
            else:
                (folder / ORIGIN_FILE).write_text(json.dumps(asdict(self)))


def lock_of(folder: Path) -> BaseFileLock:
    """Whoever makes or removes an export holds this."""
    from filelock import FileLock

    return FileLock(folder.resolve().with_suffix(".lock"))


def remove_outdated(current: Path) -> None:
    """Among the neighbours of an export that is in use. One that another process is making is left alone."""
    origin = Origin.of(current)
    for folder in current.parent.glob("[0-9a-f]" * len(current.name)):
        with suppress(OSError):
            if folder != current and not folder.is_symlink() and _is_outdated(folder, origin):
                with lock_of(folder).acquire(blocking=False):
                    shutil.rmtree(folder)
                folder.with_suffix(".lock").unlink(missing_ok=True)


def _is_outdated(folder: Path, replaced: Origin | None) -> bool:
    origin = Origin.of(folder)
    if origin is None or origin == replaced:
        return True
    if os.path.isabs(origin.name) and not os.path.exists(origin.name) and os.path.isdir(os.path.dirname(origin.name)):
        # The model's folder was deleted, rather than its drive unplugged.
        return True
    # A rescorer's export is small, and making it again may take code that is no longer at hand.
    return origin.part != "rescorer" and time.time() - (folder / ORIGIN_FILE).stat().st_mtime > _IDLE_SECONDS
