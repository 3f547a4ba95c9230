import csv
import json
import os
from fractions import Fraction
from urllib.parse import unquote, urlsplit

import av
import footage
import numpy as np
import opentimelineio as otio
import pyarrow.parquet as pq
import pytest
import voices
from PIL import Image

from kinodex import KinodexError, Library, Selection

NTSC = Fraction(30000, 1001)
# By name: the rate, the start timecode, and the frames from midnight to it.
SOURCES = {
    "pal.mov": (25, "10:00:00:00", 900_000),
    "drop.mov": (NTSC, "00:00:59;00", 1770),
    "nondrop.mov": (NTSC, "01:00:00:00", 108_000),
    "film.mp4": (Fraction(24000, 1001), None, 0),
    "slow.mkv": (10, None, 0),
}


def numbered(count, size=(128, 96)):
    """Each frame shows its number as eight bars, above a mark in its left corner."""
    for number in range(count):
        frame = np.full((size[1], size[0], 3), 128, np.uint8)
        frame[: size[1] // 2] = np.repeat(40 + 180 * np.unpackbits(np.uint8(number)), size[0] // 8)[None, :, None]
        yield frame


def numbers_in(path):
    with av.open(os.fspath(path)) as container:
        frames = [frame.to_ndarray(width=128, height=96, format="gray") for frame in container.decode(video=0)]
    return [int(np.packbits(frame[20, 8::16] > 128)[0]) for frame in frames]


@pytest.fixture(scope="module")
def shelf(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("sources")
    for name, (rate, timecode, _) in SOURCES.items():
        tags = {"timecode": timecode} if timecode else {}
        options = {"g": "15", "bf": "2"}
        footage.write(
            folder / name, numbered(120), rate, options=options, prepare=lambda _, s, t=tags: s.metadata.update(t)
        )
    with Library(folder.parent / "shelf") as library:
        library.index(folder, model=tiny_model())
        library.cut = lambda name, first, stop: Selection(
            str(folder / name), *(round(float(n / SOURCES[name][0]), 3) for n in (first, stop))
        )
        yield library


@pytest.mark.parametrize("name", SOURCES)
def test_clips_are_exact_to_the_frame(shelf, tmp_path, name):
    files = shelf.export(
        [shelf.cut(name, 37, 71), shelf.cut(name, 0, 1), shelf.cut(name, 110, 120)], tmp_path / "clips"
    )
    assert list(map(numbers_in, files)) == [list(range(37, 71)), [0], list(range(110, 120))]


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("open.ts", "libx264", {"x264-params": "open-gop=1:keyint=20:bframes=3:b-adapt=0:scenecut=0"}),
        ("untimed.avi", "libx264", {"g": "20", "bf": "2"}),
        ("old.mpg", "mpeg2video", {"g": "12", "bf": "2", "b": "2M"}),
    ],
)
def test_clips_are_exact_from_formats_that_seek_badly(library, tmp_path, name, codec, options):
    video = footage.write(tmp_path / name, numbered(120), 25, codec, options=options)
    library.index(video)
    files = library.export(
        [Selection(str(video), first / 25, (first + 9) / 25) for first in range(57, 62)], tmp_path / "clips"
    )
    assert list(map(numbers_in, files)) == [list(range(first, first + 9)) for first in range(57, 62)]


@pytest.mark.parametrize(("start", "end", "shown"), [(1, 3, [2, 2]), (3, 6, [2, 3, 4, 4])])
def test_a_clip_of_slides_lasts_as_long_as_was_asked(library, tmp_path, start, end, shown):
    video = footage.write(tmp_path / "slides.mkv", numbered(7), 25, times=[0, 0.04, 0.08, 4, 4.04, 9, 9.04])
    library.index(video)
    (clip,) = library.export([Selection(str(video), start, end)], tmp_path / "clip.mp4")
    with av.open(clip) as opened:
        assert (numbers_in(clip), opened.duration / 1e6) == (shown, pytest.approx(end - start, abs=0.05))


def test_a_clip_keeps_its_sound_in_step_has_handles_and_replaces_nothing(library, tmp_path):
    sound = np.zeros(4 * voices.RATE)
    sound[round(2.5 * voices.RATE) :] = 0.5 * np.sin(np.arange(round(1.5 * voices.RATE)) / 4)
    video = voices.dub(footage.write(tmp_path / "silent.mp4", numbered(100), 25), sound, tmp_path / "beep.mp4")
    library.index(video)
    one, two = (library.export([Selection(str(video), 2.2, 2.8)], tmp_path / "clips", handles=0.2)[0] for _ in range(2))
    assert (one != two, numbers_in(one), numbers_in(two)) == (True, list(range(50, 75)), list(range(50, 75)))
    with av.open(one) as clip:
        heard = np.concatenate([frame.to_ndarray()[0] for frame in clip.decode(audio=0)])
    assert (np.argmax(np.abs(heard) > 0.2) / 48_000, len(heard) / 48_000) == pytest.approx((0.5, 1), abs=0.025)
    with pytest.raises(KinodexError, match="never overwrites"):
        library.export([Selection(str(video), 1, 2)], video)


