"""A table of videos that are copies of each other, as a spreadsheet saves it."""

import csv
import os
from pathlib import Path

from kinodex.errors import KinodexError
from kinodex.media.kinds import looks_like_video

_LEAST_COPIED_SHARE = 0.8
_SEPARATORS = ",;\t|"
_VIDEO_COLUMNS, _SHARE_COLUMNS = ("video", "copy"), ("video_share", "copy_share")


def read_pairs(table: Path) -> list[tuple[str, str]]:
    """Absolute paths from the columns `video` and `copy`, less the pairs whose copied shares are given and small."""
    try:
        lines = table.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except OSError as error:
        raise KinodexError(f"Cannot read {table}: {error.strerror}. Check its spelling.") from error
    except UnicodeDecodeError as error:
        raise KinodexError(f"{table} is not UTF-8 text. Save it as CSV UTF-8.") from error
    header_at, separator, names = _header(table, lines)
    rows = csv.reader(lines[header_at + 1 :], delimiter=separator, skipinitialspace=True)
    pairs = []
    for row in rows:
        cells = dict(zip(names, map(str.strip, row), strict=False))
        if not any(cells.values()):
            continue
        place = f"Line {header_at + 1 + rows.line_num} of {table}"
        if any(map(str.strip, row[len(names) :])):
            raise KinodexError(f"{place} has more cells than the header. Put quotes round values with {separator!r}.")
        video, copy = (_video(table, cells.get(column, ""), place) for column in _VIDEO_COLUMNS)
        if all(_share(cells.get(column) or "1", place) > _LEAST_COPIED_SHARE for column in _SHARE_COLUMNS):
            pairs.append((video, copy))
    return pairs


def _header(table: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])
            names = ["_".join(cell.lower().replace("-", " ").split()) for cell in cells]
            if set(_VIDEO_COLUMNS) <= set(names):
                return number, separator, names
    raise KinodexError(f"{table} has no header with the columns video and copy. Add one.")


def _video(table: Path, name: str, place: str) -> str:
    for spelling in (name, name.replace("\\", "/")):
        path = os.path.abspath(table.parent / os.path.expanduser(spelling))
        if os.path.isfile(path):
            return path
    remedy = "Paths are relative to the table." if looks_like_video(name) else "Each row names two video files."
    raise KinodexError(f"{place} names {name!r}, which is not a file. {remedy}")


def _share(text: str, place: str) -> float:
    try:
        share = float(text.rstrip("% ").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise KinodexError(f"{place} gives the share {text!r}. Write it as 0.9 or 90%.")
    return share
