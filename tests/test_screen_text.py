"""Text on screen, with the real models, and the joining of what single frames gave."""

import footage
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from kinodex import Library
from kinodex.indexing.stages.screen_lines import lines_of
from kinodex.models.screen_text import TextReader
from kinodex.store.sightings import Sighting

# Text, start, end and place.
LINES = [
    ("HARBOUR TV", 0, 18, (500, 12)),
    ("Ingrid Solberg", 2.6, 4.6, (40, 290)),
    ("Scene 12 Take 3", 7, 11, (40, 290)),
    ("Scene 12 Take 8", 11, 15, (40, 290)),
]


def lettered():
    still = footage.picture("rocket", (640, 360))
    for number in range(18 * 5):
        frame = still.copy()
        for text, start, end, place in LINES:
            if start <= number / 5 < end:
                ImageDraw.Draw(frame).text(
                    place, text, "white", ImageFont.load_default(17), stroke_width=1, stroke_fill="black"
                )
        yield np.asarray(frame)


@pytest.fixture(scope="module")
def read(tmp_path_factory, tiny_model):
    """A library of one still shot with a single keyframe, and every text that the recogniser gave."""
    folder = tmp_path_factory.mktemp("screen")
    footage.write(folder / "v/still.mp4", lettered(), 5, options={"preset": "ultrafast", "g": "999"})
    answers, real = [], TextReader.read
    with Library(folder / "library") as library, pytest.MonkeyPatch.context() as patch:
        patch.setattr(TextReader, "read", lambda *given: answers.append(real(*given)) or answers[-1])
        assert library.index(folder / "v", model=tiny_model(), screen_text=True).problems == []
        yield library, [text.casefold() for text, _ in answers]


@pytest.mark.parametrize(("text", "start", "end"), [line[:3] for line in LINES])
def test_a_line_is_found_once_with_its_span(read, text, start, end):
    library, _ = read
    (hit,) = library.search(f'"{text}"')
    assert ("screen_text" in hit.matched, hit.words.casefold()) == (True, text.casefold())
    assert (hit.start, hit.end) == pytest.approx((start, end), abs=1.05)


def test_a_line_is_read_once_while_it_stays(read):
    library, answers = read
    assert [answers.count(text.casefold()) for text, *_ in LINES] == [1, 1, 1, 1]
    assert library.store.database.query("SELECT * FROM sightings") == []


def test_a_picture_of_any_shape_can_be_searched():
    reader = TextReader()
    assert [reader.find(np.asarray(Image.new("RGB", size))) for size in ((2, 2), (1280, 4), (4, 1280))] == [[], [], []]


def cues(*frames):
    """Each frame stands for two seconds. A line that ends in `?` was read less surely."""
    sightings = []
    for at, text in enumerate(frames):
        if text:
            sighting = Sighting(2 * at, 2 * at + 2, 2 * at + 1, (0, 0, 1, 0.1), 0.8 if "?" in text else 0.99, text)
            sightings.append(sighting._replace(id=at))
    return [tuple(cue) for cue in lines_of(sightings, 2 * len(frames))]


def test_a_logo_that_is_missed_or_misread_now_and_then_is_one_cue():
    logo = "KDX NEWS"
    assert cues(logo, "", "", logo, "KDX NEW5?", logo, "KDXNEWS?", "KDX", logo, logo) == [(0, 20, logo)]


def test_a_line_that_returns_is_a_cue_each_time_and_one_miss_does_not_part_it():
    assert cues("Ann", "", "Ann", "", "", "", "", "", "Ann") == [(0, 6, "Ann"), (16, 18, "Ann")]


def test_a_line_that_takes_a_standing_ones_place_is_kept():
    slate = "Take 3"
    assert (6, 8, "Take 4?") in cues(slate, slate, slate, "Take 4?", slate, slate, slate)
    assert (6, 8, "Wild track?") in cues(slate, slate, slate, "Wild track?", slate, slate, slate)


def test_a_faint_logo_that_is_mostly_read_in_parts_is_one_cue():
    assert cues("HARB", "R TV", "HARBOUR TV", "", "R TV", "HARBC?", "HARBOUR TV", "R TV") == [(0, 16, "HARBOUR TV")]


def test_lines_that_follow_one_another_in_one_place_are_no_logo():
    assert cues("Ann", "Ann", "", "", "", "Ann", "Ann") == [(0, 4, "Ann"), (10, 14, "Ann")]
    assert len(cues("Results", "Results", "Results", "Results and notes", "Results and notes")) == 2
    assert (4, 6, "Anna Borg") in cues("Anna Berg", "Anna Berg", "Anna Borg", "Anna Berg", "Anna Berg")
