import csv
import json
import os
from fractions import Fraction
from pathlib import Path
from urllib.parse import unquote, urlsplit

import av
import footage
import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image, ImageDraw
from soundtracks import pitches, tone, with_sound

from kinodex import KinodexError, Library, Selection
from kinodex.export import lettering
from kinodex.export.formats import FORMATS
from kinodex.media.decoding.sound import read_sound
from kinodex.media.types import SoundJob
from kinodex.server.app import create_app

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
    import voices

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
    import opentimelineio as otio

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
    import opentimelineio as otio

    texts = []
    for name, (rate, _, origin) in list(SOURCES.items())[:4]:
        (file,) = shelf.export([shelf.cut(name, 20, 50)], tmp_path / f"{name}.edl")
        texts.append(Path(file).read_text())
        (clip,) = otio.adapters.read_from_file(file, rate=float(rate)).find_clips()
        assert (clip.source_range.start_time.value - origin, clip.source_range.duration.value) == (20, 30)
    assert "10:00:00:20 10:00:02:00 00:00:00:00 00:00:01:05" in texts[0]
    assert "FCM: DROP FRAME" in texts[1] and "00:00:59;20 00:01:00;22" in texts[1]
    assert "FCM: NON-DROP FRAME" in texts[2] and "01:00:00:20 01:00:01:20" in texts[2]
    (file,) = shelf.export([shelf.cut(name, 20, 50) for name in ("drop.mov", "nondrop.mov")], tmp_path / "both.edl")
    assert (
        "FCM: NON-DROP FRAME\n002  AX       V     C        01:00:00:20 01:00:01:20 00:00:01;00"
        in Path(file).read_text()
    )


def test_names_and_queries_stay_text_and_offline_files_still_make_timelines(library, tmp_path):
    import opentimelineio as otio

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
    import pyarrow.parquet as pq

    assert cli(indexed.folder, "export", tmp_path / "all.parquet").returncode == 0
    table, hit = pq.read_table(tmp_path / "all.parquet"), indexed.search("a cat")[0]
    vectors = np.array(table["vector"].to_pylist())
    nearest = table.slice(int((vectors @ indexed._model.encode_query("a cat").vector).argmax()), 1).to_pylist()[0]
    assert (nearest["path"], nearest["start"]) == (hit.path, hit.start)
    assert table.schema.metadata[b"model"].decode() == indexed.model_name


def test_export_on_the_command_line(indexed, tmp_path, cli):
    done = cli(indexed.folder, "search", "a cat", "-k", 2, "--export", tmp_path / "clips", "--handles", 1)
    assert done.returncode == 0
    assert len(os.listdir(tmp_path / "clips")) == 2
    assert "Weak, and exported all the same: 1 of 2 hits." in done.stderr
    refused = cli(indexed.folder, "search", "a cat", "--export", tmp_path / "cut.aaf")
    assert (refused.returncode, refused.stdout, ".otio" in refused.stderr) == (1, "", True)


@pytest.mark.parametrize(
    ("name", "recorded", "layouts", "kept"),
    [
        ("a.mov", [[0], [500], [700, 900]], None, None),
        ("a.mkv", [[300, 500, 700, 900]], None, None),
        ("a.mkv", [[300, 400, 500, 600, 700, 800, 900, 1000]], None, [[hertz] for hertz in range(300, 1001, 100)]),
        ("a.mov", [[300, 400, 500, 60, 700, 800]], ["5.1"], None),
        ("a.mov", [[300, 400, 500, 60, 700, 800, 900, 1000]], ["7.1"], None),
    ],
)
def test_a_clip_keeps_every_sound_track_and_channel(library, tmp_path, name, recorded, layouts, kept):
    tracks = [list(map(tone, track)) for track in recorded]
    video = with_sound(tmp_path / name, numbered(50), 25, tracks, layouts=layouts)
    library.index(video)
    (clip,) = library.export([Selection(str(video), 0.4, 1.6)], tmp_path / "clip.mp4")
    assert pitches(clip) == (kept or recorded)
    assert len(pitches(library.preview(video, 0.4, 1.6, tmp_path / "preview.mp4"))) == 1


def test_a_microphone_on_the_second_track_is_the_one_that_is_heard(library, tmp_path):
    hiss = np.random.default_rng(0).normal(0, 2e-4, (1, 96_000))
    video = with_sound(tmp_path / "camera.mov", numbered(50), 25, [hiss, [tone(500)]])
    library.index(video)
    (clip,) = library.export([Selection(str(video), 0, 2)], tmp_path / "clip.mp4")
    with av.open(clip) as opened:
        assert [bool(each.disposition & av.stream.Disposition.default) for each in opened.streams.audio] == [
            False,
            True,
        ]
    assert pitches(library.preview(video, 0, 2, tmp_path / "preview.mp4")) == [[500]]
    assert next(read_sound(SoundJob(str(video), 0))).samples.max() > 0.3


def test_force_replaces_an_export_but_never_footage(shelf, tmp_path):
    first, second = [shelf.cut("pal.mov", 0, 2)], [shelf.cut("pal.mov", 0, 3)]
    for target in ("clip.mp4", "clips"):
        files = shelf.export(first, tmp_path / target)
        assert shelf.export(second, tmp_path / target, force=True) == files
        assert numbers_in(files[0]) == [0, 1, 2]
    shelf.export(first, tmp_path / "cut.csv")
    shelf.export(second, tmp_path / "cut.csv", force=True)
    assert ",0.12," in (tmp_path / "cut.csv").read_text()
    own = footage.video(tmp_path / "wedding.mp4")
    cut_off = footage.save(tmp_path / "cut off.mp4", own.read_bytes()[:999])
    for video in (own, cut_off):
        content = video.read_bytes()
        with pytest.raises(KinodexError, match="is footage"):
            shelf.export(first, video, force=True)
        assert video.read_bytes() == content


