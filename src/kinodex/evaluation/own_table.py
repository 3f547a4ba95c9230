"""A user's own table of captions."""

import os
from pathlib import Path
from typing import Any

from kinodex.errors import KinodexError
from kinodex.evaluation.datasets import Captioned, Span, Split, VideoCaption, find_videos
from kinodex.evaluation.spans import read_spans
from kinodex.evaluation.tables import Row, path_beside, read_rows
from kinodex.search.query import MAX_QUERY_CHARACTERS

_SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def read_own(table: Path, videos: Path | None) -> Captioned:
    rows = read_rows(table, [("video",), ("caption", "captions")])
    if not rows:
        raise KinodexError(f"{table} has no rows. Write a video and a caption on each.")
    has_splits = any(row.text("split") for row in rows)
    folder = videos or table.parent
    captions = []
    paths = {}
    splits: dict[str, Split | None] = {}
    for row, span in zip(rows, read_spans(rows), strict=True):
        written = row.text("video")
        if not written:
            raise KinodexError(f"{row.place} names no video. Fill it in, or remove the row.")
        path = path_beside(folder, written)
        video = os.path.relpath(path, folder)
        split = _split(row) if has_splits else None
        if splits.setdefault(video, split) != split:
            raise KinodexError(f"{row.place} puts {written} in {split}, but it is in {splits[video]} too. Choose one.")
        if os.path.isfile(path):
            paths[video] = path
        captions += _captions(row, video, split, span)
    without_ending = [video for video in splits if video not in paths and not os.path.splitext(video)[1]]
    if without_ending:
        paths |= find_videos(without_ending, folder)
    return Captioned(layout="own", source=table, captions=captions, paths=paths)


def _captions(row: Row, video: str, split: Split | None, span: Span | None) -> list[VideoCaption]:
    texts = _texts(row)
    official = " ".join(row.text("test_caption").split())
    if official and official not in texts:
        texts.append(official)
    official_at = texts.index(official) if official else None
    return [
        VideoCaption(video=video, text=text, split=split, spans=(span,) if span else (), official=at == official_at)
        for at, text in enumerate(texts)
    ]


def _texts(row: Row) -> list[str]:
    given = row.cells.get("caption", row.cells.get("captions"))
    texts: list[Any] = given if isinstance(given, list) else [given]
    if not texts or not all(isinstance(text, str) and text.strip() for text in texts):
        raise KinodexError(f"{row.place} has an empty caption, or one that is not text. Fill it in, or remove the row.")
    if max(map(len, texts)) > MAX_QUERY_CHARACTERS:
        raise KinodexError(f"{row.place} has a caption past the limit of {MAX_QUERY_CHARACTERS:,} characters.")
    return [" ".join(text.split()) for text in texts]


def _split(row: Row) -> Split:
    written = row.text("split")
    if written.lower() not in _SPLITS:
        raise KinodexError(f"{row.place} has the split {written!r}. Write train, validation or test.")
    return _SPLITS[written.lower()]
