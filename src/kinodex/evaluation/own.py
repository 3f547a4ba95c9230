"""A user's own table of captions."""

import math
import os
import re
from pathlib import Path
from typing import Any

from kinodex.errors import KinodexError
from kinodex.evaluation.datasets import Caption, Captioned, Split, find_videos
from kinodex.evaluation.tables import Row, path_beside, read_rows
from kinodex.search import filters
from kinodex.search.query import MAX_QUERY_CHARACTERS

_EITHER_WAY = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def read_own(table: Path, videos: Path | None) -> Captioned:
    rows = read_rows(table, [("video",), ("caption", "captions")])
    any_split, mark = any(_text(row, "split") for row in rows), _decimal_mark(rows)
    folder, captions, paths = videos or table.parent, [], {}
    splits: dict[str, Split | None] = {}
    for row in rows:
        if not (written := _text(row, "video")):
            raise KinodexError(f"{row.place} names no video. Fill it in, or remove the row.")
        path = path_beside(folder, written)
        video, split = os.path.relpath(path, folder), _split(row) if any_split else None
        if splits.setdefault(video, split) != split:
            raise KinodexError(f"{row.place} puts {written} in {split}, but it is in {splits[video]} too. Choose one.")
        if os.path.isfile(path):
            paths[video] = path
        official, texts = " ".join(_text(row, "test_caption").split()), _captions(row)
        at = texts.index(official) if official in texts else len(texts)
        texts += [official] if official and official not in texts else []
        captions += [Caption(video, text, split, _spans(row, mark), number == at) for number, text in enumerate(texts)]
    if not captions:
        raise KinodexError(f"{table} has no rows. Write a video and a caption on each.")
    bare = [video for video in splits if video not in paths and not os.path.splitext(video)[1]]
    return Captioned("own", table, captions, paths | (find_videos(bare, folder) if bare else {}))


def _text(row: Row, column: str) -> str:
    value = row.cells.get(column)
    if isinstance(value, list | dict):
        raise KinodexError(f"{row.place} has several values for {column}. Give one.")
    return "" if value is None else str(value).strip()


def _captions(row: Row) -> list[str]:
    given = row.cells.get("caption", row.cells.get("captions"))
    texts: list[Any] = given if isinstance(given, list) else [given]
    if not texts or not all(isinstance(text, str) and text.strip() for text in texts):
        raise KinodexError(f"{row.place} has an empty caption, or one that is not text. Fill it in, or remove the row.")
    if max(map(len, texts)) > MAX_QUERY_CHARACTERS:
        raise KinodexError(f"{row.place} has a caption past the limit of {MAX_QUERY_CHARACTERS:,} characters.")
    return [" ".join(text.split()) for text in texts]


def _split(row: Row) -> Split:
    if (written := _text(row, "split")).lower() not in _SPLITS:
        raise KinodexError(f"{row.place} has the split {written!r}. Write train, validation or test.")
    return _SPLITS[written.lower()]


def _decimal_mark(rows: list[Row]) -> str | None:
    """As the times that can be read one way only show it."""
    times = (_text(row, column) for row in rows for column in ("start", "end"))
    telling = (re.search(r"([.,])\d+\D*$", time) for time in times if not _EITHER_WAY.fullmatch(time))
    marks = {found[1] for found in telling if found}
    return marks.pop() if len(marks) == 1 else None


def _spans(row: Row, mark: str | None) -> tuple[tuple[float, float], ...]:
    if not (_text(row, "start") or _text(row, "end")):
        return ()
    start, end = _seconds(row, "start", mark), _seconds(row, "end", mark)
    if not start < end < math.inf:
        raise KinodexError(f"{row.place} ends at {end:g} s, which is not after its start at {start:g} s.")
    return ((start, end),)


def _seconds(row: Row, column: str, mark: str | None) -> float:
    written = plain = _text(row, column)
    if doubtful := _EITHER_WAY.fullmatch(written):
        # With nothing else to go by, the separator tells: where semicolons part the cells, commas are decimal.
        if mark is None and (doubtful[1] == ",") != (row.separator == ";"):
            raise KinodexError(f"{row.place} has the {column} {written}, which may mean thousands. Write it as 1:30.5.")
        plain = written.replace(doubtful[1], "") if mark not in (None, doubtful[1]) else written
    plain = re.sub(r"[,.](?=\d{3}[.,])|(?<=\d)[\s'](?=\d{3})", "", plain).replace(",", ".")
    try:
        return float(plain) if re.fullmatch(r"\d*\.?\d+([eE][+-]?\d+)?", plain) else filters.seconds(plain)
    except KinodexError:
        raise KinodexError(f"{row.place} has the {column} {written!r}. Write it as 90.5 or 1:30.5.") from None
