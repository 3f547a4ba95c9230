"""How the camera moves in each section of a video: by its signatures, and by the frames that searches have decoded."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, get_args

from kinodex.media.camera_moves import Camera
from kinodex.store.database import PRIVATE_FOLDER, Database

_MOVES: dict[str, Camera | None] = {str(move): move for move in (*get_args(Camera), None)}


class Section(NamedTuple):
    """A few seconds of one shot."""

    start_seconds: float
    end_seconds: float
    move: Camera | None
    is_sure: bool


class CameraMoves:
    def __init__(self, database: Database) -> None:
        self._query = database.query

    def unjudged(self, encoder: str) -> list[int]:
        """The whole passes that have samples and no sections."""
        select = (
            "SELECT id FROM passes WHERE encoder = ? AND complete "
            "AND NOT EXISTS (SELECT 1 FROM camera_moves WHERE pass_id = passes.id) "
            "AND EXISTS (SELECT 1 FROM samples WHERE pass_id = passes.id)"
        )
        return [pass_id for (pass_id,) in self._query(select, encoder)]

    def put(self, pass_id: int, sections: Iterable[Section]) -> None:
        for section in sections:
            self._query("INSERT OR REPLACE INTO camera_moves VALUES (?, ?, ?, ?, ?)", pass_id, *section)

    def at(self, pass_id: int, seconds: float) -> Section | None:
        """The first that ends later than that."""
        select = "SELECT * FROM camera_moves WHERE pass_id = ? AND end_seconds > ? ORDER BY end_seconds LIMIT 1"
        rows = self._query(select, pass_id, seconds)
        return Section(*rows[0][1:]) if rows else None


class TrackedMoves:
    """A search is not the library's writer, so what it finds is added to a file in the cache, a line at a time."""

    def __init__(self, library: Path) -> None:
        self._file = library / "cache" / "camera.txt"
        self._lock = threading.Lock()
        self._bytes_read = 0
        self.known: dict[str, Camera | None] = {}
        """By `key`. None where the frames did not tell."""

    @staticmethod
    def key(content: bytes, section: Section) -> str:
        return f"{content.hex()} {section.start_seconds:.2f} {section.end_seconds:.2f}"

    def refresh(self) -> None:
        """Take in what other processes have added. A damaged line is passed over."""
        with self._lock, suppress(OSError), self._file.open("rb") as file:
            file.seek(self._bytes_read)
            for line in file:
                key, _, move = line.decode(errors="replace").rstrip().rpartition(" ")
                if line.endswith(b"\n") and move in _MOVES:
                    self.known[key] = _MOVES[move]
            self._bytes_read = file.tell()

    def add(self, key: str, move: Camera | None) -> None:
        """Where the library cannot be written, it is kept only while the library is open."""
        self.known[key] = move
        with self._lock, suppress(OSError):
            self._file.parent.mkdir(PRIVATE_FOLDER, exist_ok=True)
            with self._file.open("ab") as file:
                file.write(f"{key} {move}\n".encode())
