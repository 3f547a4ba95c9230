"""The real model, on real footage and photographs."""

import io
import shutil
from datetime import date
from itertools import combinations
from pathlib import Path

import footage
import numpy as np
import pytest
from PIL import Image

from kinodex import KinodexError, Library
from kinodex.methods.whitening import Sharpening


def where(hit):
    return Path(hit.path).name, round(hit.start), round(hit.end)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a big rabbit comes out of his burrow", ("bunny.mp4", 0, 5)),
        ("A CAT", ("three.mp4", 0, 3)),
        ("a rocket on its launch pad", ("three.mp4", 3, 6)),
        ("eine Tasse Kaffee", ("three.mp4", 6, 9)),
        ("一位宇航员", ("sights.mkv", 8, 12)),
    ],
)
def test_a_sentence_finds_its_shot(indexed, text, expected):
    assert where(indexed.search(text)[0]) == expected


@pytest.mark.parametrize("text", ["a cat", "a cup of coffee on a saucer", "a cartoon rabbit"])
def test_what_is_there_is_confident_and_the_rest_is_not(indexed, text):
    assert [hit.confident for hit in indexed.search(text, k=3)] == [True, False, False]


@pytest.mark.parametrize("text", ["a giraffe", "a dog", "two men play tennis on a clay court"])
def test_what_is_absent_matches_nothing_well(indexed, text):
    assert not any(hit.confident for hit in indexed.search(text))


def test_sharpening_plays_down_what_sentences_share_and_keeps_their_distance_from_the_mean():
    sentences = np.random.default_rng(0).normal(size=(500, 32)) * ([0.2] + [0.01] * 31) + np.eye(32)[2]
    common, own, shared = Sharpening.fit(sentences)(np.array([0.4, 0.4, 1] + [0] * 29))[:3]
    assert common < 0.7 * own
    assert np.hypot(common, own) / shared == pytest.approx(np.hypot(0.4, 0.4), rel=0.02)


def test_hits_are_ranked_and_do_not_overlap(indexed):
    hits = indexed.search("something colourful", k=50)
    assert [hit.rank for hit in hits] == list(range(1, len(hits) + 1))
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert all(a.path != b.path or a.end <= b.start or b.end <= a.start for a, b in combinations(hits, 2))


def test_by_video_gives_each_video_once(indexed):
    names = [where(hit)[0] for hit in indexed.search("an orange flower", by="video")]
    assert names[0] == "sights.mkv"
    assert sorted(names) == ["bunny.mp4", "sights.mkv", "three.mp4"]


def test_by_picture_and_by_clip(indexed, tmp_path):
    by_picture = indexed.search(image=footage.picture("flower", (500, 400)))
    assert (where(by_picture[0]), by_picture[0].confident, by_picture[1].confident) == (
        ("sights.mkv", 4, 8),
        True,
        False,
    )
    assert where(indexed.search(clip=footage.video(tmp_path / "q.mp4", [("coffee", 2)]))[0]) == ("three.mp4", 6, 9)


def test_without_pushes_down_what_it_names(indexed):
    animals = {("three.mp4", 0, 3): "a cat", ("bunny.mp4", 0, 5): "a cartoon"}
    for place, name in animals.items():
        assert {where(indexed.search("an animal", without=name)[0])} == set(animals) - {place}


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        ({"until": "2008"}, {"bunny.mp4"}),
        ({"since": "May 2008", "until": date(2008, 5, 31)}, {"bunny.mp4"}),
        ({"since": "2009-01-01"}, {"three.mp4", "sights.mkv"}),
        ({"min_duration": "0:10"}, {"sights.mkv"}),
        ({"min_duration": 6, "max_duration": "10s"}, {"three.mp4"}),
        ({"min_duration": "1h"}, set()),
    ],
)
def test_filters(indexed, videos, filters, names):
    assert {where(hit)[0] for hit in indexed.search("a cat", **filters)} == names


def test_a_folder_filter_is_not_a_prefix_of_names(library, tmp_path):
    footage.video(tmp_path / "trip" / "a.mp4")
    footage.video(tmp_path / "trip 2" / "b.mp4", [("china", 2)])
    library.index(tmp_path / "trip", tmp_path / "trip 2")
    assert {where(hit)[0] for hit in library.search("anything", tmp_path / "trip")} == {"a.mp4"}


def test_a_long_shot_is_one_hit_and_look_alikes_do_not_crowd(tmp_path, real_model):
    footage.video(tmp_path / "v" / "long.mp4", [("chelsea", 70), ("rocket", 3), ("chelsea", 5), ("coffee", 3)], drift=0)
    data = (tmp_path / "v" / "long.mp4").read_bytes()
    footage.save(tmp_path / "v" / "retagged.mp4", data.replace(b"Lavf", b"Lavg"))
    with Library(tmp_path / "library") as library:
        library.index(tmp_path / "v")
        spans = [where(hit)[1:] for hit in library.search("a cat", k=3)]
        assert spans[0] in [(0, 70), (73, 78)]
        assert sorted(spans[1:]) == [(70, 73), (78, 81)]
        assert len(library.search("a cat", by="video")) == 2


def test_the_order_of_indexing_does_not_show_in_results(tmp_path, tiny_model):
    shots = [("chelsea", 2), ("rocket", 2), ("coffee", 2)] * 12
    paths = [footage.video(tmp_path / f"{count}.mp4", shots[:count], size=(96, 72)) for count in (30, 33, 36)]
    results = []
    for name, order in (("forwards", paths), ("backwards", paths[::-1])):
        with Library(tmp_path / name) as library:
            for path in order:
                library.index(path, model=tiny_model())
            results.append([(where(hit), hit.score) for k in (1, 20) for hit in library.search("a cat", k=k)])
    assert results[0] == results[1]


def test_an_offline_video_is_searchable_with_its_thumbnail(tmp_path, real_model):
    footage.video(tmp_path / "drive" / "a.mp4")
    with Library(tmp_path / "library") as library:
        library.index(tmp_path / "drive")
        shutil.rmtree(tmp_path / "drive")
        hit = library.search("a cat", tmp_path / "drive")[0]
        shown = np.asarray(Image.open(io.BytesIO(library.thumbnail(hit))).resize((16, 16)), int)
    assert (where(hit), hit.online) == (("a.mp4", 0, 3), False)
    assert np.abs(shown - np.asarray(footage.picture("chelsea", (16, 16)))).mean() < 12


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"text": " \n"}, "empty"), ({}, "empty"), ({"text": "a" * 10_001}, "limit"), ({"text": "a", "k": 0}, "1 to")],
)
def test_bad_queries(indexed, arguments, message):
    with pytest.raises(KinodexError, match=message):
        indexed.search(**arguments)


def test_a_whole_video_is_shown_by_its_best_moment(indexed):
    hit = indexed.search("a cup of coffee", by="video")[0]
    assert (hit.start, hit.end) == (6, 9)