def test_two_cards_that_hold_the_same_name(library, tmp_path):
    path = tmp_path / "card" / "C0001.mp4"
    library.index(footage.write(path, numbered(50), 25))
    (earlier,) = library.store.files.at(str(path))
    library.index(footage.write(path, list(numbered(200))[100:], 50))
    library.store.files.put(earlier._replace(volume="another card"))
    ids = [earlier.video_id, library.video(path).id]
    client = TestClient(create_app(library), base_url="http://localhost/api/v1")

    def export(video_id, format):
        return client.post(
            "/export", json={"moments": [{"video_id": video_id, "start": 0, "end": 1}], "format": format}
        )

    for format in ("xml", "clips"):
        assert [export(each, format).status_code for each in ids] == [404, 200]
    assert [each["name"] for each in client.get("/export/formats").json()] == [each.name for each in FORMATS]
    path.unlink()
    assert [export(each, "xml").text.split("<timebase>")[1][:2] for each in ids] == ["25", "50"]
    with pytest.raises(KinodexError, match="different videos"):
        library.export([Selection(str(path), 0, 1)], tmp_path / "cut.xml")


def test_a_file_of_the_same_name_size_and_time_is_not_taken_for_the_video(library, tmp_path):
    path = footage.write(tmp_path / "C0001.avi", numbered(9), 25, "rawvideo")
    library.index(path)
    before = path.stat()
    footage.write(path, (frame // 2 for frame in numbered(9)), 25, "rawvideo")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    for target, cause in (("clip.mp4", "has changed"), ("cut.edl", "other footage")):
        with pytest.raises(KinodexError, match=cause):
            library.export([Selection(str(path), 0, 0.2)], tmp_path / target)


def test_previews_come_from_the_proxy_and_clips_from_the_original(library, tmp_path):
    frames = list(footage.scene("china", 0, 4, (480, 360), 10))
    original = footage.write(tmp_path / "card" / "GX010007.MP4", frames)
    smaller = (np.asarray(Image.fromarray(frame).resize((280, 210))) for frame in frames)
    footage.write(original.with_name("GL010007.LRV"), smaller, format="mp4")
    library.index(original.parent)
    (clip,) = library.export([Selection(str(original), 1, 2)], tmp_path / "clip.mp4")
    preview = library.preview(original, 1, 2, tmp_path / "preview.mp4")
    with av.open(clip) as one, av.open(preview) as other:
        assert (one.streams.video[0].codec_context.width, other.streams.video[0].codec_context.width) == (480, 280)


def test_transcripts_of_a_video_and_of_hits(library, tmp_path):
    video = footage.video(tmp_path / "in" / "talk.mp4")
    said = "1\n00:00:01,000 --> 00:00:03,500\nsalt & pepper\n\n2\n00:00:06,000 --> 00:00:08,000\n1 < 2 à\n\n"
    footage.save(video.with_suffix(".en.srt"), said.encode())
    footage.save(video.with_suffix(".fr.srt"), b"1\n00:00:01,000 --> 00:00:03,500\nsel et poivre\n")
    mute = footage.video(tmp_path / "in" / "mute.mp4", [("china", 1)])
    library.index(video.parent)
    assert Path(library.export_transcript(tmp_path / "all.srt", video)).read_text("utf-8") == said
    (file,) = library.export([Selection(str(video), 5, 7), Selection(str(video), 2, 4)], tmp_path / "cut.vtt")
    assert Path(file).read_text("utf-8") == (
        "WEBVTT\n\n1\n00:00:01.000 --> 00:00:02.000\n1 &lt; 2 à\n\n"
        "2\n00:00:02.000 --> 00:00:03.500\nsalt &amp; pepper\n\n"
    )
    (file,) = library.export(library.search('"poivre"'), tmp_path / "found.srt")
    assert "sel et poivre" in Path(file).read_text()
    with pytest.raises(KinodexError, match="no finished transcript"):
        library.export_transcript(tmp_path / "none.srt", mute)
    assert not (tmp_path / "none.srt").exists()


def test_each_query_heads_a_row_of_the_contact_sheet(shelf, tmp_path):
    def sheet(*queries):
        cuts = [Selection(shelf.cut("pal.mov", 0, 1).path, 0, 1, query) for query in queries]
        return np.asarray(Image.open(shelf.export(cuts, tmp_path / "sheet.png", force=True)[0]))

    one, other = sheet("cat", "cat", "dog"), sheet("cat", "cat", "a bird")
    assert one.shape[:2] == (528, 676)
    differing = np.flatnonzero((one != other).any(axis=(1, 2)))
    assert 270 <= differing.min() < differing.max() < 298


@pytest.mark.parametrize("fonts", ["the machine's", "none"])
def test_no_two_letters_are_drawn_as_the_same_box(monkeypatch, fonts):
    if fonts == "none":
        monkeypatch.setattr(lettering, "_font_files", list)
    letters = lettering.Lettering(18)

    def drawn(text, width=200):
        image = Image.new("L", (300, 30))
        letters.draw(ImageDraw.Draw(image), text, (0, 0), width=width, colour="white")
        return image

    assert len({drawn(letter).tobytes() for letter in "ÜÄЖЯ猫のก한"}) == 8
    assert drawn("U\u0308").tobytes() == drawn("Ü").tobytes()
    assert 60 < drawn("Ж猫 cat" * 99, width=100).getbbox()[2] <= 100
