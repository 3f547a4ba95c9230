"""Tells when watched folders are worth another scan."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence

import watchfiles

from kinodex.files.exclusions import IGNORE_FILE
from kinodex.files.kinds import SUBTITLE_SUFFIXES, looks_like_video, suffix_of

# Network shares and returning drives send no events, so there is a scan this often regardless.
_RESCAN_SECONDS = 60.0


def changes(roots: Sequence[str], unfinished: Callable[[], bool], stop: threading.Event) -> Iterator[None]:
    """Yields once the watch is in place, then after each change, and every second while `unfinished` says so."""
    scanned = float("-inf")
    while not stop.is_set():
        present = [root for root in roots if os.path.exists(root)]
        for events in _events(present, stop):
            if events or unfinished() or time.monotonic() - scanned > _RESCAN_SECONDS:
                yield
                scanned = time.monotonic()
            if present != [root for root in roots if os.path.exists(root)]:
                scanned = float("-inf")
                break


def _events(roots: list[str], stop: threading.Event) -> Iterator[bool]:
    """About once a second, whether something changed."""

    def matters(_change: watchfiles.Change, path: str) -> bool:
        is_text = suffix_of(path) in SUBTITLE_SUFFIXES or path.endswith(IGNORE_FILE)
        return is_text or looks_like_video(path) or os.path.isdir(path)

    try:
        for changed in watchfiles.watch(
            *roots,
            watch_filter=matters,
            stop_event=stop,
            rust_timeout=1000,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        ):
            yield bool(changed)
    except OSError, RuntimeError, UnicodeError:
        # It gives up on a name that is not UTF-8, or on too many folders. A scan misses neither.
        if not stop.wait(5):
            yield True
