"""The paths to drop, as a list for another program to delete by."""

import os
from collections.abc import Iterable

from kinodex.files import storage


def drop_lines(paths: Iterable[str]) -> tuple[bytes, dict[str, str]]:
    """A path a line; and why each that is left off is."""
    lines = []
    left_off = {}
    for path in paths:
        if "\n" in path or "\r" in path:
            # As two lines, it would name some other file to whatever deletes from the list.
            left_off[path] = "its name holds a line break"
        elif not storage.exists(path):
            # By the time that the list is used, another card may be in its place.
            left_off[path] = "it is offline"
        else:
            lines.append(os.fsencode(path) + b"\n")
    return b"".join(lines), left_off
