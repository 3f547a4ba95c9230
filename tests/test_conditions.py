"""Searching by how the camera moves, how large the subject is, and who is there."""

import os
import shutil

import footage
import numpy as np
import pytest
from PIL import Image

from kinodex import KinodexError, Library
from kinodex.media.camera_moves import signed_move
from kinodex.media.camera_tracking import tracked_move
from kinodex.search import camera
from kinodex.search.implied import implied_by
from kinodex.store.people import Appearance

MOVES = ["static", "pan", "tilt", "zoom", "handheld"]
SIZE = (320, 180)


def filmed(name, move, seconds=4, fps=10):
    """Something a quarter as wide as the frame crosses it, whatever the camera does."""
    scene, actor = footage.picture(name, (640, 360)), footage.picture("astronaut", (80, 110))
    shakes = np.random.default_rng(0).normal(0, 3, (round(seconds * fps), 2))
    for number, shake in enumerate(shakes):
        done = number / len(shakes)
        offsets = {"pan": (200 * done - 100, 0), "tilt": (0, 110 * done - 55), "handheld": shake}.get(move, (0, 0))
        middle = np.add((320, 180), offsets)
        half = np.multiply((200, 112), 1.4 - 0.5 * done if move == "zoom" else 1)
        frame = scene.resize(SIZE, box=(*(middle - half), *(middle + half)))
        frame.paste(actor, (round(240 * done), 15 * MOVES.index(move)))
        yield np.asarray(frame)


@pytest.fixture(scope="module")
def moves(tmp_path_factory, real_model):
    """A clip of a temple for each move, and an edit of a cat that is static, pans, and then coffee that pans."""
    folder = tmp_path_factory.mktemp("moves")
    for number, move in enumerate(MOVES):
        footage.write(folder / f"in/{number}.mp4", filmed("china", move))
    shots = [("chelsea", "static"), ("rocket", "static"), ("coffee", "pan")]
    footage.write(folder / "edit/e.mp4", [frame for shot in shots for frame in filmed(*shot)])
    with Library(folder / "library") as library:
        library.index(folder / "in", folder / "edit")
        yield library


def clips(moves):
    return moves.folder.parent / "in"


def moves_of(hits):
    return [MOVES[int(os.path.basename(hit.path)[0])] for hit in hits]


def spans(hits):
    return sorted((os.path.basename(hit.path), round(hit.start, 1), round(hit.end, 1)) for hit in hits)


@pytest.mark.parametrize("move", MOVES)
def test_a_move_is_told_while_something_crosses_the_frame(move):
    frames = list(filmed("coffee", move, fps=5))
    seconds = np.arange(len(frames)) / 5
    tiny = np.array([Image.fromarray(frame).convert("L").resize((16, 16), Image.BILINEAR) for frame in frames])
    assert tracked_move(seconds, frames) == move
    assert signed_move(seconds, tiny).move == move
    assert signed_move(seconds[:1], tiny[:1]).move is None
    if move != "handheld":
        between_bars = np.pad(tiny[::9, 2:-2], ((0, 0), (2, 2), (0, 0)))
        assert signed_move(seconds[::9], between_bars).move == move


def test_a_cut_to_a_closer_view_is_no_zoom():
    first, *_, closer = list(filmed("coffee", "zoom", fps=2))[:4]
    assert tracked_move(np.arange(10) / 5, [first] * 5 + [closer] * 5) == "static"


def test_a_blank_picture_has_no_move():
    assert tracked_move([0, 1, 2], np.full((3, 90, 160, 3), 128, np.uint8)) is None
    assert signed_move(np.arange(3.0), np.full((3, 16, 16), 128, np.uint8)).move is None


def test_a_plain_hit_has_its_move_without_decoding(moves, monkeypatch):
    monkeypatch.delattr(camera.CameraJudge, "_look_closer")
    hits = moves.search("a temple", clips(moves), by="video")
    assert [hit.camera for hit in hits] == moves_of(hits)
    assert len(hits) == 5


@pytest.mark.parametrize("move", MOVES)
def test_the_filter_and_the_words_find_that_move(moves, move):
    assert moves_of(moves.search("a temple", clips(moves), camera=move)) == [move]
    assert moves_of(moves.search(None, clips(moves), camera=move, all=True)) == [move]
    assert moves_of(moves.search(f"{move} shot", clips(moves))) == [move]
    assert moves_of(moves.search(f"{move} shot of a temple", clips(moves), k=2))[0] == move


def test_a_filtered_hit_is_the_part_that_is_shot_so(moves, cli):
    edit = moves.folder.parent / "edit"
    assert spans(moves.search(None, edit, camera="static")) == [("e.mp4", 0, 4), ("e.mp4", 4, 8)]
    assert not moves.search("a cat", edit, camera="pan", all=True)
    assert spans(moves.search("a cat", edit, camera="pan", by="video")) == [("e.mp4", 8, 12)]
    assert spans(moves.search("a rocket, then coffee", edit, camera="pan", k=1)) == [("e.mp4", 4, 12)]
    assert not moves.search("a rocket, then coffee", edit, camera="tilt")
    (line,) = cli(moves.folder, "search", "--camera", "PAN", edit, "--json").lines
    assert (line["start"], line["camera"], line["query"], line["confident"]) == (8, "pan", "pan", True)


