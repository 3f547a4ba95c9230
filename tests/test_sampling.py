"""What is decoded and encoded follows the content."""

from dataclasses import replace
from itertools import pairwise

import footage
import numpy as np
import pytest
from footage import job_for, sampled, video
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from kinodex.media import signatures
from kinodex.media.decoding import decoder
from kinodex.media.sampling.sampler import sample_video
from kinodex.media.sampling.selection import FrameSeries, choose
from kinodex.media.types import EFFORTS, Job
from kinodex.search.shots import certain_part

SPARSE_KEYFRAMES = {"preset": "veryfast", "g": "100", "sc_threshold": "0"}


@pytest.fixture
def decoded(monkeypatch):
    packets, original = [], decoder.Decoder._decode
    monkeypatch.setattr(decoder.Decoder, "_decode", lambda self, p: packets.extend([p] * bool(p)) or original(self, p))
    return packets


def as_if_large(path):
    """Samples, with the choices that are made for high-definition footage."""
    job = Job(str(path), replace(EFFORTS["balanced"], cheap_pixels_per_second=0), job_for(path).framing)
    return [sample for chunk in list(sample_video(job))[:-1] for sample in chunk.samples]


def test_a_still_lecture_costs_almost_nothing(tmp_path, decoded):
    samples, _ = sampled(video(tmp_path / "still.mp4", [("text", 120)], drift=0, options=SPARSE_KEYFRAMES))
    assert len(samples) == 4
    assert len(decoded) < 120
    assert samples[-1].end_seconds == pytest.approx(120)


def test_a_two_second_shot_between_keyframes_is_found(tmp_path):
    shots = [("text", 14), ("chelsea", 2), ("text", 14)]
    samples = as_if_large(video(tmp_path / "hidden.mp4", shots, drift=0, options=SPARSE_KEYFRAMES))
    assert [sample.end_seconds for sample in samples] == pytest.approx([14, 16, 30], abs=0.21)
    assert samples[2].pixels == 0, "the return to the first shot needs no encoding"


def test_close_keyframes_are_all_that_is_decoded_and_packets_place_the_cuts(tmp_path, decoded):
    samples = as_if_large(video(tmp_path / "a.mp4", [("chelsea", 3.3), ("china", 3.6), ("coffee", 3.1)], fps=30))
    assert len(decoded) == 5
    assert [sample.end_seconds for sample in samples if sample.cut] == pytest.approx([3.3, 6.9], abs=0.1)


def test_each_slide_gets_a_sample(tmp_path):
    def slide(words):
        image = Image.new("RGB", (320, 240), "white")
        ImageDraw.Draw(image).text((20, 80), words, "black", font_size=28)
        return [np.asarray(image)] * 50

    pixels = slide("Photosynthesis") + slide("The French Revolution") + slide("Plate tectonics")
    samples, _ = sampled(footage.write(tmp_path / "slides.mp4", pixels))
    assert [sample.end_seconds for sample in samples] == pytest.approx([5, 10, 15])
    assert not any(isinstance(sample.pixels, int) for sample in samples)


def test_shake_takes_fewer_samples_than_a_dissolve_that_changes_as_many_pixels():
    def samples(frames):
        seconds = np.arange(len(frames)) / 2
        return len(
            choose(FrameSeries(seconds, seconds, np.array(frames), seconds >= 0, seconds < 0), EFFORTS["balanced"])
        )

    china, coffee = (np.asarray(footage.picture(name, (32, 32))) for name in ("china", "coffee"))
    shaken = [np.roll(china, round(5 * np.sin(at / 3)), axis=0) for at in range(41)]
    blends = (np.sin(np.arange(41) / 3) + 1) / 4
    dissolved = [((1 - blend) * china + blend * coffee).astype(np.uint8) for blend in blends]
    change = [np.abs(np.diff(np.array(each, int), axis=0)).mean() for each in (shaken, dissolved)]
    assert change[0] > change[1]
    assert samples(shaken) < samples(dissolved)


