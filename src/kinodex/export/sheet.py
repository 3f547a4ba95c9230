"""A contact sheet, from the library's thumbnails. A video is read only where its thumbnail is approximate."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from kinodex.errors import KinodexError
from kinodex.export.lettering import Lettering
from kinodex.export.selection import Cut, by_query
from kinodex.export.thumbnails import shaped_thumbnail
from kinodex.media.pictures import is_approximate
from kinodex.media.workers.errands import FrameErrand
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.search.hits import Hit
from kinodex.store import Store
from kinodex.text import clock

MAX_PICTURES = 1000
_PICTURE_WIDTH = 320
_PICTURE_HEIGHT = 180
_GAP = 12
_LINE_HEIGHT = 19
_HEADING_HEIGHT = 28
_CELL_WIDTH = _PICTURE_WIDTH + _GAP
_CELL_HEIGHT = _PICTURE_HEIGHT + 2 * _LINE_HEIGHT + _GAP
_LONGEST_JPEG_SIDE = 65_500
_PAPER = "#14161a"
_INK = "#f0f1f3"
_DIM = "#9aa0aa"


def write_sheet(store: Store, decoder: QueryDecoder, cuts: Sequence[Cut], file: Path) -> None:
    """Each query begins a row, and is written above it."""
    if len(cuts) > MAX_PICTURES:
        raise KinodexError(f"A contact sheet holds {MAX_PICTURES:,} pictures at most. Export fewer.")
    groups = by_query(cuts)
    longest = max(map(len, groups))
    columns = min(longest, max(4, math.isqrt(len(cuts))) if len(groups) == 1 else 10)
    heights = [_heading_height(group) + math.ceil(len(group) / columns) * _CELL_HEIGHT for group in groups]
    if _GAP + sum(heights) > _LONGEST_JPEG_SIDE and file.suffix.lower() != ".png":
        raise KinodexError(f"A sheet of {len(groups)} queries is too tall for a JPEG. End its name in .png.")
    sheet = _Sheet(store, decoder, (_GAP + columns * _CELL_WIDTH, _GAP + sum(heights)))
    top = _GAP
    number = 1
    for group, height in zip(groups, heights, strict=True):
        sheet.head(group[0].given.query, top)
        for position, cut in enumerate(group):
            row, column = divmod(position, columns)
            corner = (_GAP + column * _CELL_WIDTH, top + _heading_height(group) + row * _CELL_HEIGHT)
            sheet.place(cut, number, corner)
            number += 1
        top += height
    sheet.image.save(file, quality=90)


def _heading_height(group: Sequence[Cut]) -> int:
    return _HEADING_HEIGHT if group[0].given.query else 0


class _Sheet:
    def __init__(self, store: Store, decoder: QueryDecoder, size: tuple[int, int]) -> None:
        self._store = store
        self._decoder = decoder
        self.image = Image.new("RGB", size, _PAPER)
        self._pen = ImageDraw.Draw(self.image)
        self._large = Lettering(18)
        self._small = Lettering(14)

    def head(self, query: str, top: int) -> None:
        self._large.draw(self._pen, query, (_GAP, top), width=self.image.width - 2 * _GAP, colour=_INK)

    def place(self, cut: Cut, number: int, corner: tuple[int, int]) -> None:
        picture = self._picture(cut)
        if picture:
            self.image.paste(ImageOps.pad(picture, (_PICTURE_WIDTH, _PICTURE_HEIGHT)), corner)
        left = corner[0]
        top = corner[1] + _PICTURE_HEIGHT + 2
        name = f"{number}. {os.path.basename(cut.video.path)}"
        span = f"{clock(cut.start)} - {clock(cut.end)}"
        self._small.draw(self._pen, name, (left, top), width=_PICTURE_WIDTH, colour=_INK)
        self._small.draw(self._pen, span, (left, top + _LINE_HEIGHT), width=_PICTURE_WIDTH, colour=_DIM)

    def _picture(self, cut: Cut) -> Image.Image | None:
        sample_id = _sample_for(self._store, cut)
        if sample_id is None:
            return None
        if not is_approximate(self._store.samples.thumbnail(sample_id).jpeg):
            return shaped_thumbnail(self._store, sample_id)
        if not cut.video.online:
            return None
        seconds = float(self._store.samples.with_ids(np.array([sample_id])).time_seconds[0])
        return self._decoder.outcome(FrameErrand(path=cut.video.path, seconds=seconds, longest_side=_PICTURE_WIDTH))


def _sample_for(store: Store, cut: Cut) -> int | None:
    if isinstance(cut.given, Hit):
        return cut.given.thumbnail_id
    done = store.videos.fullest_pass(cut.video.id)
    if done is None:
        return None
    middle = store.samples.at(done.id, (cut.start + cut.end) / 2)
    return next(iter(middle.id.tolist()), None)
