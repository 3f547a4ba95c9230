"""Files by path or by URL. A URL is opened through fsspec, which finds its credentials where the user keeps them."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, BinaryIO
from urllib.parse import urlsplit

from kinodex import extras
from kinodex.errors import KinodexError
from kinodex.files import windows_paths

PathLike = str | os.PathLike[str]
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+(://|::)")
_BLOCK_BYTES = 4 * 2**20
# Without these, an address that does not answer holds a run for many minutes.
_OPTIONS = {"s3": {"config_kwargs": {"connect_timeout": 5, "read_timeout": 30, "retries": {"max_attempts": 1}}}}
_MACOS_PATH_BYTES = 1024
_TIME_KEYS = ("LastModified", "mtime", "updated", "last_modified", "created")


def is_url(path: str) -> bool:
    return _URL.match(path) is not None


def absolute(path: PathLike) -> str:
    """Folders are known by their real paths. A link to a file keeps its own name."""
    if not isinstance(path, str | os.PathLike) or isinstance(os.fspath(path), bytes):
        raise KinodexError(f"A path is a str or a pathlib.Path, not {type(path).__name__}.")
    try:
        if b"\0" in os.fsencode(path):
            raise ValueError
    except ValueError:
        raise KinodexError(f"{os.fspath(path)!r} cannot be the name of a file.") from None
    if is_url(os.fspath(path)):
        return _checked_url(os.fspath(path))
    expanded = os.path.expanduser(path)
    if os.path.isdir(native(expanded)):
        return real_path(expanded)
    folder, name = os.path.split(expanded.rstrip(os.sep) or os.sep)
    file = os.path.join(real_path(folder), name)
    # Windows opens a file by other letter cases and by a short name, and tells the true one.
    return real_path(file) if sys.platform == "win32" and not os.path.islink(native(file)) else file


def real_path(path: str) -> str:
    """With no links, and spelled as the drive has it, however it was typed. It need not exist."""
    try:
        real = os.path.realpath(native(path))
    except OSError:
        # Some of Windows' virtual drives cannot tell, and then the part that is on them stays as it is.
        folder, name = os.path.split(os.path.abspath(path))
        real = os.path.join(real_path(folder), name) if name else folder
    if sys.platform == "win32":
        return windows_paths.plain(real)
    return _as_macos_spells(real)


def _as_macos_spells(folder: str) -> str:
    """There, `realpath` keeps the letter case and the form of accents that were typed."""
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):
            opened = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            try:
                answer = fcntl.fcntl(opened, fcntl.F_GETPATH, bytes(_MACOS_PATH_BYTES))
            finally:
                os.close(opened)
            spelled = os.fsdecode(answer.partition(b"\0")[0])
            if _folded(spelled) == _folded(folder):
                return spelled
    return folder


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def native(path: str) -> str:
    """A local path as the system must be given it. On Windows, that differs for long paths and forbidden names."""
    return windows_paths.extended(path) if sys.platform == "win32" else path


def status_of(path: str) -> os.stat_result:
    return os.stat(native(path))


def is_within(path: str, folder: str) -> bool:
    """Whether it is the folder itself, or lies below it."""
    return path == folder or path.startswith(join(folder, ""))


def _checked_url(url: str) -> str:
    """URLs are stored and shown, so one that may hold a secret is refused without being repeated."""
    parts = urlsplit(url)
    is_signed = (parts.query and parts.scheme.startswith("http")) or "X-Amz-" in url
    if "@" in parts.netloc or "::" in url or is_signed:
        raise KinodexError(
            "That URL is chained, or may hold a password or token, which would be stored. "
            "Give a plain one, and put credentials in the environment or in fsspec's configuration."
        )
    return url.rstrip("/")


def open_file(path: str, *, read_ahead: bool = True) -> BinaryIO:
    if not is_url(path):
        return open(native(path), "rb", buffering=0)
    with remote(path) as system:
        return system.open(path, "rb", block_size=_BLOCK_BYTES, cache_type="readahead" if read_ahead else "none")


def stamp(path: str) -> tuple[int, int]:
    """Its size, and its last change in nanoseconds."""
    if not is_url(path):
        status = status_of(path)
        return status.st_size, status.st_mtime_ns
    with remote(path) as system:
        return _stamp_in(system.info(path))


def exists(path: str) -> bool:
    try:
        stamp(path)
    except OSError, ValueError:
        return False
    return True


def require(path: str) -> None:
    try:
        stamp(path)
    except (OSError, ValueError) as error:
        if is_url(path):
            raise KinodexError(f"Cannot open {path}: {error}. Check the address and the credentials.") from error
        raise KinodexError(f"{path} does not exist. Check its spelling, and that its drive is connected.") from error


def is_file(path: str) -> bool:
    return exists(path) if is_url(path) else os.path.isfile(native(path))


def is_folder(path: str) -> bool:
    if not is_url(path):
        return os.path.isdir(native(path))
    with remote(path) as system:
        return system.isdir(path)


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if is_url(folder) else os.path.join(folder, name)


def names_in(folder: str) -> list[str]:
    if not is_url(folder):
        return os.listdir(native(folder))
    with remote(folder) as system:
        return [name.rstrip("/").rpartition("/")[2] for name in system.ls(folder, detail=False)]


def files_below(url: str) -> Iterator[tuple[str, tuple[int, int]]]:
    """Each file's URL and `stamp`, from one listing."""
    with remote(url) as system:
        own = system.info(url)
        if own["type"] == "file":
            yield url, _stamp_in(own)
            return
        prefix = system._strip_protocol(url).rstrip("/")
        for name, facts in sorted(system.find(url, detail=True).items()):
            yield url + name.removeprefix(prefix), _stamp_in(facts)


@contextmanager
def remote(url: str) -> Iterator[Any]:
    """The URL's file system. Its troubles become OSErrors in our own words, since a server's may quote a key."""
    import fsspec

    scheme = urlsplit(url).scheme
    options = _OPTIONS.get(scheme, {}) | fsspec.config.conf.get(scheme, {})
    try:
        system = fsspec.filesystem(scheme, **options, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        remedy = extras.advice("s3") if scheme == "s3" else f"{error}."
        raise KinodexError(f"Cannot open {scheme}:// URLs. {remedy}") from None
    try:
        yield system
    except FileNotFoundError:
        raise FileNotFoundError("there is no such bucket or file") from None
    except Exception as error:  # Each back end has errors of its own.
        refused = isinstance(error, PermissionError) or "Credentials" in type(error).__name__
        cause = "the credentials are missing or were refused" if refused else "its server cannot be reached"
        raise OSError(cause) from None


def _stamp_in(facts: dict[str, Any]) -> tuple[int, int]:
    changed = next((facts[key] for key in _TIME_KEYS if isinstance(facts.get(key), datetime | int | float)), 0)
    # In whole seconds, since S3 gives a file's time more finely in a listing than when asked for it alone.
    seconds = int(changed.timestamp() if isinstance(changed, datetime) else changed)
    return facts.get("size") or 0, seconds * 10**9
