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
from kinodex.media.types import Cue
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


def test_without_leaves_out_what_it_names(indexed):
    animals = {("three.mp4", 0, 3): "a cat", ("bunny.mp4", 0, 5): "a cartoon"}
    for place, name in animals.items():
        for hits in indexed.search("an animal", without=name), indexed.search(f"an animal without {name}"):
            assert {where(hits[0])} == set(animals) - {place}
            assert place not in map(where, hits)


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


def test_a_long_still_shot_is_one_hit_and_a_retagged_file_is_folded(tmp_path, real_model):
    footage.video(tmp_path / "v" / "long.mp4", [("chelsea", 70), ("rocket", 3), ("chelsea", 5), ("coffee", 3)], drift=0)
    data = (tmp_path / "v" / "long.mp4").read_bytes()
    footage.save(tmp_path / "v" / "retagged.mp4", data.replace(b"Lavf", b"Lavg"))
    with Library(tmp_path / "library") as library:
        library.index(tmp_path / "v")
        hits = library.search("a cat")
        assert sorted(where(hit)[1:] for hit in hits[:2]) == [(0, 70), (73, 78)]
        assert sorted(where(hit)[1:] for hit in hits[2:]) == [(70, 73), (78, 81)]
        assert [len(hit.also_in) for hit in hits + library.search("a cat", by="video")] == [1] * 5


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
    [
        ({"text": " \n"}, "empty"),
        ({}, "empty"),
        ({"text": "a" * 10_001}, "limit"),
        ({"text": "a", "k": 0}, "1 to"),
        ({"text": "a", "k": "5"}, "whole number"),
        ({"text": "a", "k": 5, "all": True}, "not both"),
        ({"text": ["a cat", "a dog"]}, "not list"),
        ({"text": b"a cat"}, "not bytes"),
        ({"text": "a", "without": 3}, "not int"),
        ({"text": "a", "paths": 5}, "not int"),
        ({"text": "a", "since": 2024}, "not int"),
        ({"text": "a", "then": ["b"] * 16}, "17 steps"),
        ({"text": "a", "right": 1, "wrong": [1]}, "both right and wrong"),
        ({"text": "a", "wrong": 10**9}, "no frame"),
        ({"image": np.zeros((9, 9, 3))}, "not ndarray"),
        ({"like": "a.mp4"}, "not a hit"),
        ({"like": 1, "then": "a cat"}, "what comes first"),
    ],
)
def test_bad_queries(indexed, arguments, message):
    with pytest.raises(KinodexError, match=message):
        indexed.search(**arguments)


def test_a_whole_video_is_shown_by_its_best_moment(indexed):
    hit = indexed.search("a cup of coffee", by="video")[0]
    assert (hit.start, hit.end) == (6, 9)


def test_a_folder_that_was_never_indexed_says_so(indexed, tmp_path):
    footage.video(tmp_path / "a.mp4")
    with pytest.raises(KinodexError, match="index it first"):
        indexed.search("a cat", tmp_path)


def test_probability_follows_rank_and_all_gives_the_confident(indexed):
    for text in ("a cat", "an animal", "a giraffe"):
        hits = indexed.search(text)
        assert [hit.probability for hit in hits] == sorted((hit.probability for hit in hits), reverse=True)
        assert [hit.confident for hit in hits] == [hit.probability >= 0.5 for hit in hits]
        assert indexed.search(text, all=True) == [hit for hit in hits if hit.confident]
        assert indexed.search(text, k=1) == hits[:1]
    assert indexed.search("a cat")[0].probability > 0.8 > 0.2 > indexed.search("a giraffe")[0].probability


def test_marks_sharpen_a_query(indexed):
    before = indexed.search("something colourful")
    after = indexed.search("something colourful", right=before[3], wrong=[before[0].thumbnail_id])
    assert where(after[0]) == where(before[3])
    assert sorted(map(where, after)) == sorted(map(where, before[1:]))
    assert where(indexed.search(right=before[3])[0]) == where(before[3])


@pytest.mark.parametrize("joint", [". ", " "])
def test_the_end_of_a_long_query_counts(indexed, joint):
    filler = joint.join(["this was filmed some time ago by one of us on an ordinary day"] * 6)
    endings = {"there is a cup of coffee on a saucer": (6, 9), "there is a rocket on its launch pad": (3, 6)}
    for ending, (start, end) in endings.items():
        assert where(indexed.search(f"{filler}{joint}{ending}")[0]) == ("three.mp4", start, end)


def test_any_kind_of_text_track_is_searched_and_described(library, tmp_path):
    path = footage.video(tmp_path / "a.mp4")
    library.index(path)
    tracks = library.store.text_tracks
    with library.store.database.writing(), library.store.database.transaction():
        tracks.append(tracks.begin(library.video(path).id, "birdsong"), [Cue(4, 5, "a wren sings twice")])
    assert "birdsong" in library.search('"wren sings"')[0].matched
    assert [passage.start for passage in library.describe(path, quick=True) if passage.kind == "birdsong"] == [4]
