"""Groups, and which file to keep."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from footage import scene, settle, write
from hypothesis import given
from hypothesis import strategies as st

from kinodex import Library
from kinodex.copies.duplicates import pairs
from kinodex.copies.duplicates.groups import Quality, Share, group
from kinodex.copies.verify.motion import Track
from kinodex.store import neighbours

FPS = 15


def summary(groups):
    def stems(paths):
        return sorted(Path(path).stem for path in paths)

    return sorted((each.kind, Path(each.keep).stem, stems(each.paths), stems(each.drop)) for each in groups)


@pytest.fixture(scope="module")
def collection(tmp_path_factory, real_model):
    folder = tmp_path_factory.mktemp("collection")
    film = list(scene("china", 1, 10))
    write(folder / "train" / "original.mp4", film, FPS)
    settle(shutil.copy(folder / "train" / "original.mp4", folder / "train" / "twin.mp4"))
    (folder / "train" / "same_file.mp4").hardlink_to(folder / "train" / "original.mp4")
    write(folder / "train" / "small.mp4", (frame[::2, ::2] for frame in film), FPS)
    write(folder / "train" / "second_take.mp4", scene("china", 2, 10), FPS)
    write(folder / "test" / "sharp_excerpt.mp4", list(scene("china", 1, 8, (640, 480)))[3 * FPS :], FPS)
    one, two, three, four = (list(scene(name, 3, 4)) for name in ("coffee", "rocket", "chelsea", "astronaut"))
    for name, frames in (("a", one + two), ("b", two + three), ("c", three + four)):
        write(folder / "chain" / f"{name}.mp4", frames, FPS)
    with Library(folder / "library") as library:
        library.index(folder)
        yield library, folder


def test_kinds_and_what_to_keep(collection):
    library, folder = collection
    groups = library.duplicates(folder / "train", folder / "test")
    assert summary(groups) == [
        ("identical", "original", ["original", "twin"], ["twin"]),
        ("near", "original", ["original", "small"], ["small"]),
        ("partial", "original", ["original", "sharp_excerpt"], []),
    ]
    assert all(each.spare_bytes == sum(Path(path).stat().st_size for path in each.drop) for each in groups)


def test_a_chain_of_overlaps_merges_nothing_and_drops_nothing(collection):
    library, folder = collection
    assert sorted(each[2:] for each in summary(library.duplicates(folder / "chain"))) == [
        (["a", "b"], []),
        (["b", "c"], []),
    ]


def test_leaks_and_the_list_to_drop(collection, cli, tmp_path):
    library, folder = collection
    words = [
        "duplicates",
        folder / "train",
        "--against",
        folder / "test",
        "--drop-list",
        tmp_path / "drop.txt",
        "--json",
    ]
    leaks = cli(library.folder, *words).lines
    assert all((leak["query_start"], leak["query_end"]) == pytest.approx((3, 8), abs=0.3) for leak in leaks)
    dropped = [Path(line).stem for line in (tmp_path / "drop.txt").read_text().splitlines()]
    assert dropped == ["original", "same_file", "small", "twin"]


def test_no_advice_rests_on_a_file_that_is_gone_or_changed(library, tmp_path):
    original = write(tmp_path / "v" / "a.mp4", scene("china", 1, 3), FPS)
    for name in "bc":
        settle(shutil.copy(original, tmp_path / "v" / f"{name}.mp4"))
    library.index(tmp_path / "v")
    assert len(library.duplicates()[0].paths) == 3
    original.unlink()
    (tmp_path / "v" / "b.mp4").write_bytes(b"overwritten")
    assert library.duplicates() == []


@given(st.integers(0, 60_000), st.integers(2, 40))
def test_a_stored_film_spans_its_signatures_however_their_times_round(first_millisecond, count):
    times = (first_millisecond + 200 * np.arange(count)) / 1000
    sources = SimpleNamespace(tracks=lambda _: [Track(times, np.zeros((count, 256), np.float32))])
    (film,) = pairs._stored_greys(1, sources)
    assert film.seconds[[0, -1]] == pytest.approx(times[[0, -1]])


def test_a_report_never_overwrites_a_video(collection, cli):
    library, folder = collection
    assert "ends in .html" in cli(library.folder, "duplicates", "--report", folder / "train" / "small.mp4").stderr


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(1, 5), st.integers(1, 3)), min_size=2, max_size=8))
def test_dropping_as_advised_loses_no_footage(cuts):
    scenes = [set(range(start, start + length)) for start, length, _ in cuts]
    qualities = {video: Quality(10 * length, 1, rate) for video, (_, length, rate) in enumerate(cuts)}
    shares = {(a, b): Share(10 * len(scenes[a] & scenes[b]), 1) for a in qualities for b in qualities if a != b}
    groups = list(group(qualities, {pair: share for pair, share in shares.items() if share.seconds}))
    dropped = [video for each in groups for video in each.redundant]
    assert len(dropped) == len(set(dropped))
    for each in groups:
        assert all(scenes[video] <= scenes[each.keep] for video in each.redundant)
        assert not any(scenes[each.keep] < scenes[video] for video in each.others)
        assert not (each.redundant and each.keep in dropped)
    kept = [scenes[video] for video in qualities if video not in dropped]
    assert not any(one <= other for at, one in enumerate(kept) for other in kept[:at] + kept[at + 1 :])


@pytest.mark.parametrize(("pixels_of_part", "keep"), [(120, "whole"), (900, "part")])
def test_an_enlarged_crop_is_not_kept_but_an_original_that_was_framed_is(pixels_of_part, keep):
    qualities = {"whole": Quality(10, 100, 1), "part": Quality(10, pixels_of_part, 2)}
    (near,) = group(qualities, {("whole", "part"): Share(10, 0.5), ("part", "whole"): Share(10, 1)})
    assert (near.keep, near.redundant) == (keep, [])


@pytest.mark.parametrize("exact_up_to", [10**6, 0])
def test_near_pairs(monkeypatch, exact_up_to):
    monkeypatch.setattr(neighbours, "EXACT_UP_TO", exact_up_to)
    vectors = np.random.default_rng(0).normal(size=(8000, 64))
    vectors[7000], vectors[11] = vectors[3], vectors[10]
    unit = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)
    blocks = neighbours.near_pairs(unit, np.arange(8000) // 4, 4, 0.8)
    assert {pair for rows, others, _ in blocks for pair in zip(rows, others, strict=True)} == {(3, 7000), (7000, 3)}
