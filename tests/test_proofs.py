"""The close look at two files: what each holds that the other lacks."""

import numpy as np
import pytest
from footage import picture, save
from hypothesis import given, settings
from hypothesis import strategies as st
from recordings import EDITS, FPS, RATE, decoded, film, muffled, music, record, remuxed, scaled

from kinodex.media.comparing.compare import compare_files
from kinodex.media.comparing.job import ComparisonJob

SOUND = [music()]


def compare(original, other, offset=0.0, seconds=(4, 4)):
    job = ComparisonJob(path=str(original), other_path=str(other), durations=seconds, offset_seconds=offset)
    return list(compare_files(job))[-1]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return record(tmp_path_factory.mktemp("original") / "original.mp4", film(), sounds=[SOUND])


@pytest.fixture(scope="module")
def frames(original):
    return decoded(original)


@pytest.mark.parametrize(
    ("factor", "crf", "lacks"), [(1, 30, "more detail"), (0.5, 23, "more detail"), (2, 12, "more detail")]
)
def test_a_poorer_or_enlarged_copy_holds_nothing_more(original, frames, tmp_path, factor, crf, lacks):
    copy = record(tmp_path / "copy.mkv", scaled(frames, factor), crf=crf, sounds=[SOUND])
    assert compare(original, copy).differences == ([lacks], [])
    assert compare(copy, original).differences == ([], [lacks])


def test_footage_that_is_soft_for_its_size_is_judged_too(tmp_path):
    soft = record(tmp_path / "soft.mp4", scaled(scaled(film(), 0.4), 5), crf=10)
    poorer = record(tmp_path / "poorer.mp4", decoded(soft), crf=30)
    assert compare(soft, poorer).differences == (["more detail"], [])


def test_another_container_is_the_same(original, tmp_path):
    assert compare(original, remuxed(original, tmp_path / "copy.mkv")).differences == ([], [])


def test_a_richer_export_does_not_make_its_original_spare(original, frames, tmp_path):
    assert compare(original, record(tmp_path / "rich.mp4", frames, crf=6, sounds=[SOUND])).differences[0]


def test_a_sharpened_enlargement_does_not_either(original, frames, tmp_path):
    enlarged = record(tmp_path / "large.mp4", EDITS["sharpened"](scaled(frames, 2)), crf=12, sounds=[SOUND])
    assert compare(original, enlarged).differences == (["a softer picture"], ["a sharper picture"])


def test_an_excerpt_is_placed_to_the_frame_from_a_rough_offset(original, frames, tmp_path):
    excerpt = record(tmp_path / "part.mp4", frames[FPS : 3 * FPS], crf=26, sounds=[[music()[RATE : 3 * RATE]]])
    found = compare(original, excerpt, offset=-1.15, seconds=(4, 2))
    assert found.offset_seconds == pytest.approx(-1, abs=0.01)
    assert found.differences == (["footage from 0:00.0 to 0:01.0, from 0:03.0 to 0:04.0", "more detail"], [])


def test_half_a_second_more_is_more(frames, tmp_path):
    short = record(tmp_path / "short.mp4", frames[:-8], crf=10)
    longer = record(tmp_path / "longer.mp4", frames, crf=30)
    assert compare(short, longer, seconds=(52 / FPS, 4)).differences[1] == ["footage from 0:03.5 to 0:04.0"]


