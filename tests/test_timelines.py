"""Timelines, read as their formats' specifications say and not through the code that wrote them."""

from fractions import Fraction
from itertools import pairwise

import footage
import numpy as np
import opentimelineio as otio
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from soundtracks import with_sound

from kinodex import KinodexError, Library, Selection
from kinodex.export.timelines.timecode import read_label, write_label

NTSC = Fraction(30000, 1001)
# By name: the rate, the start timecode, and the channels of each sound track.
SOURCES = {
    "pal & Ü.mov": (25, "10:00:00:00", [2]),
    "fast.mov": (50, "02:00:00:40", [1, 1, 1]),
    "drop.mov": (NTSC, "00:10:00;00", []),
    "film.mov": (Fraction(24000, 1001), None, [1]),
}
PAL, FAST, DROP, FILM = SOURCES


@pytest.fixture(scope="module")
def shelf(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("shelf") / "videos"
    for name, (rate, timecode, channels) in SOURCES.items():
        tracks = [np.zeros((count, 48_000 * 4)) for count in channels]
        with_sound(folder / name, footage.frames([("china", 4)], (64, 48), rate), rate, tracks, timecode=timecode)
    with Library(folder.parent / "library") as library:
        library.index(folder, model=tiny_model())
        library.cut = lambda name, start, end, query="": Selection(str(folder / name), start, end, query)
        yield library


def exported(shelf, target, cuts, **options):
    (file,) = shelf.export([shelf.cut(*cut) for cut in cuts], target, **options)
    return etree.parse(file) if target.suffix.endswith("xml") else target.read_text("utf-8")


def numbers(element, *tags):
    return [int(element.findtext(tag)) for tag in tags]


def seconds(element, name):
    return Fraction(element.get(name).removesuffix("s"))


MIXED = [(PAL, 1, 2, "a <cat>"), (FAST, 2, 3, "a dog"), (DROP, 1.001, 3.003), (FILM, 3.003, 4)]


def test_xml_counts_in_and_out_at_the_sequences_rate(shelf, tmp_path):
    sequence = exported(shelf, tmp_path / "cut.xml", MIXED).find("sequence")
    items = sequence.findall("media/video/track/clipitem")
    assert [numbers(item, "start", "end", "in", "out") for item in items] == [
        [0, 25, 25, 50],
        [25, 50, 50, 75],
        [50, 100, 26, 76],
        [100, 124, 76, 100],
    ]
    assert numbers(sequence, "duration", "rate/timebase") == [124, 25]
    assert [item.findtext("name") for item in items] == [item.findtext("file/name") for item in items] == list(SOURCES)
    assert [item.findtext("marker/name") for item in items] == ["a <cat>", "a dog", None, None]
    assert items[0].findtext("file/pathurl").endswith("/pal%20%26%20%C3%9C.mov")
    timecode = items[2].find("file/timecode")
    assert [timecode.findtext(tag) for tag in ("string", "frame", "displayformat", "rate/ntsc")] == [
        "00:10:00;00",
        "17982",
        "DF",
        "TRUE",
    ]


def test_xml_has_a_linked_item_for_each_channel_of_the_source(shelf, tmp_path):
    media = exported(shelf, tmp_path / "cut.xml", MIXED * 2).find("sequence/media")
    for picture, (*_, channels) in zip(media.findall("video/track/clipitem"), [*SOURCES.values()] * 2, strict=True):
        heard = []
        for link in picture.findall("link"):
            track, index = numbers(link, "trackindex", "clipindex")
            item = media.find(f"{link.findtext('mediatype')}/track[{track}]/clipitem[{index}]")
            assert item.get("id") == link.findtext("linkclipref")
            assert numbers(item, "start", "end", "in", "out") == numbers(picture, "start", "end", "in", "out")
            assert item.find("file").get("id") == picture.find("file").get("id")
            heard += [
                (each.findtext("trackindex"), link.findtext("groupindex")) for each in item.findall("sourcetrack")
            ]
        assert heard == [(str(n + 1), "1" if channels == [2] else None) for n in range(sum(channels))]
    assert [count.text for count in media.iterfind(".//file//channelcount")] == ["2", "3", "1"]
    assert len(media.findall("audio/track/clipitem")) == 12


def test_fcpxml_keeps_every_time_on_a_frame_and_inside_its_file(shelf, tmp_path):
    root = exported(shelf, tmp_path / "cut.fcpxml", MIXED)
    resources = {each.get("id"): each for each in root.find("resources")}
    clips = root.findall("library/event/project/sequence/spine/asset-clip")
    elapsed = 0
    for clip, (name, start, end, *_) in zip(clips, MIXED, strict=True):
        asset = resources[clip.get("ref")]
        frame = seconds(resources[asset.get("format")], "frameDuration")
        into = seconds(clip, "start") - seconds(asset, "start")
        assert (asset.get("name"), 1 / frame, into % frame) == (name, SOURCES[name][0], 0)
        assert (float(into), float(seconds(clip, "duration"))) == pytest.approx((start, end - start), abs=0.04)
        assert into + seconds(clip, "duration") <= seconds(asset, "duration")
        assert (seconds(clip, "offset"), seconds(clip, "duration") % Fraction(1, 25)) == (elapsed, 0)
        assert int(asset.get("audioChannels", 0)) == sum(SOURCES[name][2])
        elapsed += seconds(clip, "duration")
    assert seconds(root.find(".//sequence"), "duration") == elapsed
    assert [seconds(resources[clip.get("ref")], "start") for clip in clips] == [
        36000,
        Fraction(36004, 5),
        17982 / NTSC,
        0,
    ]
    assert [each.get("srcFrameRate") for each in root.iterfind(".//conform-rate")] == ["50", "29.97", "23.98"]
    assert (clips[0].find("marker").get("value"), seconds(clips[0].find("marker"), "start")) == ("a <cat>", 36001)


def test_an_edl_of_mixed_rates_is_one_list_in_order(shelf, tmp_path):
    lines = exported(shelf, tmp_path / "cut.edl", MIXED).splitlines()
    assert [line for line in lines if line[:1].isdigit() or line.startswith(("AUD", "FCM"))] == [
        "FCM: NON-DROP FRAME",
        "001  AX       AA/V  C        10:00:01:00 10:00:02:00 00:00:00:00 00:00:01:00",
        "002  AX       AA/V  C        02:00:02:20 02:00:03:20 00:00:01:00 00:00:02:00",
        "AUD  3",
        "003  AX       V     C        00:10:01:01 00:10:03:01 00:00:02:00 00:00:04:00",
        "004  AX       B     C        00:00:03:01 00:00:04:00 00:00:04:00 00:00:04:24",
    ]
    assert "* SOURCE TIMECODE AT 50 FPS: 02:00:02:40 02:00:03:40" in lines
    assert "* LOC: 00:00:01:00 GREEN   a dog" in lines


def test_otio_has_a_sound_track_for_each_of_the_sources(shelf, tmp_path):
    timeline = otio.adapters.read_from_string(exported(shelf, tmp_path / "cut.otio", MIXED))
    pictures = {clip.name: clip for clip in timeline.video_tracks()[0]}
    sounds = [list(track.find_clips()) for track in timeline.audio_tracks()]
    assert [[clip.name for clip in track] for track in sounds] == [[PAL, FAST, FILM], [FAST], [FAST]]
    for clip in (clip for track in sounds for clip in track):
        start = pictures[clip.name].range_in_parent().start_time.to_seconds()
        assert clip.range_in_parent().start_time.to_seconds() == pytest.approx(start)
    assert [marker.name for clip in pictures.values() for marker in clip.markers] == ["a <cat>", "a dog"]


CHOICES = [(PAL, 0, 1, "cat"), (FAST, 0, 2, "cat"), (PAL, 2, 3, "cat"), (FAST, 1, 2, "dog"), (PAL, 3, 3.4, "dog")]
# The track, start and end of each, and whether it shows.
LAID_OUT = [(0, 0, 1, True), (0, 2, 3, True), (1, 0, 2, False), (1, 2, 2.4, False), (2, 0, 1, False)]


def test_alternatives_lie_switched_off_above_the_best_hit(shelf, tmp_path):
    tracks = exported(shelf, tmp_path / "cut.xml", CHOICES, alternatives=True).findall("sequence/media/video/track")
    assert [
        (lane, *(frame / 25 for frame in numbers(item, "start", "end")), item.findtext("enabled") == "TRUE")
        for lane, track in enumerate(tracks)
        for item in track.findall("clipitem")
    ] == LAID_OUT

    timeline = otio.adapters.read_from_string(exported(shelf, tmp_path / "cut.otio", CHOICES, alternatives=True))
    assert [
        (lane, span.start_time.to_seconds(), round(span.end_time_exclusive().to_seconds(), 6), clip.enabled)
        for lane, track in enumerate(timeline.video_tracks())
        for clip in track.find_clips()
        for span in [clip.range_in_parent()]
    ] == LAID_OUT

    spine = exported(shelf, tmp_path / "cut.fcpxml", CHOICES, alternatives=True).find(".//spine")
    found = []
    for clip in spine.iter("asset-clip"):
        parent = clip.getparent()
        start = seconds(clip, "offset") + (
            0 if parent is spine else seconds(parent, "offset") - seconds(parent, "start")
        )
        found.append(
            (int(clip.get("lane", 0)), start, float(start + seconds(clip, "duration")), not clip.get("enabled"))
        )
    assert sorted(found) == LAID_OUT
    assert all(seconds(a, "offset") + seconds(a, "duration") == seconds(b, "offset") for a, b in pairwise(spine))
    assert [child.tag for child in spine[2]] == ["conform-rate", "asset-clip", "marker"]

    with pytest.raises(KinodexError, match="higher tracks"):
        exported(shelf, tmp_path / "cut.edl", CHOICES, alternatives=True)


@given(st.integers(0, 2_500_000), st.sampled_from([NTSC, 2 * NTSC]))
def test_drop_frame_labels_agree_with_another_implementation(frames, rate):
    label = write_label(frames, rate, drop_frame=True)
    assert label == otio.opentime.to_timecode(otio.opentime.RationalTime(frames, float(rate)), float(rate), True)
    assert read_label(label, rate) == (frames, True)
