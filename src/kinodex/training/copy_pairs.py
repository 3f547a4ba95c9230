"""A table of videos that are copies of each other."""

import os
from pathlib import Path

from kinodex.errors import KinodexError
from kinodex.evaluation.tables import path_beside, read_rows
from kinodex.files.kinds import looks_like_video

LEAST_COPIED_SHARE = 0.8
_VIDEO_COLUMNS = ("video", "copy")
_SHARE_COLUMNS = ("video_share", "copy_share")


def read_pairs(table: Path) -> list[tuple[str, str]]:
    """Absolute paths from the columns `video` and `copy`, less the pairs whose copied shares are given and small."""
    pairs = []
    for row in read_rows(table, [[column] for column in _VIDEO_COLUMNS]):
        video, copy = (_video(table, row.text(column), row.place) for column in _VIDEO_COLUMNS)
        shares = filter(None, map(row.text, _SHARE_COLUMNS))
        if all(_share(share, row.place) > LEAST_COPIED_SHARE for share in shares):
            pairs.append((video, copy))
    return pairs


def _video(table: Path, name: str, place: str) -> str:
    path = path_beside(table.parent, name)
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