def test_a_closer_look_is_taken_once_where_signatures_do_not_tell(moves, tmp_path, monkeypatch):
    with Library(shutil.copytree(moves.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("cache"))) as library:
        with library.store.database.writing(), library.store.database.transaction():
            library.store.database.query("DELETE FROM camera_moves")
            library.store.database.query("DELETE FROM signatures")
        assert {hit.camera for hit in library.search("a temple", clips(moves))} == {None}
        assert moves_of(library.search("a temple", clips(moves), camera="zoom")) == ["zoom"]
    with (tmp_path / "copy/cache/camera.txt").open("ab") as kept:
        kept.write(b"\xff damaged\n")
    monkeypatch.delattr(camera.CameraJudge, "_look_closer")
    with Library(tmp_path / "copy") as library:
        assert moves_of(library.search("a temple", clips(moves), camera="tilt")) == ["tilt"]


def test_shot_sizes(indexed):
    assert [indexed.search(text)[0].shot for text in ("a cat", "a temple")] == ["close-up", "wide"]
    assert ("sights.mkv", 0, 4) in spans(indexed.search(shot="wide"))
    assert ("sights.mkv", 0, 4) not in spans(indexed.search("a temple", shot="close-up"))
    assert spans(indexed.search("close-up")) == spans(indexed.search(shot="close-up"))


@pytest.fixture
def peopled(moves, monkeypatch):
    """In the edit, Ada is with the cat and the coffee, and Rose is with the coffee for a second."""
    video_id = moves.video(moves.folder.parent / "edit/e.mp4").id
    seen = {1: [(1, 3), (8, 12)], 2: [(10, 11)]}
    names = {"Ada Lovelace": 1, "Rose": 2}
    people = moves.store.people
    monkeypatch.setattr(people, "names", lambda: names)
    monkeypatch.setattr(people, "called", lambda name: {key.lower(): names[key] for key in names}.get(name.lower()))
    monkeypatch.setattr(
        people, "appearances", lambda person: [Appearance(video_id, a, b, a + 0.5, b / 20) for a, b in seen[person]]
    )
    return moves


def test_a_person_combines_with_everything(peopled):
    def found(text=None, **options):
        return [span[1:] for span in spans(peopled.search(text, **options))]

    assert found(person="ada lovelace") == found("Ada Lovelace", all=True) == [(1, 3), (8, 12)]
    assert found(person=["Rose", "Ada Lovelace"]) == found("Ada and Rose") == [(10, 11)]
    assert found("Ada with a cat", k=1) == found(person="Ada Lovelace", camera="static") == [(1, 3)]
    assert found("Ada without Rose") == found(person="Ada Lovelace", without="Rose") == [(1, 3), (8, 10), (11, 12)]
    assert found('"e"', person="Rose") == [(10, 11)]
    assert found(like=peopled.search("a cat")[0], person="Rose") == [(10, 11)]
    assert [hit.time for hit in peopled.search(person="Ada Lovelace")] == [8.5, 1.5]
    assert not found(person="Rose", max_duration=5)
    assert [peopled.search(text)[0].matched for text in ("Rose", "Rose and coffee")] == [
        ["person"],
        ["person", "picture"],
    ]
    with pytest.raises(KinodexError, match="Did you mean Ada Lovelace"):
        peopled.search(person="Ada Loveless")


@pytest.mark.parametrize(
    ("text", "people", "move", "subject"),
    [
        ("zoom in", [], "zoom", None),
        ("Static", [], "static", None),
        ("the camera pans up", [], "tilt", None),
        ("a slow pan across a harbour", [], "pan", "a harbour"),
        ("a market, handheld", [], "handheld", "a market"),
        ("zoom in on Ada Lovelace", [1], "zoom", None),
        ("ada lovelace at a desk", [1], None, "a person at a desk"),
        ("rose waves", [2], None, "a person waves"),
        *(
            (text, [], None, text)
            for text in [
                "a pan",
                "eggs in a pan on a stove",
                "a pan of soup",
                "a man tilts up his hat",
                "a handheld console",
                "a zoom call",
                "a red rose",
                "Ada Yonath speaks",
                "he talks about Rose",
                '"Rose, zoom in"',
            ]
        ),
    ],
)
def test_what_a_sentence_implies(text, people, move, subject):
    implied = implied_by(text, {"Ada Lovelace": 1, "Rose": 2})
    assert (sorted(implied.conditions.people), implied.conditions.camera, implied.subject) == (people, move, subject)


def test_pages_follow_on(moves):
    whole = moves.search("a temple", k=6)
    assert moves.search("a temple", k=2, offset=4) == whole[4:]


@pytest.mark.parametrize("wrong", [{"camera": "dolly"}, {"shot": 3}, {"offset": -1}, {"offset": 9999}, {"person": 1.5}])
def test_bad_filters_are_refused(moves, wrong):
    with pytest.raises(KinodexError):
        moves.search("a temple", **wrong)