@pytest.mark.parametrize("turn", [(90, False), (180, False), (270, True), (0, True)])
def test_a_clip_is_upright(library, tmp_path, turn):
    video = footage.video(
        tmp_path / "phone.mp4", [("astronaut", 1)], prepare=lambda _, s: s.set_display_rotation(turn[0], hflip=turn[1])
    )
    library.index(video)
    (clip,) = library.export([Selection(str(video), 0, 1)], tmp_path / "clip.mp4")
    original, cut = (footage.sampled(path)[0][0].pixels.astype(int) for path in (video, clip))
    assert np.abs(original - cut).mean() < 12


@pytest.mark.parametrize("ending", ["otio", "xml"])
def test_a_timeline_of_mixed_rates_points_at_the_right_frames(shelf, tmp_path, ending):
    (file,) = shelf.export([shelf.cut(name, 20, 50) for name in SOURCES], tmp_path / f"cut.{ending}")
    clips = list(otio.adapters.read_from_file(file).video_tracks()[0].find_clips())
    for clip, (name, (rate, _, origin)) in zip(clips, SOURCES.items(), strict=True):
        path, used = unquote(urlsplit(clip.media_reference.target_url).path), clip.source_range
        first, stop = (
            round(time.to_seconds() * rate) - origin for time in (used.start_time, used.end_time_exclusive())
        )
        assert (os.path.basename(path), numbers_in(path)[first:stop]) == (name, list(range(20, 50)))
        assert round(clip.media_reference.available_range.start_time.to_seconds() * rate) == origin


def test_an_edl_keeps_each_sources_own_timecode(shelf, tmp_path):
    files = shelf.export([shelf.cut(name, 20, 50) for name in SOURCES], tmp_path / "cut.edl")
    texts = [open(file).read() for file in files]  # noqa: SIM115
    assert [os.path.basename(file) for file in files] == [
        "cut.edl",
        "cut 29.97 DF.edl",
        "cut 29.97.edl",
        "cut 23.976.edl",
        "cut 30.edl",
    ]
    assert "10:00:00:20 10:00:02:00 00:00:00:00 00:00:01:05" in texts[0]
    assert "FCM: DROP FRAME" in texts[1] and "00:00:59;20 00:01:00;22" in texts[1]
    assert "FCM: NON-DROP FRAME" in texts[2] and "01:00:00:20 01:00:01:20" in texts[2]
    for file, (rate, _, origin) in list(zip(files, SOURCES.values(), strict=True))[:4]:
        (clip,) = otio.adapters.read_from_file(file, rate=float(rate)).find_clips()
        assert (clip.source_range.start_time.value - origin, clip.source_range.duration.value) == (20, 30)


def test_names_and_queries_stay_text_and_offline_files_still_make_timelines(library, tmp_path):
    video = footage.video(tmp_path / "drive" / "=cmd|<a>&\n002  AX\x01.mp4", fps=25)
    library.index(video.parent)
    hits = library.search("@SUM(A1);=1", k=1)
    video.parent.rename(tmp_path / "unplugged")
    for ending in ("xml", "edl", "otio"):
        (file,) = library.export(hits, tmp_path / f"cut.{ending}")
        (clip,) = otio.adapters.read_from_file(file, **{"rate": 25} if ending == "edl" else {}).find_clips()
        assert unquote(clip.media_reference.target_url) == f"file://{video}"
    for ending in ("csv", "jsonl", "jpg"):
        library.export(hits, tmp_path / f"cut.{ending}")
    (row,) = csv.DictReader((tmp_path / "cut.csv").read_text("utf-8-sig").splitlines())
    assert (row["query"], float(row["end"])) == ("'@SUM(A1);'=1", hits[0].end)
    assert json.loads((tmp_path / "cut.jsonl").read_text())["path"] == str(video)
    assert np.asarray(Image.open(tmp_path / "cut.jpg"))[20:180, 60:280].std() > 20
    with pytest.raises(KinodexError, match="Connect drive"):
        library.export(hits, tmp_path / "clips")


def test_vectors_as_parquet_rank_as_search_does(indexed, tmp_path, cli):
    assert cli(indexed.folder, "export", tmp_path / "all.parquet").returncode == 0
    table, hit = pq.read_table(tmp_path / "all.parquet"), indexed.search("a cat")[0]
    vectors = np.array(table["vector"].to_pylist())
    nearest = table.slice(int((vectors @ indexed._model.encode_query("a cat").vector).argmax()), 1).to_pylist()[0]
    assert (nearest["path"], nearest["start"]) == (hit.path, hit.start)
    assert table.schema.metadata[b"model"].decode() == indexed.model_name


def test_export_on_the_command_line(indexed, tmp_path, cli):
    assert (
        cli(indexed.folder, "search", "a cat", "-k", 2, "--export", tmp_path / "clips", "--handles", 1).returncode == 0
    )
    assert len(os.listdir(tmp_path / "clips")) == 2
    refused = cli(indexed.folder, "search", "a cat", "--export", tmp_path / "cut.aaf")
    assert (refused.returncode, refused.stdout, ".otio" in refused.stderr) == (1, "", True)
