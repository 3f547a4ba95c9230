"""Previews that were made lately, since a browser asks for each several times."""

import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

_KEPT = 64


class PreviewCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._files: OrderedDict[Hashable, Path] = OrderedDict()
        self._being_made: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
        # Two, for the two sides of a comparison, or for the piece after the one that plays.
        self._transcoding = threading.Semaphore(2)

    def file(self, key: Hashable, write: Callable[[Path], object]) -> Path:
        """`write` makes it, unless it is there."""
        with self._lock:
            making = self._being_made.setdefault(key, threading.Lock())
        with making:
            with self._lock:
                if key in self._files:
                    self._files.move_to_end(key)
                    return self._files[key]
            file = self._folder / f"preview-{secrets.token_hex(8)}.mp4"
            with self._transcoding:
                write(file)
            self._keep(key, file)
            return file

    def _keep(self, key: Hashable, file: Path) -> None:
        with self._lock:
            self._files[key] = file
            if len(self._files) > _KEPT:
                _, oldest = self._files.popitem(last=False)
                # Windows refuses while it is being sent. It then goes with the folder.
                with suppress(OSError):
                    oldest.unlink()
