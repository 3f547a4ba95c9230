"""Pictures, dates and durations as people save and type them."""

from datetime import datetime

import footage
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from kinodex import KinodexError
from kinodex.media.pictures import read_picture
from kinodex.search import filters

PHOTO = footage.picture("coffee")


def turned(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    PHOTO.rotate(90, expand=True).save(path, exif=exif.tobytes(), quality=95)


SAVERS = {
    "turned.jpg": turned,
    "turned.heic": turned,
    "print.jpg": lambda path: PHOTO.convert("CMYK").save(path, quality=95),
    "palette.gif": PHOTO.save,
    "named_wrongly.png": lambda path: PHOTO.save(path, "WEBP", quality=95),
}


@pytest.mark.parametrize("name", SAVERS)
def test_pictures_are_read_as_shown(tmp_path, name):
    pillow_heif.register_heif_opener()
    SAVERS[name](tmp_path / name)
    assert np.abs(np.asarray(read_picture(tmp_path / name), int) - np.asarray(PHOTO)).mean() < 5


def test_sixteen_bits_and_transparency(tmp_path):
    Image.fromarray(np.full((4, 4), 0x8000, np.uint16)).save(tmp_path / "deep.png")
    Image.new("RGBA", (4, 4), (9, 9, 9, 0)).save(tmp_path / "clear.png")
    assert read_picture(tmp_path / "deep.png").getpixel((0, 0)) == (128, 128, 128)
    assert read_picture(tmp_path / "clear.png").getpixel((0, 0)) == (255, 255, 255)


def test_a_bad_picture_gets_a_reason(tmp_path):
    PHOTO.save(tmp_path / "a.jpg")
    with pytest.raises(KinodexError, match="truncated"):
        read_picture(footage.save(tmp_path / "a.jpg", (tmp_path / "a.jpg").read_bytes()[:2000]))
    with pytest.raises(KinodexError, match="not a picture"):
        read_picture(footage.save(tmp_path / "a.jpg", b"hello"))


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("2024", (2024, 1, 1), (2025, 1, 1)),
        ("2024-02", (2024, 2, 1), (2024, 3, 1)),
        ("2024/06/07", (2024, 6, 7), (2024, 6, 8)),
        ("7 june 2024", (2024, 6, 7), (2024, 6, 8)),
        ("30.06.2024", (2024, 6, 30), (2024, 7, 1)),
        ("2024-06-07 10:30:15", (2024, 6, 7, 10, 30, 15), (2024, 6, 7, 10, 30, 16)),
    ],
)
def test_dates(text, start, end):
    assert filters.period(text) == (datetime(*start).timestamp(), datetime(*end).timestamp())


@pytest.mark.parametrize(
    ("text", "message"), [("01/02/2024", "either way round"), ("June", "2024-06"), ("soon", "soon")]
)
def test_unclear_dates(text, message):
    with pytest.raises(KinodexError, match=message):
        filters.period(text)


@pytest.mark.parametrize("typed", [90, 90.0, "90", "90s", "1.5 MIN", "1m30s", "1:30", "0:01:30"])
def test_durations(typed):
    assert filters.seconds(typed) == 90
