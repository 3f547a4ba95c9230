"""Tracing edited footage to its source, with the real model."""

import html
import os
import shutil
from pathlib import Path

import footage
import numpy as np
import pytest
from footage import scene, write
from PIL import Image, ImageDraw

from kinodex import Library

FPS = 15
HARBOUR, CAFE = list(scene("china", 1, 40)), list(scene("coffee", 2, 10))


def seconds(frames, start, end):
    return frames[round(start * FPS) : round(end * FPS)]


def title(words, count):
    card = Image.new("RGB", (320, 240), "navy")
    for number in range(count):
        frame = card.copy()
        ImageDraw.Draw(frame).text((20 + 2 * number, 100), words, "white", font_size=36)
        yield np.asarray(frame)


def with_clock(name, hour):
    for number in range(8 * FPS):
        frame = footage.picture(name, (320, 240))
        ImageDraw.Draw(frame).text((8, 4), f"{hour}:00:{number // FPS:02}", "white", font_size=26)
        yield np.asarray(frame)


@pytest.fixture(scope="module")
def sources(tmp_path_factory, real_model):
    folder = tmp_path_factory.mktemp("sources")
    write(folder / "v" / "harbour.mp4", HARBOUR, FPS)
    write(folder / "v" / "cafe.mp4", CAFE, FPS)
    write(folder / "v" / "show.mp4", [*title("STUDIO", 45), *scene("rocket", 3, 6)], FPS)
    write(folder / "v" / "camera.mp4", with_clock("camera", 10), FPS)
    footage.save(folder / "v" / "bunny.mp4", footage.BUNNY.read_bytes())
    with Library(folder / "library") as library:
        library.index(folder / "v")
        # All of these are found with the source's drive unplugged.
        shutil.rmtree(folder / "v")
        yield library


def found(library, path):
    copies = sorted(library.copies(path), key=lambda copy: copy.query_start)
    return [(Path(c.path).stem, pytest.approx((c.start, c.end, c.query_start, c.query_end), abs=0.3)) for c in copies]


def captioned(frame):
    frame = frame.copy()
    frame[190:] = (0, 0, 120)
    return frame


def inset(frame):
    canvas = footage.picture("astronaut", (400, 300))
    canvas.paste(Image.fromarray(frame).resize((240, 180)), (140, 20))
    return np.asarray(canvas)


