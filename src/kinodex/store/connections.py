"""Opening the library's SQLite file: upgraded in place where that can be done, and for reading alone where not."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kinodex.files.dates import date_in_name
from kinodex.store import schema

_WAIT_SECONDS = 30
_UNWRITABLE_CODES = (
    "SQLITE_CANTOPEN",
    "SQLITE_FULL",
    "SQLITE_IOERR_SHM",
    # This is how a quota that is used up shows.
    "SQLITE_IOERR_WRITE",
    "SQLITE_PERM",
    "SQLITE_READONLY",
)
_UNWRITABLE_ERRNOS = (errno.EROFS, errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EPERM)


class Connection(sqlite3.Connection):
    """Unlike its base, it can be referred to weakly."""

    file: Path
    stamps: object = None
    """Set if it cannot follow changes to the file, and so serves only while there are none."""

    def __del__(self) -> None:
        self.close()

    def is_current(self) -> bool:
        return self.stamps is None or self.stamps == _stamps_of(self.file)


def is_unwritable(error: Exception) -> bool:
    """Whether it tells of a disk that is full or read-only, or of a folder that is someone else's."""
    if isinstance(error, OSError):
        return error.errno in _UNWRITABLE_ERRNOS
    return getattr(error, "sqlite_errorname", "").startswith(_UNWRITABLE_CODES)


def format_of(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def exists(path: Path) -> bool:
    """Raises where it cannot tell. `Path.exists` says no, and a new library would then replace the true one."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return False
    return True


def open_library(file: Path, *, read_only: bool) -> Connection:
    """In the current format, unless the file's is newer. A file that is not there reads as an empty library."""
    if not exists(file):
        return _empty(file)
    if not read_only:
        with _unless_unwritable(), _closed_on_error(_connect(file, "mode=rw")) as connection:
            upgrade(connection)
            connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL;")
            return connection
    stamps = _stamps_of(file)
    connection, options = open_unchanged(file)
    version = format_of(connection)
    if version < len(schema.MIGRATIONS):
        connection.close()
        connection = _upgraded_in_memory(file, options, version)
    connection.execute("PRAGMA query_only = ON")
    connection.stamps = stamps
    return connection


def open_unchanged(file: Path) -> tuple[Connection, str]:
    """The file as it stands, with nothing written beside it, and the options of the URI that opens it so.

    SQLite reads a log through an index that it shares in another file. Where that cannot be made, nobody is writing,
    and the index is kept in memory instead, which SQLite allows only to a connection that shares no locks.
    """
    if not exists(_log_of(file)):
        return _connect(file, "immutable=1"), "immutable=1"
    with _unless_unwritable(), _closed_on_error(_connect(file, "mode=ro")) as connection:
        format_of(connection)
        return connection, "mode=ro"
    options = f"mode=ro&vfs={'win32' if file.drive else 'unix'}-none"
    connection = _connect(file, options)
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    return connection, options


def upgrade(connection: sqlite3.Connection, to_version: int | None = None) -> None:
    connection.create_function("date_in_name", 1, date_in_name)
    while (version := format_of(connection)) < (to_version or len(schema.MIGRATIONS)):
        try:
            connection.executescript(
                f"BEGIN IMMEDIATE; {schema.MIGRATIONS[version]}; PRAGMA user_version = {version + 1}; COMMIT;"
            )
        except sqlite3.Error:
            connection.rollback()
            # Another process may have made the same step first.
            if format_of(connection) == version:
                raise


def _empty(file: Path) -> Connection:
    connection = _connect(file, "mode=memory")
    upgrade(connection)
    connection.stamps = ()
    return connection


def _upgraded_in_memory(file: Path, options: str, version: int) -> Connection:
    """The small tables are copied and upgraded. The bulky ones are dropped, so that SQLite finds them in the file."""
    with _closed_on_error(_connect(file, "mode=memory")) as connection:
        upgrade(connection, version)
        if "vfs" in options:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        connection.execute("ATTACH ? AS stored", [_uri(file, options)])
        rows = connection.execute("SELECT name FROM main.sqlite_master WHERE type = 'table'").fetchall()
        bulky = [name for (name,) in rows if name in schema.BULKY_TABLES]
        # A full-text table keeps its index in tables that are named after it.
        small = [name for (name,) in rows if not name.startswith(("sqlite_", *bulky))]
        connection.execute("BEGIN")
        for name in small:
            connection.execute(f"INSERT OR REPLACE INTO main.{name} SELECT * FROM stored.{name}")
        connection.execute("COMMIT")
        upgrade(connection)
        for name in bulky:
            connection.execute(f"DROP TABLE main.{name}")
        return connection


def _connect(file: Path, options: str) -> Connection:
    connection = sqlite3.connect(
        _uri(file, options),
        uri=True,
        timeout=_WAIT_SECONDS,
        isolation_level=None,
        check_same_thread=False,
        factory=Connection,
    )
    connection.file = file
    return connection


def _uri(file: Path, options: str) -> str:
    # SQLite takes no host in a URI, so a Windows share's name becomes part of the path.
    return f"file:////{file.as_uri()[7:]}?{options}" if file.drive[:1] == "\\" else f"{file.as_uri()}?{options}"


def _log_of(file: Path) -> Path:
    return file.with_name(f"{file.name}-wal")


def _stamps_of(file: Path) -> tuple[tuple[int, int], ...]:
    stamps = []
    for each in (file, _log_of(file)):
        with suppress(FileNotFoundError, NotADirectoryError):
            status = each.stat()
            if status.st_size:
                stamps.append((status.st_size, status.st_mtime_ns))
    return tuple(stamps)


@contextmanager
def _unless_unwritable() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        if not is_unwritable(error):
            raise


@contextmanager
def _closed_on_error(connection: Connection) -> Iterator[Connection]:
    try:
        yield connection
    except BaseException:
        connection.close()
        raise
