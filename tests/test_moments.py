"""Moments inside takes, steps in order, and which look-alikes are folded."""

import csv
import shutil
from itertools import combinations
from pathlib import Path

import footage
import numpy as np
import pytest
import xxhash
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st

from kinodex import KinodexError, Library
from kinodex.search import ranking
from kinodex.search.takes import standing_out
from kinodex.server.app import create_app
from kinodex.store.samples import SampleRows


def where(hit):
    return Path(hit.path).stem, round(hit.start), round(hit.end)


def spans_of(scores, seconds=2.5):
    edges = np.arange(len(scores) + 1) * seconds
    zeros = np.zeros(len(scores))
    shot = SampleRows(zeros, zeros, zeros, edges[:-1], edges[1:], edges[:-1], zeros, zeros, zeros)
    return [(part.start, part.stop) for part in standing_out(shot, np.array(scores, np.float32))]


@pytest.mark.parametrize("spans", [[(4, 7)], [(0, 2)], [(9, 12)], [(1, 10)], [(5, 6)]])
def test_a_clear_step_is_the_moment_whatever_its_length(spans):
    scores = [0.06 * any(first <= at < stop for first, stop in spans) for at in range(12)]
    assert spans_of(scores) == spans


def test_something_that_happens_twice_is_two_moments_and_a_flat_shot_is_not_narrowed():
    assert spans_of([0] * 9 + [0.05] * 4 + [0] * 30 + [0.06] * 4 + [0] * 9) == [(43, 47), (9, 13)]
    assert spans_of([0.05, 0.052] * 6) == []


@given(st.lists(st.floats(-0.2, 0.2), min_size=2, max_size=30))
def test_moments_of_one_shot_never_touch(scores):
    assert all(a[1] < b[0] or b[1] < a[0] for a, b in combinations(spans_of(scores), 2))


def visit():
    """A fixed camera. A cat comes into view at 16 s, and leaves at 23 s."""
    cat = footage.picture("chelsea", (170, 150))
    for number in range(300):
        frame = footage.picture("china", (320, 240))
        seconds = number / 10
        frame.paste(cat, (round(np.interp(seconds, (15, 17, 22, 24), (-170, 60, 90, 320))), 90))
        yield np.asarray(frame)


@pytest.fixture(scope="module")
def shelf(tmp_path_factory, real_model):
    folder = tmp_path_factory.mktemp("shelf")
    footage.write(folder / "takes" / "a.mp4", visit())
    footage.video(folder / "cuts" / "b.mp4", [("flower", 3), ("rocket", 3), ("coffee", 3), ("text", 3)])
    footage.video(folder / "cuts" / "c.mp4", [("coffee", 4), ("rocket", 4)])
    footage.video(folder / "cuts" / "=d.mp4", [("astronaut", 3)])
    shutil.copy2(folder / "cuts" / "=d.mp4", folder / "cuts" / "e.mp4")
    with Library(tmp_path_factory.mktemp("library")) as library:
        library.index(folder)
        yield library, folder


@pytest.mark.parametrize("by", ["moment", "video"])
def test_a_hit_in_a_take_is_narrowed_to_what_happens(shelf, by):
    name, start, end = where(shelf[0].search("a cat", by=by)[0])
    assert name == "a"
    assert (start, end) == (pytest.approx(16, abs=2), pytest.approx(23, abs=2))


def test_one_video_that_fills_the_shortlist_hides_none_of_its_own_moments(shelf, monkeypatch):
    monkeypatch.setattr(ranking, "_LEAST_SHORTLIST", 1)
    monkeypatch.setattr(ranking, "_SHORTLIST_PER_HIT", 0)
    library, folder = shelf
    hits = library.search("a rocket", folder / "cuts" / "b.mp4")
    assert sum(hit.end - hit.start for hit in hits) == 12


@pytest.mark.parametrize("text", ["something colourful", "a photograph", "outdoors", "a nice picture", "daylight"])
def test_no_shot_is_lost_beside_one_that_matches_a_little_better(indexed, text):
    hits = indexed.search(text)
    assert sum(hit.end - hit.start for hit in hits) == pytest.approx(9 + 12 + 5.28)


def test_a_still_stays_inside_its_shot(shelf):
    hits = shelf[0].search(image=footage.picture("rocket"), k=2)
    assert sorted(map(where, hits)) == [("b", 3, 6), ("c", 4, 8)]


@pytest.mark.parametrize("by", ["moment", "video"])
def test_then_finds_that_order_and_spans_both(shelf, by):
    library, _ = shelf
    hits = library.search("a rocket, then a cup of coffee", by=by)
    assert (where(hits[0]), [hit.confident for hit in hits[:2]]) == (("b", 3, 9), [True, False])
    assert where(library.search("eine Tasse Kaffee", then="eine Rakete", by=by)[0]) == ("c", 0, 8)
    assert not library.search("a rocket, then a giraffe", by=by)[0].confident