EDITS = {
    "small": lambda frame: np.asarray(Image.fromarray(frame).resize((96, 72))),
    "cropped and mirrored": lambda frame: frame[40:220, 20:260][:, ::-1],
    "turned": np.rot90,
    "tilted": lambda frame: np.asarray(Image.fromarray(frame).rotate(12)),
    "negative": lambda frame: 255 - frame,
    "captioned": captioned,
    "inset": inset,
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_excerpt(sources, tmp_path, edit):
    query = write(tmp_path / "q.mp4", map(EDITS[edit], seconds(HARBOUR, 12, 17)), FPS)
    assert found(sources, query) == [("harbour", (12, 17, 0, 5))]


@pytest.mark.parametrize(("step", "fps", "speed"), [(1, 20, 4 / 3), (1, 10, 2 / 3), (-1, FPS, -1)])
def test_a_change_of_speed(sources, tmp_path, step, fps, speed):
    (copy,) = sources.copies(write(tmp_path / "q.mp4", seconds(CAFE, 2, 8)[::step], fps))
    assert (copy.start, copy.end) == pytest.approx((2, 8), abs=0.3)
    assert copy.speed == pytest.approx(speed, abs=0.04)


def test_several_segments_of_several_sources(sources, tmp_path):
    frames = [*seconds(HARBOUR, 20, 24), *seconds(CAFE, 1, 5), *scene("chelsea", 4, 3), *seconds(HARBOUR, 3, 7)]
    expected = [("harbour", (20, 24, 0, 4)), ("cafe", (1, 5, 4, 8)), ("harbour", (3, 7, 11, 15))]
    assert found(sources, write(tmp_path / "q.mp4", frames, FPS)) == expected


@pytest.mark.parametrize("edit", [np.copy, EDITS["negative"]])
def test_a_long_copy_is_one_match(sources, tmp_path, edit):
    query = write(tmp_path / "q.mp4", map(edit, seconds(HARBOUR, 3, 39)), FPS)
    assert found(sources, query) == [("harbour", (3, 39, 0, 36))]


def test_real_footage_of_which_only_keyframes_were_indexed(tmp_path, real_model):
    frames = [f.to_ndarray(format="rgb24") for f in footage.av.open(footage.BUNNY).decode(video=0)]
    with Library(tmp_path / "library") as library:
        library.index(write(tmp_path / "bunny.mp4", frames, 25))
        query = write(tmp_path / "q.mp4", (frame[100:660:2, 100:1100:2] for frame in frames[20:120]), 25)
        assert found(library, query) == [("bunny", (0.8, 4.8, 0, 4))]
        assert library.copies(tmp_path / "bunny.mp4") == [], "a file is no copy of itself"


NOT_COPIES = {
    "a second take": lambda: scene("china", 9, 6),
    "another hour from a fixed camera": lambda: with_clock("camera", 11),
    "a shared title": lambda: [*title("STUDIO", 45), *scene("chelsea", 5, 5)],
    "a still of the same place": lambda: [CAFE[30]] * 60,
}


@pytest.mark.parametrize("kind", NOT_COPIES)
def test_what_is_alike_is_rejected(sources, tmp_path, kind):
    candidates = sources.copies(write(tmp_path / "q.mp4", NOT_COPIES[kind](), FPS), all=True)
    assert candidates
    assert not any(candidate.is_copy for candidate in candidates)


def test_a_bad_query_gets_a_reason_and_the_others_go_on(sources, cli, tmp_path):
    footage.save(tmp_path / "q" / "a.mp4", b"")
    footage.video(tmp_path / "q" / "b.mp4", [("black", 3)])
    # Windows allows no < in a name.
    name = "&amp;c.mp4" if os.name == "nt" else "<script>c.mp4"
    write(tmp_path / "q" / name, seconds(CAFE, 2, 6), FPS)
    done = cli(sources.folder, "copies", tmp_path / "q", "--json", "--report", tmp_path / "report.html")
    assert done.returncode == 0
    assert "empty file" in done.stderr
    assert "every frame is blank" in done.stderr
    assert [(Path(line["path"]).name, line["is_copy"]) for line in done.lines] == [("cafe.mp4", True)]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count("data:image/jpeg") >= 2
    assert html.escape(name) in page
    assert "<script>" not in page


def test_a_source_is_named_by_its_original_with_its_twins_beside_it(library, tmp_path):
    frames = list(footage.scene("china", 0, 6))
    original = footage.write(tmp_path / "clips/concert.mp4", frames, 15)
    twin = footage.save(original.with_stem("concert copy"), original.read_bytes())
    os.utime(twin, (original.stat().st_mtime + 1,) * 2)
    library.index(original.parent)
    (copy,) = library.copies(footage.write(tmp_path / "reupload.mp4", frames[15:], 15))
    assert (copy.path, copy.also_in) == (str(original), [str(twin)])


def test_a_twin_that_has_changed_or_gone_is_no_copy(library, tmp_path):
    original = footage.video(tmp_path / "in/original.mp4")
    twins = [footage.save(original.with_stem(name), original.read_bytes()) for name in ("kept", "changed", "gone")]
    library.index(original.parent)
    twins[1].write_bytes(b"something else")
    twins[2].unlink()
    assert [copy.path for copy in library.copies(original)] == [str(twins[0])]


def push_ups(take):
    """A figure goes down and up at one pace before a fixed ground, but never twice in quite the same way."""
    ground, figure = footage.picture("china", (320, 240)), footage.picture("flower", (110, 70))
    rng = np.random.default_rng(take)
    depth, sway, phase = rng.uniform((35, 0, 0), (50, 9, 6))
    for number in range(3 * FPS):
        frame, turn = ground.copy(), 2 * np.pi * number / FPS / 1.5
        frame.paste(figure, (round(100 + sway * np.sin(turn + phase)), round(90 + depth * np.sin(turn))))
        yield np.asarray(frame)


def test_another_round_of_a_repeated_movement_is_rejected_and_the_evidence_says_why(tmp_path, real_model, cli):
    with Library(tmp_path / "library") as library:
        library.index(write(tmp_path / "first.mp4", push_ups(0), FPS))
    write(tmp_path / "q" / "copy.mp4", map(EDITS["small"], push_ups(0)), FPS)
    write(tmp_path / "q" / "later.mp4", push_ups(1), FPS)
    copy, later = cli(tmp_path / "library", "copies", tmp_path / "q", "--all", "--json").lines
    assert (copy["is_copy"], later["is_copy"]) == (True, False)
    assert later["evidence"]["agreement"] > 0.7
    assert later["evidence"]["other_take_penalty"] > 0.3
