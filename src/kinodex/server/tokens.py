"""The token, and the ways by which it reaches its owner and no other user of the machine."""

import html
import os
import re
import secrets
import stat
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from kinodex.errors import KinodexError

_LEAST_LENGTH = 16
_OPENING_SECONDS = 60


def choose_token() -> str:
    """A new one at each start, so that whoever takes the port between two learns nothing that lasts."""
    token = os.environ.get("KINODEX_TOKEN")
    if not token:
        return secrets.token_hex(16)
    if len(token) < _LEAST_LENGTH or not re.fullmatch(r"[\w.~-]+", token, re.ASCII):
        raise KinodexError(f"KINODEX_TOKEN needs {_LEAST_LENGTH} or more letters, digits, hyphens or underscores.")
    return token


def token_file(port: int) -> Path:
    """Not in the library, which may be on a drive that is shared, or that has no permissions."""
    return platformdirs.user_state_path("kinodex", appauthor=False) / f"token-{port}"


@contextmanager
def private_file(file: Path, text: str) -> Iterator[None]:
    """It lasts as long as the block. On Windows it takes the permissions of the user's profile."""
    try:
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        with open(file, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as opened:
            opened.write(text)
    except OSError as error:
        raise KinodexError(f"Cannot write {file}: {error.strerror}. Make that folder writable.") from error
    try:
        yield
    finally:
        _remove(file)


@contextmanager
def opened_in_browser(url: str) -> Iterator[None]:
    """Every user can read a browser's command line, so that names a private page which leads to `url`."""
    # A browser that is a snap may read neither the temporary folder nor hidden ones.
    page = Path.home() / f"kinodex-opening-{secrets.token_hex(4)}.html"
    removal = threading.Timer(_OPENING_SECONDS, _remove, [page])
    with private_file(page, f'<!doctype html><meta http-equiv="refresh" content="0;url={html.escape(url)}">'):
        threading.Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()
        removal.start()
        try:
            yield
        finally:
            removal.cancel()


def make_logs_private() -> bool:
    """Output that is sent to a file becomes its owner's alone. False if others can still read it."""
    return sys.platform == "win32" or all(map(_make_private, (1, 2)))


def _make_private(descriptor: int) -> bool:
    def is_exposed() -> bool:
        mode = os.fstat(descriptor).st_mode
        return stat.S_ISREG(mode) and bool(mode & (stat.S_IRGRP | stat.S_IROTH))

    if is_exposed():
        with suppress(OSError):
            os.chmod(descriptor, 0o600)
    return not is_exposed()


def _remove(file: Path) -> None:
    with suppress(OSError):
        file.unlink()
