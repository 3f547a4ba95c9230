"""Which of several files with the same bytes is the original."""

import os

from kinodex.files import storage
from kinodex.files.records import FileRecord


def original_first(record: FileRecord) -> tuple[bool, int, int]:
    """A key to sort by: a file before a link, then the oldest, then the shortest path, since a copy's name grows."""
    return os.path.islink(storage.native(record.path)), record.stamp.mtime_ns, len(record.path)