def test_labels_and_a_manifest(shelf, cli, tmp_path):
    library, folder = shelf
    names = footage.save(tmp_path / "labels.txt", b"a woman in a space suit\na cat\na giraffe\n")
    done = cli(library.folder, "label", folder, "--labels", names, "--manifest", tmp_path / "m.csv", "--json")
    labels = {Path(line["path"]).stem: line["label"] for line in done.lines}
    assert labels == {
        "a": "a cat",
        "b": None,
        "c": None,
        "=d": "a woman in a space suit",
        "e": "a woman in a space suit",
    }
    with (tmp_path / "m.csv").open(encoding="utf-8-sig") as file:
        rows = {Path(row["path"]).stem: row for row in csv.DictReader(file)}
    data = (folder / "cuts" / "e.mp4").read_bytes()
    facts = {"hash": xxhash.xxh3_128_hexdigest(data), "size": str(len(data)), "duration": "3.0", "rate": "10.0"}
    assert rows["e"].items() >= (facts | {"codec": "h264", "width": "160", "label": "a woman in a space suit"}).items()
    assert rows["e"]["duplicate_group"] == rows["=d"]["duplicate_group"] != rows["a"]["duplicate_group"] == ""
    with pytest.raises(KinodexError, match="0 labels"):
        library.label(folder, [])


def test_http_has_the_same_words(shelf):
    library, folder = shelf
    client = TestClient(create_app(library), base_url="http://localhost/api/v1")
    found = client.get("/search", params={"q": "a rocket", "all": True}).json()
    assert found["count"] == len(found["hits"]) == 2
    first, second = (hit["thumbnail_id"] for hit in found["hits"])
    refined = client.get("/search", params={"q": "a rocket", "right": second, "wrong": first}).json()["hits"]
    assert refined[0]["thumbnail_id"] == second
    assert first not in [hit["thumbnail_id"] for hit in refined]
    assert client.get("/search", params={"q": "coffee", "then": "a rocket"}).json()["hits"][0]["end"] == 8
    asked = {"labels": ["a cat"], "path": [str(folder / "takes")]}
    for route in ("/label", "/manifest"):
        assert [file["label"] for file in client.post(route, json=asked).json()["files"]] == ["a cat"]


@pytest.fixture
def takes(tmp_path, library):
    folder = tmp_path / "takes"
    for take in range(3):
        footage.write(folder / f"take{take}.mp4", footage.scene("china", take, 4), 15)
    master = list(footage.scene("china", 0, 4))
    small = [frame[::2, ::2] for frame in master[::3]]
    footage.write(folder / "a small copy.mp4", small, 5, options={"crf": "28"})
    shutil.copy2(folder / "take0.mp4", folder / "take0 copy.mp4")
    library.index(folder)
    return folder


@pytest.mark.parametrize("by", ["moment", "video"])
def test_every_take_is_listed_and_only_the_same_footage_is_folded(library, takes, by):
    hits = library.search("anything", by=by)
    folded = {Path(hit.path).stem: [Path(path).stem for path in hit.also_in] for hit in hits}
    assert folded == {"take0": ["take0 copy", "a small copy"], "take1": [], "take2": []}
    for hit in hits:
        assert library.search(like=hit, k=1, by=by)[0].path == hit.path


def test_a_hit_names_the_best_file_that_is_online_and_within_the_paths(library, takes):
    small = takes / "a small copy.mp4"
    (alone,) = library.search("anything", small, by="video")
    assert (alone.path, alone.also_in) == (str(small), [])
    best = library.search(like=alone, k=1)[0]
    assert (best.path, best.video_id) == (str(takes / "take0.mp4"), library.video(takes / "take0.mp4").id)
    for name in ("take0.mp4", "take0 copy.mp4"):
        (takes / name).unlink()
    left = library.search(like=alone, k=1)[0]
    assert (left.path, left.online) == (str(small), True)


def test_a_hit_names_the_copy_that_duplicates_keeps(library, tmp_path):
    original = footage.write(tmp_path / "clips/concert.mp4", footage.scene("china", 0, 4), 15)
    copy = shutil.copy2(original, original.with_name("concert copy.mp4"))
    library.index(original.parent)

    def named():
        (hit,) = library.search("anything", by="video")
        (group,) = library.duplicates()
        return {hit.path, library.video(hit.video_id).path, group.keep}

    assert named() == {str(original)}
    library.keep(copy)
    assert named() == {str(copy)}


def test_a_name_that_matches_gives_the_master_of_the_file_that_bears_it(library, takes):
    (takes / "a small copy.mp4").rename(takes / "pottery.mp4")
    library.index(takes)
    (hit,) = [hit for hit in library.search("pottery", by="video") if "name" in hit.matched]
    assert hit.path == str(takes / "take0.mp4")
    assert str(takes / "pottery.mp4") in hit.also_in
