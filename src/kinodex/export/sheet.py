"""A contact sheet, from the library's thumbnails. It needs no access to the videos."""

import io
import math
import os
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from kinodex.errors import KinodexError
from kinodex.export.selection import Cut
from kinodex.media.pictures import shown_aspect
from kinodex.search.hits import Hit
from kinodex.store import Store
from kinodex.text import clock, printable

MAX_PICTURES = 1000
_PICTURE, _GAP, _CAPTION = (320, 180), 12, 40
_PAPER, _INK, _DIM = "#14161a", "#f0f1f3", "#9aa0aa"


def still(store: Store, sample_id: int) -> Image.Image:
    """A thumbnail in the shape that a player shows."""
    box, jpeg = store.samples.thumbnail(sample_id)
    video = store.videos.get(store.videos.video_of(store.samples.pass_of(sample_id)))
    square, aspect = Image.open(io.BytesIO(jpeg)), min(max(shown_aspect((video.width, video.height), box), 0.1), 10)
    return square.resize(
        (round(square.width * aspect**0.5), round(square.height / aspect**0.5)), Image.Resampling.BILINEAR
    )


def write_sheet(store: Store, cuts: Sequence[Cut], file: Path) -> None:
    if len(cuts) > MAX_PICTURES:
        raise KinodexError(f"A contact sheet holds {MAX_PICTURES:,} pictures at most. Export fewer.")
    columns = min(len(cuts), max(4, math.isqrt(len(cuts))))
    across, down = _PICTURE[0] + _GAP, _PICTURE[1] + _CAPTION + _GAP
    sheet = Image.new("RGB", (columns * across + _GAP, math.ceil(len(cuts) / columns) * down + _GAP), _PAPER)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for number, cut in enumerate(cuts):
        left, top = _GAP + number % columns * across, _GAP + number // columns * down
        if sample_id := _sample_for(store, cut):
            sheet.paste(ImageOps.pad(still(store, sample_id), _PICTURE), (left, top))
        name = f"{number + 1}. {printable(os.path.basename(cut.video.path))}"
        while font.getlength(name) > _PICTURE[0]:
            name = name[:-4] + "..."
        pen.text((left, top + _PICTURE[1] + 4), name, _INK, font)
        pen.text((left, top + _PICTURE[1] + 22), f"{clock(cut.start)} - {clock(cut.end)}", _DIM, font)
    sheet.save(file, quality=90)


def _sample_for(store: Store, cut: Cut) -> int | None:
    if isinstance(cut.given, Hit):
        return cut.given.thumbnail_id
    done = store.videos.fullest_pass(cut.video.id)
    return next(iter(store.samples.at(done.id, (cut.start + cut.end) / 2).id.tolist()), None) if done else None
