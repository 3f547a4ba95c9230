"""Groups, and which file to keep."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from fastapi.testclient import TestClient
from footage import picture, save, scene, settle, write
from hypothesis import given
from hypothesis import strategies as st
from recordings import EDITS, decoded, film, music, record, remuxed, scaled

from kinodex import Library
from kinodex.copies.duplicates import pairs
from kinodex.copies.duplicates.families import Families
from kinodex.copies.duplicates.spare import assign
from kinodex.copies.segments import Segment
from kinodex.copies.verify.motion import Track
from kinodex.files.bins import is_bin, may_be_emptied
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.server.app import create_app
from kinodex.store import neighbours

FPS = 15


def summary(groups):
    def stems(paths):
        return sorted(Path(path).stem for path in paths)

    return sorted((each.kind, Path(each.keep).stem, stems(each.paths), stems(each.drop)) for each in groups)


@pytest.fixture(scope="module")
def collection(tmp_path_factory, real_model):
    folder = tmp_path_factory.mktemp("collection")
    write(folder / "train" / "original.mp4", scene("china", 1, 10), FPS)
    settle(shutil.copy(folder / "train" / "original.mp4", folder / "train" / "twin.mp4"))
    (folder / "train" / "same_file.mp4").hardlink_to(folder / "train" / "original.mp4")
    write(folder / "train" / "small.mp4", scaled(decoded(folder / "train" / "original.mp4"), 0.5), FPS)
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


@given(st.lists(st.tuples(st.integers(0, 8), st.integers(1, 5), st.integers(1, 3)), min_size=2, max_size=6))
def test_dropping_as_advised_loses_no_footage_and_leaves_none_twice(cuts):
    scenes = [set(range(start, start + length)) for start, length, _ in cuts]
    families = Families({video: 10 * len(shown) for video, shown in enumerate(scenes)})
    for copy, source in ((a, b) for a in range(len(cuts)) for b in range(a) if scenes[a] & scenes[b]):
        shared = Segment.at_offset(10 * (cuts[copy][0] - cuts[source][0]), 10 * cuts[copy][1], 10 * cuts[source][1])
        families.add(copy, source, [shared])

    def holds(keeper, video):
        return scenes[video] <= scenes[keeper] and cuts[video][2] <= cuts[keeper][2]

    clusters = [[v for family in (each.head, *each.excerpts) for v in family] for each in families.clusters()]
    assert sorted(v for cluster in clusters for v in cluster) == sorted({v for pair in families.overlaps for v in pair})
    for cluster in clusters:
        assert all(scenes[video] <= scenes[cluster[0]] for video in cluster)
        held = assign(cluster[::-1], holds, must_stay=lambda _: False)
        assert sorted([*held, *(video for spare in held.values() for video in spare)]) == sorted(cluster)
        assert all(holds(keeper, video) for keeper, spare in held.items() for video in spare)
        assert not any(holds(one, other) for one in held for other in held if one != other)


@pytest.fixture
def folder(tmp_path):
    """An original, and a smaller copy of it."""
    original = record(tmp_path / "v" / "original.mp4", film(), sounds=[[music()]])
    record(tmp_path / "v" / "small.mp4", scaled(decoded(original), 0.5), crf=26, sounds=[[music()]])
    return tmp_path / "v"


@pytest.fixture
def real(tmp_path, real_model):
    with Library(tmp_path / "real") as opened:
        yield opened


def dropped(groups):
    return sorted(Path(path).stem for group in groups for path in group.drop)


def test_versions_stay_and_are_explained_unless_one_of_each_is_wanted(real, folder, cli, tmp_path):
    frames = decoded(folder / "original.mp4")
    os.utime(folder / "original.mp4", (10**9, 10**9))
    for edit in ("mirrored", "a banner"):
        record(folder / f"{edit}.mp4", scaled(EDITS[edit](frames), 1.5), crf=12, sounds=[[music()]])
    record(folder / "small mirrored.mp4", scaled(decoded(folder / "mirrored.mp4"), 0.5), crf=28)
    real.index(folder)
    groups = real.duplicates()
    assert summary(groups) == [
        ("near", "mirrored", ["mirrored", "small mirrored"], ["small mirrored"]),
        ("near", "original", ["a banner", "mirrored", "original", "small"], ["small"]),
    ]
    differences = {Path(path).stem: told for group in groups for path, told in group.differences.items()}
    assert differences["mirrored"] == ["a picture that is mirrored"]
    assert "from 0:00.0 to 0:0" in differences["a banner"][0]
    assert dropped(real.duplicates(versions=True)) == ["a banner", "mirrored", "small", "small mirrored"]
    shown = cli(real.folder, "duplicates", "--report", tmp_path / "report.html").stdout
    for told in (shown, (tmp_path / "report.html").read_text()):
        assert "stays: a picture that is mirrored" in told
        assert "the file to keep has all of it, and more detail" in told


def test_a_second_run_and_identical_files_decode_nothing(library, folder, monkeypatch):
    library.index(folder)
    first = library.duplicates()
    assert dropped(first) == ["small"]
    monkeypatch.setattr(QueryDecoder, "answers", None)
    assert library.duplicates() == first
    for name in ("original", "small"):
        save(folder / "backup" / f"{name} again.mp4", (folder / f"{name}.mp4").read_bytes())
    library.index(folder)
    assert summary(library.duplicates()) == [
        ("identical", "original", ["original", "original again"], ["original again"]),
        ("near", "original", ["original", "small", "small again"], ["small", "small again"]),
    ]


def test_a_keeper_that_has_rotted_unseen_keeps_nothing(library, folder):
    library.index(folder)
    assert dropped(library.duplicates()) == ["small"]
    original = folder / "original.mp4"
    before = original.stat()
    with original.open("r+b") as file:
        file.seek(before.st_size // 3)
        file.write(bytes(500))
    os.utime(original, ns=(before.st_atime_ns, before.st_mtime_ns))
    groups = library.duplicates()
    assert dropped(groups) == []
    assert groups.unchecked == {str(original): "its content has changed since it was indexed"}


def test_a_proxy_of_part_of_a_file_is_not_spare(library, folder):
    record(folder / "Proxies" / "original.mp4", scaled(decoded(folder / "original.mp4")[: -FPS * 3 // 2], 0.5), crf=26)
    library.index(folder)
    groups = library.duplicates()
    assert dropped(groups) == ["small"]
    assert "named as a proxy" in groups[1].differences[str(folder / "Proxies" / "original.mp4")][0]


def test_a_keeper_must_be_online(library, folder, tmp_path):
    drive = tmp_path / "drive"
    drive.mkdir()
    (folder / "original.mp4").rename(drive / "original.mp4")
    library.index(folder, drive)
    assert dropped(library.duplicates()) == ["small"]
    shutil.rmtree(drive)
    (group,) = library.duplicates()
    assert (Path(group.keep).stem, group.drop) == ("small", [])
    assert list(library.duplicates().unchecked) == [str(drive / "original.mp4")]


def test_another_card_with_the_same_name_answers_for_nothing(library, folder, monkeypatch):
    from kinodex.files import volumes

    library.index(folder)
    record(folder / "small.mp4", film("coffee"))
    monkeypatch.setattr(volumes.Volumes, "presence", lambda *_: "unplugged")
    assert library.duplicates() == []
    assert library.leaks(folder / "small.mp4", folder / "original.mp4") == []


BINS = [
    "$Recycle.Bin/S-1-5-21/$R1.mp4",
    ".Trashes/501/a.mp4",
    ".local/share/Trash/files/a.mp4",
    ".trashed-1700000000-a.mp4",
    "#Recycle/a.mp4",
    "@Recently-Snapshot/GMT+01_2024/a.mp4",
    ".recycle/anna/a.mp4",
    ".STVERSIONS/a~20240101.mp4",
    ".dtrash/files/a.mp4",
    ".zfs/snapshot/daily/a.mp4",
]


def test_bins_are_left_out_and_one_that_is_named_keeps_nothing(library, folder):
    for name in BINS:
        save(folder / name, (folder / "original.mp4").read_bytes())
        assert may_be_emptied(str(folder / name))
    (folder / "original.mp4").unlink()
    assert [Path(path).name for path in library.videos_in(folder)] == ["small.mp4"]
    library.index(folder, folder / ".Trashes", folder / "#Recycle")
    groups = library.duplicates()
    assert len({path for group in groups for path in group.paths}) == 3
    assert dropped(groups) == []
    assert not any(is_bin(f"/films/{name}") for name in ("Recycled", "trash talk.mp4", "snapshots"))


def test_what_is_preferred_is_kept_and_never_dropped(library, folder, tmp_path):
    masters = tmp_path / "masters"
    for name in ("small", "small too"):
        save(masters / f"{name}.mp4", (folder / "small.mp4").read_bytes())
    library.index(folder, masters)
    groups = library.duplicates(folder, prefer=masters)
    assert {Path(group.keep).parent for group in groups} == {masters}
    assert [path for group in groups for path in group.drop] == [str(folder / "small.mp4")]


def test_not_duplicates_follows_content_through_every_interface(library, folder, cli):
    library.index(folder)
    assert cli(library.folder, "duplicates", "--not-duplicates", *folder.iterdir()).returncode == 0
    (folder / "small.mp4").rename(folder / "renamed.mp4")
    library.index(folder)
    assert library.duplicates() == library.leaks(folder / "renamed.mp4", folder / "original.mp4") == []
    library.not_duplicates(*folder.iterdir(), undo=True)
    with TestClient(create_app(library), "http://localhost/api/v1") as api:
        (group,) = api.get("/duplicates").json()["groups"]
        assert api.post("/not-duplicates", json={"video_ids": list(group["video_ids"].values())}).status_code == 200
        assert api.get("/duplicates").json()["groups"] == []


def test_a_list_is_not_overwritten_unasked(library, folder, cli, tmp_path):
    (listing := tmp_path / "drop.txt").write_text("mine")
    assert "--force" in cli(library.folder, "duplicates", folder, "--drop-list", listing).stderr
    assert listing.read_text() == "mine"
    cli(library.folder, "duplicates", folder, "--drop-list", listing, "--force")
    assert listing.read_text() == f"{folder / 'small.mp4'}\n"


def test_many_files_with_one_picture_are_all_found(real, folder):
    for number in range(24):
        remuxed(folder / "small.mp4", folder / "train" / f"{number}.mp4", comment=str(number))
    real.index(folder)
    assert len({leak.query for leak in real.leaks(folder / "train", folder / "original.mp4")}) == 24
    assert len(dropped(real.duplicates())) == 25


def test_footage_in_which_nothing_moves_is_told_by_its_detail_and_sound(real, tmp_path):
    slide = [np.asarray(picture("china", (256, 192)))] * 4 * FPS
    talk = record(tmp_path / "v" / "talk.mp4", slide, sounds=[[music()]])
    record(tmp_path / "v" / "another talk.mp4", slide, sounds=[[music(1)]])
    record(tmp_path / "v" / "small.mp4", scaled(decoded(talk), 0.5), crf=28, sounds=[[music()]])
    real.index(tmp_path / "v")
    assert summary(real.duplicates()) == [("near", "talk", ["small", "talk"], ["small"])]
    assert [copy.path for copy in real.copies(tmp_path / "v" / "small.mp4")] == [str(talk)]


def test_two_halves_of_a_clip_are_offered_as_one_recording(real, tmp_path):
    write(tmp_path / "v" / "train" / "first.mp4", scene("china", 1, 3), FPS)
    write(tmp_path / "v" / "train" / "elsewhere.mp4", scene("astronaut", 1, 3), FPS)
    write(tmp_path / "v" / "test" / "second.mp4", list(scene("china", 1, 7))[4 * FPS :], FPS)
    real.index(tmp_path / "v")
    assert real.leaks(tmp_path / "v" / "train", tmp_path / "v" / "test") == []
    (offered,) = real.leaks(tmp_path / "v" / "train", tmp_path / "v" / "test", same_recording=True)
    assert (Path(offered.query).stem, offered.is_copy, offered.same_recording) == ("first", False, True)


@pytest.mark.parametrize("exact_up_to", [10**6, 0])
def test_near_pairs(monkeypatch, exact_up_to):
    monkeypatch.setattr(neighbours, "EXACT_UP_TO", exact_up_to)
    vectors = np.random.default_rng(0).normal(size=(8000, 64))
    vectors[7000], vectors[11] = vectors[3], vectors[10]
    unit = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)
    blocks = neighbours.near_pairs(unit, np.arange(8000) // 4, 4, 0.8)
    assert {pair for rows, others, _ in blocks for pair in zip(rows, others, strict=True)} == {(3, 7000), (7000, 3)}
