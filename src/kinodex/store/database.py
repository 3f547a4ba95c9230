"""The library's folder and its one SQLite file: making and checking them, transactions and the writer's lock."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakSet

from kinodex.errors import KinodexError, LibraryBusyError
from kinodex.store import connections, schema

DATABASE_FILE = "kinodex.sqlite"
# A library holds pictures and words of whatever its owner can read.
PRIVATE_FOLDER = 0o700
_PRIVATE_FILE = 0o600
_DRAFT_FILE = "kinodex.draft"
_HOLDS_TRACES = "holds traces"
_LOCK_FILE = "writer.lock"
_HOLDER_FILE = "writer.txt"
# What a library that was killed while being made may hold, and what file managers leave in an empty folder.
_HARMLESS_NAMES = {_DRAFT_FILE, _LOCK_FILE, _HOLDER_FILE, ".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}


class UnwritableError(KinodexError):
    """The library's disk is full or read-only, or its folder is someone else's. It may still be read."""


class Database:
    """Reads as empty, and leaves nothing on disk, until something is written. Safe to share between threads."""

    def __init__(self, folder: Path, *, read_only: bool = False) -> None:
        self.folder = folder
        self._file = folder.absolute() / DATABASE_FILE
        self._read_only = read_only
        self._local = threading.local()
        # Weak, so that the connection of a server's thread ends with it.
        self._connections: WeakSet[connections.Connection] = WeakSet()
        self._check_folder()
        with self.snapshot():
            pass

    @property
    def exists(self) -> bool:
        with self.explained():
            return connections.exists(self._file)

    def close(self) -> None:
        for connection in list(self._connections):
            connection.close()
        self._local = threading.local()

    def query(self, sql: str, *arguments: object) -> list[Any]:
        with self.explained():
            return self._connection().execute(sql, arguments).fetchall()

    def setting(self, name: str) -> Any:
        rows = self.query("SELECT value FROM settings WHERE name = ?", name)
        return rows[0][0] if rows else None

    def set_setting(self, name: str, value: object) -> None:
        self.query("INSERT OR REPLACE INTO settings VALUES (?, ?)", name, value)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads inside see one state of the library, whatever is written meanwhile."""
        with self._atomic("BEGIN"):
            yield

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. Only for whoever is `writing`."""
        with self._atomic("BEGIN IMMEDIATE"):
            yield
            self.query("UPDATE settings SET value = value + 1 WHERE name = 'revision'")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the library's one writer, making the library if need be. The system frees the lock after a kill."""
        from filelock import FileLock, Timeout

        with self.explained():
            self.folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            if not self.exists:
                (self.folder / _LOCK_FILE).touch(_PRIVATE_FILE)
                (self.folder / _HOLDER_FILE).touch(_PRIVATE_FILE)
            lock = FileLock(self.folder / _LOCK_FILE)
            try:
                lock.acquire(timeout=0.5)
            except Timeout:
                holder = self.folder / _HOLDER_FILE
                who = holder.read_text() if holder.exists() else "another process"
                raise LibraryBusyError(f"The library is being written by {who}. Wait for it, or stop it.") from None
        try:
            with self.explained():
                (self.folder / _HOLDER_FILE).write_text(f"process {os.getpid()}")
                if not self.exists:
                    self._create()
                if self._connection().stamps is not None:
                    # It was opened for reading alone, and the disk may have room by now.
                    self._open()
            yield
        finally:
            lock.release()

    def problems(self) -> list[str]:
        """Whatever SQLite finds wrong on reading the whole file."""
        found = [message for (message,) in self.query("PRAGMA integrity_check") if message != "ok"]
        return found + [f"a row of {row[0]} points at nothing" for row in self.query("PRAGMA foreign_key_check")]

    def give_back_space(self) -> None:
        with self.explained():
            self._connection().executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE);")

    @contextmanager
    def erasing(self) -> Iterator[None]:
        """A transaction that leaves no trace of what it deletes."""
        with self.writing():
            with self.transaction():
                yield
                self.set_setting(_HOLDS_TRACES, True)
            self.scrub()

    def scrub(self) -> None:
        """Finish `erasing`. Free pages, the gaps inside pages and the log may all hold what was deleted."""
        if not self.setting(_HOLDS_TRACES):
            return
        problem = "That is deleted, but traces of it are left in the library's file"
        try:
            self.query("VACUUM")
        except UnwritableError as error:
            raise UnwritableError(f"{problem}. Free twice that file's size, and run `kinodex doctor`.") from error
        ((is_blocked, _, _),) = self.query("PRAGMA wal_checkpoint(TRUNCATE)")
        if is_blocked:
            raise LibraryBusyError(f"{problem}, which another process is reading. Stop it, and run `kinodex doctor`.")
        self.set_setting(_HOLDS_TRACES, None)

    @contextmanager
    def _atomic(self, begin: str) -> Iterator[None]:
        with self.explained():
            connection = self._connection()
        if connection.in_transaction:
            yield
            return
        self.query(begin)
        try:
            yield
            self.query("COMMIT")
        finally:
            connection.rollback()

    def _connection(self) -> connections.Connection:
        connection: connections.Connection | None = getattr(self._local, "connection", None)
        if connection and (connection.in_transaction or connection.is_current()):
            return connection
        return self._open()

    def _open(self) -> connections.Connection:
        if outdated := vars(self._local).pop("connection", None):
            outdated.close()
        connection = connections.open_library(self._file, read_only=self._read_only)
        self._connections.add(connection)
        self._refuse_newer(connections.format_of(connection))
        self._local.connection = connection
        return connection

    def _create(self) -> None:
        draft = self.folder / _DRAFT_FILE
        draft.unlink(missing_ok=True)
        # SQLite gives its log the same permissions.
        draft.touch(_PRIVATE_FILE)
        with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
            connection.executescript(
                "PRAGMA journal_mode = MEMORY; PRAGMA auto_vacuum = INCREMENTAL;"
                f"PRAGMA application_id = {schema.APPLICATION_ID};"
            )
            connections.upgrade(connection)
            connection.execute("PRAGMA journal_mode = WAL")
        draft.replace(self._file)

    def _check_folder(self) -> None:
        elsewhere = "Choose a new or empty folder with --library."
        with self.explained():
            if not connections.exists(self.folder):
                return
            if not self.folder.is_dir():
                raise KinodexError(f"{self.folder} is a file, not a Kinodex library. {elsewhere}")
            names = set(os.listdir(self.folder))
            if DATABASE_FILE not in names:
                if names - _HARMLESS_NAMES:
                    raise KinodexError(f"{self.folder} holds other files and is not a Kinodex library. {elsewhere}")
                return
            # Read-only, because the last ordinary connection to close rewrites the file from its log. SQLite must do
            # the reading: closing a file of our own would drop the locks of this process's other connections.
            probe, _ = connections.open_unchanged(self._file)
            with closing(probe):
                if probe.execute("PRAGMA application_id").fetchone()[0] != schema.APPLICATION_ID:
                    raise self._damaged("it is not Kinodex's file")
                self._refuse_newer(connections.format_of(probe))

    def _refuse_newer(self, version: int) -> None:
        if version > len(schema.MIGRATIONS):
            raise KinodexError(
                f"The library {self.folder} has format {version}, newer than this Kinodex reads. Upgrade Kinodex."
            )

    def _damaged(self, detail: object) -> KinodexError:
        return KinodexError(
            f"The library {self.folder} is damaged ({detail}). Restore it from a backup, or index into a new folder."
        )

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn the troubles of a disk or a damaged file into one line for the user."""
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise self._damaged(error) from error
            if not isinstance(error, sqlite3.OperationalError | OSError):
                raise
            kind = UnwritableError if connections.is_unwritable(error) else KinodexError
            raise kind(
                f"Cannot use the library {self.folder}: {getattr(error, 'strerror', None) or error}. "
                "Check its free space and permissions, then run again; what was indexed is safe."
            ) from error
