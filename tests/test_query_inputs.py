"""Pictures, sentences, lists, dates and durations as people save and type them."""

from datetime import UTC, datetime

import footage
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from kinodex import KinodexError
from kinodex.cli.lists import read_list
from kinodex.media.pictures import read_picture
from kinodex.search import filters, phrasing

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
        ("2024.06", (2024, 6, 1), (2024, 7, 1)),
        ("06.2024", (2024, 6, 1), (2024, 7, 1)),
        ("20240607", (2024, 6, 7), (2024, 6, 8)),
        ("2024-06-07 10:30", (2024, 6, 7, 10, 30), (2024, 6, 7, 10, 31)),
        ("2024-06-07 10:30 pm", (2024, 6, 7, 22, 30), (2024, 6, 7, 22, 31)),
        ("2024-06-07 10:30:15", (2024, 6, 7, 10, 30, 15), (2024, 6, 7, 10, 30, 16)),
    ],
)
def test_dates(text, start, end):
    assert filters.period(text) == (datetime(*start).timestamp(), datetime(*end).timestamp())


@pytest.mark.parametrize(
    "typed", ["14:30 UTC+2", "14:30 gmt+02:00", "14:30+02:00", "07:30 UTC-5", "12:30Z", "12:30 UTC"]
)
def test_a_time_zone_is_read_as_people_mean_it(typed):
    assert filters.period(f"2024-03-15 {typed}")[0] == datetime(2024, 3, 15, 12, 30, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("01/02/2024", "either way round"),
        ("June", "2024-06"),
        ("soon", "soon"),
        ("24-06-30", "four digits"),
        ("1 June 65", "four digits"),
        ("2024-03-15 14:30 IST", "time zone"),
        ("2024 10:30", "Cannot read"),
        ("9" * 60, "Cannot read"),
    ],
)
def test_unclear_dates(text, message):
    with pytest.raises(KinodexError, match=message):
        filters.period(text)


@pytest.mark.parametrize("typed", [90, 90.0, "90", "90s", "1.5 MIN", "1m30s", "1:30", "0:01:30"])
def test_durations(typed):
    assert filters.seconds(typed) == 90


@pytest.mark.parametrize("typed", ["1:" + "9" * 60, "9" * 400, "-5", "nan", float("inf"), "1:2:3:4", True])
def test_impossible_durations(typed):
    with pytest.raises(KinodexError, match="duration"):
        filters.seconds(typed)


@pytest.mark.parametrize(
    ("text", "steps", "unwanted"),
    [
        ("a cat, then a dog", ["a cat", "a dog"], []),
        ("A cat. Then a dog, and then a horse", ["A cat", "a dog", "a horse"], []),
        ("a man then a dog", ["a man", "a dog"], []),
        ("rain followed by snow", ["rain", "snow"], []),
        ("the person then opens a door", ["the person opens a door"], []),
        ("then a person sits down", ["then a person sits down"], []),
        ("a person, then", ["a person"], []),
        ("an authentic pantheon", ["an authentic pantheon"], []),
        ("a beach without people", ["a beach"], ["people"]),
        ("a street with no cars, buses or bicycles", ["a street"], ["cars", "buses", "bicycles"]),
        ("an animal, but not a cat", ["an animal"], ["a cat"]),
        ("a dog without a leash in a park", ["a dog in a park"], ["a leash"]),
        ("a man without a hat riding a horse", ["a man riding a horse"], ["a hat"]),
        ("music without a man playing guitar", ["music"], ["a man playing guitar"]),
        ("a road without cars, then a city", ["a road", "a city"], ["cars"]),
        ("without a trace", ["without a trace"], []),
    ],
)
def test_order_and_what_to_leave_out_are_read_from_the_wording(text, steps, unwanted):
    assert phrasing.parse(text) == phrasing.Phrasing(steps, unwanted)


def test_a_paragraph_is_parted_into_sentences_and_pieces_that_fit():
    sentences = ["We meet Dr. Lee at the U.S. embassy.", "She opens the door. Stop!"]
    assert phrasing.sentences(" ".join(sentences)) == sentences
    assert phrasing.fitting("one two three four", lambda text: len(text) < 11) == ["one two", "three four"]
    assert phrasing.fitting("一二三四", lambda text: len(text) < 3) == ["一二", "三四"]


@pytest.mark.parametrize(
    "content",
    [
        '"a dog, running"\r\na cat\r\n',
        "a dog, running\na cat\n",
        'Query\n"a dog, running"\n\na cat',
        '"a dog, running",,\n,,\na cat,,\n',
        "a dog, running;\na cat;\n",
        'shot,query,note\n1,"a dog, running",x\n2,a cat,\n',
        "Shot list;\nshot;Query\n1;a dog, running\n2;a cat\n",
    ],
)
def test_a_list_saved_by_a_spreadsheet(tmp_path, content):
    assert read_list(str(footage.save(tmp_path / "q.CSV", content.encode()))) == ["a dog, running", "a cat"]


def test_quotes_stay_in_a_text_file_and_columns_need_a_heading(tmp_path):
    assert read_list(str(footage.save(tmp_path / "q.txt", b'"welcome, all"'))) == ['"welcome, all"']
    assert read_list(str(footage.save(tmp_path / "q.csv", b'"""welcome, all"""'))) == ['"welcome, all"']
    with pytest.raises(KinodexError, match="several columns"):
        read_list(str(footage.save(tmp_path / "q.csv", b"1,a dog\n2,a cat\n")))