TOLD = {
    "cropped a little": "other frame edges",
    "darker": "other colours or brightness from 0:00.0",
    "a faint watermark": "a difference at the bottom left",
    "one subtitle": "a difference at the bottom of the picture from 0:01.",
    "another title card": "another picture from 0:00.0 to 0:00.5",
    "slowed": "another speed",
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_makes_a_version_and_is_told(original, frames, tmp_path, edit):
    found = compare(original, record(tmp_path / "edit.mp4", EDITS[edit](frames), crf=12, sounds=[SOUND]))
    assert found.picture != "same"
    assert all(told[0].startswith(TOLD.get(edit, "")) for told in found.differences)


def bleeped(samples):
    samples = samples.copy()
    samples[2 * RATE : 2 * RATE + RATE // 2] = 0.2 * np.sin(np.arange(RATE // 2) * 2 * np.pi * 1000 / RATE)
    return samples


SILENCE = 0 * music()
# What a poorer picture's file has, what a better picture's has, and what keeps the first.
TRACKS = {
    "sound against none": ({"sounds": [SOUND]}, {}, "sound"),
    "sound against silence": ({"sounds": [SOUND]}, {"sounds": [[SILENCE]]}, "sound"),
    "another soundtrack": ({"sounds": [SOUND]}, {"sounds": [[music(1)]]}, "other sound"),
    "a bleep": ({"sounds": [SOUND]}, {"sounds": [[bleeped(music())]]}, "other sound from 0:0"),
    "music underneath": ({"sounds": [SOUND]}, {"sounds": [[music() + 0.3 * music(1)]]}, "other sound"),
    "bandwidth": ({"sounds": [SOUND]}, {"sounds": [[muffled(music(), 7000)]]}, "sound up to"),
    "stereo": ({"sounds": [[music(), music(1)]]}, {"sounds": [[(music() + music(1)) / 2]]}, "2 channels of sound"),
    "one channel of six": (
        {"sounds": [[music(), music(1), music(2), SILENCE, music(3), music(4)]]},
        {"sounds": [[music(), music(1), music(2), SILENCE, music(3), music(5)]]},
        "other sound",
    ),
    "a commentary": ({"sounds": [SOUND, [music(1)]]}, {"sounds": [SOUND]}, "2 channels of sound"),
    "subtitles": ({"subtitles": ["The ferry", "leaves"]}, {"subtitles": ["The ferry"]}, "a subtitle track"),
    "a second lens": ({"second_picture": scaled(film("coffee"), 0.25)}, {}, "a second picture track"),
    "ten bits": ({"pix_fmt": "yuv420p10le"}, {}, "10 bits"),
}


@pytest.mark.parametrize("case", TRACKS)
def test_every_track_counts(tmp_path, case):
    ours, theirs, told = TRACKS[case]
    better = record(tmp_path / "better.mkv", scaled(film(), 0.5), **theirs)
    poorer = record(tmp_path / "poorer.mkv", decoded(better), crf=30, **ours)
    assert compare(poorer, better).differences[0][0].startswith(told)


LESSER_TRACKS = {
    "a mix to mono": ({"sounds": [[(music() + music(1)) / 2]]}, {"sounds": [[music(), music(1)]]}),
    "mono as stereo": ({"sounds": [[music(), music()]]}, {"sounds": [SOUND]}),
    "the second of two tracks": ({"sounds": [[music(1)]]}, {"sounds": [SOUND, [music(1)]]}),
    "less bandwidth": ({"sounds": [[muffled(music(), 7000)]]}, {"sounds": [SOUND], "sound_codec": "pcm_s16le"}),
    "a silent track": ({"sounds": [[SILENCE]]}, {}),
    "the same subtitles": ({"subtitles": ["The ferry"]}, {"subtitles": ["The ferry"]}),
}


@pytest.mark.parametrize("case", LESSER_TRACKS)
def test_lesser_tracks_keep_nothing(tmp_path, case):
    ours, theirs = LESSER_TRACKS[case]
    better = record(tmp_path / "better.mkv", scaled(film(), 0.5), **theirs)
    assert compare(record(tmp_path / "poorer.mkv", decoded(better), crf=30, **ours), better).differences[0] == []


def test_more_frames_count_unless_they_are_repeats(tmp_path):
    smooth = record(tmp_path / "smooth.mp4", film(fps=30), fps=30, crf=28)
    halved = record(tmp_path / "halved.mp4", film(fps=30)[::2], crf=10)
    doubled = record(tmp_path / "doubled.mp4", np.repeat(decoded(halved), 2, axis=0), fps=30, crf=28)
    assert compare(smooth, halved).differences[0] == ["30 frames a second, against 15"]
    assert compare(doubled, halved).differences[0] == []


def test_damage_is_noticed(original, tmp_path):
    content = bytearray(original.read_bytes())
    content[len(content) // 3 : len(content) // 3 + 3000] = bytes(3000)
    assert compare(original, save(tmp_path / "rotten.mp4", bytes(content))).damaged == (False, True)


def test_a_still_is_placed_by_its_sound(tmp_path):
    slide = [np.asarray(picture("text", (256, 192)))]
    talk = record(tmp_path / "talk.mp4", slide * 4 * FPS, sounds=[SOUND])
    part = record(tmp_path / "part.mp4", slide * 2 * FPS, crf=30, sounds=[[music()[RATE : 3 * RATE]]])
    found = compare(part, talk, offset=None, seconds=(2, 4))
    assert (found.offset_seconds, found.differences[0]) == (pytest.approx(1, abs=0.05), [])


def test_two_silent_nights_are_not_one(tmp_path):
    room = [np.asarray(picture("camera", (256, 192)))] * 4 * FPS
    nights = [record(tmp_path / f"{day}.mp4", room, tags={"creation_time": f"2024-06-0{day}T01:00:00"}) for day in "12"]
    assert compare(*nights).differences == (["another time of recording"],) * 2


@settings(max_examples=40)
@given(
    name=st.sampled_from(["china", "astronaut", "coffee"]),
    edit=st.sampled_from([None, *EDITS]),
    sound=st.sampled_from(["same", "same", "none", "dubbed", "added"]),
    factor=st.sampled_from([0.75, 1, 1, 1.5]),
    crf=st.integers(8, 26),
    frames_cut=st.sampled_from([0, 0, FPS]),
)
def test_only_a_plain_copy_is_ever_spare(tmp_path_factory, name, edit, sound, factor, crf, frames_cut):
    original = tmp_path_factory.getbasetemp() / f"{name}.mp4"
    if not original.exists():
        record(original, film(name), sounds=[SOUND])
    frames = decoded(original)
    frames = (EDITS[edit](frames) if edit else frames)[: len(frames) - frames_cut]
    tracks = {"same": [music()], "none": [], "dubbed": [music(1)], "added": [music(), music(1)]}[sound]
    sounds = [[track[: len(frames) * RATE // FPS]] for track in tracks]
    copy = record(original.with_name("copy.mp4"), scaled(frames, factor), crf=crf, sounds=sounds)
    of_original, of_copy = compare(original, copy, seconds=(4, len(frames) / FPS)).differences
    assert of_original
    assert of_copy or (edit is None and sound in ("same", "none"))