def test_more_effort_takes_more_samples(tmp_path):
    path = video(tmp_path / "pan.mp4", [("china", 20)], drift=1.5)
    fast, balanced, thorough = (len(sampled(path, effort)[0]) for effort in EFFORTS)
    assert fast < balanced < thorough


@pytest.mark.parametrize("keyframe_interval", ["20", "9999"])
def test_a_resumed_job_gives_the_same_chunks(tmp_path, keyframe_interval):
    shots = [(name, 13.1) for name in ("chelsea", "rocket", "coffee", "china", "flower", "camera", "bunny", "text")]
    path = video(tmp_path / "long.mp4", shots, options={"g": keyframe_interval, "sc_threshold": "0"})

    def summary(chunks):
        return [(s.start_seconds, s.end_seconds, s.thumbnail) for chunk in chunks for s in chunk.samples]

    *whole, ending = sample_video(job_for(path))
    assert len(whole) >= 3
    assert all(a[1] == b[0] for a, b in pairwise(summary(whole)))
    for done in range(1, len(whole) + 1):
        *rest, same = sample_video(job_for(path, chunks_done=done, seconds_done=whole[done - 1].end_seconds))
        assert (summary(rest), same) == (summary(whole[done:]), ending)


@given(
    st.lists(st.tuples(st.integers(1, 40), st.integers(0, 5)), min_size=1, max_size=12), st.sampled_from(list(EFFORTS))
)
def test_spans_tile_the_chunk_and_every_long_shot_has_a_sample(shots, effort):
    textures = np.random.default_rng(0).integers(0, 256, (6, 4, 4, 3), np.uint8).repeat(8, 1).repeat(8, 2)
    shown = np.array([texture for length, texture in shots for _ in range(length)] + [shots[-1][1]])
    seconds, count = np.arange(len(shown)) / 10, len(shown)
    choices = choose(
        FrameSeries(seconds, seconds, textures[shown], np.arange(count) % 4 == 0, seconds < 0), EFFORTS[effort]
    )
    assert [choice.first for choice in choices] == [0] + [choice.stop for choice in choices[:-1]]
    assert choices[-1].stop == count - 1
    assert all(choice.first <= choice.chosen < choice.stop for choice in choices)
    if effort != "fast":
        assert {texture for length, texture in shots if length >= 20} <= {shown[choice.chosen] for choice in choices}


def test_signatures_survive_packing():
    frames = np.random.default_rng(0).integers(0, 256, (5, 16, 16, 1), np.uint8)
    packed = signatures.pack(np.arange(5) / 5 + 86400, frames.repeat(2, 1).repeat(2, 2).repeat(3, 3))
    seconds, unpacked = signatures.unpack(packed)
    assert seconds == pytest.approx(np.arange(5) / 5 + 86400, abs=1e-3)
    assert np.array_equal(unpacked, frames[..., 0])


def test_a_cut_between_lone_keyframes_is_only_a_guess(library, tmp_path):
    library.index(video(tmp_path / "a.mp4", [("chelsea", 3.2), ("china", 2.8)], (1280, 720), fps=15, drift=0))
    (done,) = library.store.videos.passes(library.store.encoder).values()
    first, second = (certain_part(library.store.samples, done.id, *span) for span in [(0, 3.2), (3.2, 6)])
    assert (first, second) == ((0, 2), (4, 6))


def test_a_long_take_is_sampled_where_something_small_moves(tmp_path):
    room = np.asarray(footage.picture("china", (320, 240)))
    frames = [room.copy() for _ in range(280)]
    for number, frame in enumerate(frames[140:]):
        frame[150:180, 2 * number : 2 * number + 20] = 255
    path = footage.write(tmp_path / "take.mp4", frames)
    times = [sample.time_seconds for sample in sampled(path)[0]]
    assert sum(time < 14 for time in times) == 1
    assert sum(time >= 14 for time in times) >= 3
    no_takes = replace(EFFORTS["balanced"], take_sample_seconds=float("inf"))
    assert len(next(sample_video(Job(str(path), no_takes, job_for(path).framing))).samples) == 1
