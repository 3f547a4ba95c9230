"""Large frames with few keyframes: what is skipped, what is found all the same, and what stays exact."""

import io
import sys
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import av
import footage
import numpy as np
import pytest
from footage import job_for, scene, video
from PIL import Image

from kinodex import Selection
from kinodex.files.records import FileRecord
from kinodex.indexing import tasks
from kinodex.indexing.progress import Progress
from kinodex.indexing.report import IndexReport
from kinodex.media import signatures
from kinodex.media.decoding import decoder, source
from kinodex.media.pictures import is_approximate
from kinodex.media.sampling.sampler import sample_video
from kinodex.media.types import EFFORTS
from kinodex.media.workers import pool

LARGE = replace(EFFORTS["balanced"], cheap_pixels_per_second=0)
SIZE = (320, 240)
SHOTS = [("chelsea", 3.3), ("china", 3.6), ("coffee", 5.1), ("astronaut", 3.2), ("flower", 6.8), ("bunny", 4)]
CUTS = np.cumsum([seconds for _, seconds in SHOTS])
TEN_SECONDS = {"g": "100", "sc_threshold": "0"}
CODECS = {
    "libx264": TEN_SECONDS,
    "libx265": {"preset": "superfast", "x265-params": "keyint=100:min-keyint=100:scenecut=0:log-level=0"},
}


@pytest.fixture
def decoded(monkeypatch):
    packets = []
    original = decoder.Decoder._decode
    monkeypatch.setattr(decoder.Decoder, "_decode", lambda self, p: packets.extend([p] * bool(p)) or original(self, p))
    return packets


@pytest.fixture(scope="module")
def edit(tmp_path_factory):
    return video(tmp_path_factory.mktemp("edit") / "edit.mp4", SHOTS, SIZE, options=TEN_SECONDS)


def answers_for(path, **more):
    return list(sample_video(replace(job_for(path, **more), effort=LARGE)))


def samples_of(path, **more):
    return [sample for chunk in answers_for(path, **more)[:-1] for sample in chunk.samples]


def summary(answers):
    *chunks, ending = answers
    spans = [(s.start_seconds, s.end_seconds, s.cut, s.thumbnail) for chunk in chunks for s in chunk.samples]
    return spans, [chunk.signatures for chunk in chunks], ending


def difference(jpeg, path, seconds):
    with av.open(path) as container:
        frame = next(frame for frame in container.decode(video=0) if frame.time >= seconds - 1e-3)
    thumbnail = Image.open(io.BytesIO(jpeg)).resize((32, 32), Image.Resampling.BOX)
    return np.abs(np.asarray(thumbnail, int) - frame.to_image().resize((32, 32), Image.Resampling.BOX)).mean()


@pytest.mark.parametrize("codec", CODECS)
def test_shots_between_keyframes_are_found_without_decoding_up_to_them(tmp_path, decoded, codec):
    samples = samples_of(video(tmp_path / "edit.mp4", SHOTS, SIZE, codec=codec, options=CODECS[codec]))
    assert [sample.end_seconds for sample in samples] == pytest.approx(CUTS, abs=0.3)
    assert np.searchsorted(CUTS, [sample.time_seconds + 1e-3 for sample in samples]).tolist() == list(range(6))
    assert len(decoded) < 40, "of 260"


def test_an_encoders_own_keyframes_are_taken_for_the_cuts(tmp_path, decoded):
    samples = samples_of(video(tmp_path / "edit.mp4", SHOTS, SIZE, options={}))
    assert [sample.end_seconds for sample in samples] == pytest.approx(CUTS, abs=0.01)
    assert not any(is_approximate(sample.thumbnail) for sample in samples)
    assert len(decoded) < 70


@pytest.mark.parametrize(
    ("name", "frames", "level"), [("china", 8, 0), ("astronaut", 12, 0), ("flower", 4, 0), ("flower", 8, 255)]
)
def test_a_shot_that_fades_in_is_not_lost(tmp_path, name, frames, level):
    shot = np.array(list(footage.frames([(name, 5)], SIZE)), float)
    shares = (np.arange(len(shot)) / frames).clip(max=1)[:, None, None, None]
    fading = (shares * shot + (1 - shares) * level).astype(np.uint8)
    pixels = [*fading, *footage.frames([("chelsea", 7), ("coffee", 4)], SIZE)]
    path = footage.write(tmp_path / "fade.mp4", pixels, options={})
    early = [sample for sample in samples_of(path) if sample.time_seconds < 5]
    assert min(difference(sample.thumbnail, path, 2.5) for sample in early) < 30


@pytest.mark.parametrize("options", [{}, TEN_SECONDS])
def test_shots_between_dissolves_are_decoded(tmp_path, options):
    names = ["coffee", "flower", "astronaut", "china", "chelsea"]
    shots = [np.array(list(footage.frames([(name, 4.5)], SIZE))) for name in names]
    rising = (np.arange(1, 6) / 6)[:, None, None, None]
    for earlier, later in pairwise(shots):
        later[:5] = (1 - rising) * earlier[-5:] + rising * later[:5]
    path = footage.write(tmp_path / "mixed.mp4", [frame for shot in shots for frame in shot[:-5]], options=options)
    samples = samples_of(path)
    for seconds in (2, 6, 10, 14, 18):
        assert min(difference(sample.thumbnail, path, seconds) for sample in samples) < 25


@pytest.mark.parametrize("preset", ["veryfast", "medium"])
def test_a_long_take_is_decoded_in_part_and_exactly(tmp_path, decoded, preset):
    """With x264's usual preset, anchors refer to B frames, and smear if those are left out."""
    options = TEN_SECONDS | {"preset": preset}
    path = footage.write(tmp_path / "take.mp4", scene("china", 1, 20, fps=10), options=options)
    samples = samples_of(path)
    assert np.diff([0, *(sample.time_seconds for sample in samples), 20]).max() < 5
    assert len(decoded) < 160, "of 200"
    assert max(difference(sample.thumbnail, path, sample.time_seconds) for sample in samples) < 3


def test_what_passes_just_before_a_keyframe_is_seen(tmp_path):
    room = np.asarray(footage.picture("china", SIZE))
    frames = [room.copy() for _ in range(250)]
    for number, frame in enumerate(frames[170:195]):
        frame[100:200, 9 * number : 9 * number + 80] = footage.picture("flower", (80, 100))
    samples = samples_of(footage.write(tmp_path / "take.mp4", frames, options=TEN_SECONDS))
    assert any(17 <= sample.time_seconds < 19.5 for sample in samples)


def test_vp9_whose_packets_do_not_decode_alone_still_shows_every_shot(tmp_path):
    options = {"g": "100", "keyint_min": "100", "deadline": "realtime", "cpu-used": "8"}
    samples = samples_of(video(tmp_path / "edit.webm", SHOTS, SIZE, codec="libvpx-vp9", options=options))
    assert set(np.searchsorted(CUTS, [sample.time_seconds + 1e-3 for sample in samples])) == set(range(6))


def test_no_signature_is_stored_of_an_approximate_frame(edit):
    chunk, _ = answers_for(edit)
    approximate = [sample.time_seconds for sample in chunk.samples if is_approximate(sample.thumbnail)]
    seconds, _ = signatures.unpack(chunk.signatures)
    assert len(approximate) >= 2
    assert np.abs(seconds - np.array(approximate)[:, None]).min() > 0.05


def test_a_contact_sheet_never_shows_an_approximate_frame(library, edit, tmp_path, monkeypatch):
    monkeypatch.setitem(tasks._EFFORT_BY_RANK, LARGE.rank, LARGE)
    path = footage.save(tmp_path / "edit.mp4", edit.read_bytes())
    library.index(path)
    (done,) = library.store.videos.passes(library.store.encoder).values()
    assert is_approximate(library.store.samples.thumbnail(int(library.store.samples.at(done.id, 5).id[0])).jpeg)

    def tile(name):
        (sheet,) = library.export([Selection(str(path), 4, 6)], tmp_path / name)
        return np.asarray(Image.open(sheet).crop((52, 12, 292, 192)).resize((32, 24), Image.Resampling.BOX), int)

    shown = Image.fromarray(next(footage.frames([("china", 1)], SIZE))).resize((32, 24), Image.Resampling.BOX)
    assert np.abs(tile("online.png") - shown).mean() < 4
    path.unlink()
    assert tile("offline.png").std(axis=(0, 1)).max() == 0


@pytest.mark.parametrize("interval", ["10", "100", "300"])
def test_threads_and_resuming_change_nothing(tmp_path, interval):
    options = {"preset": "veryfast", "g": interval, "sc_threshold": "0"}
    path = video(tmp_path / "long.mp4", SHOTS * 5, options=options)
    whole = answers_for(path)
    assert len(whole) > 4
    assert all(earlier[1] == later[0] for earlier, later in pairwise(summary(whole)[0]))
    assert summary(answers_for(path, threads=3)) == summary(whole)
    resumed = answers_for(path, threads=2, chunks_done=2, seconds_done=whole[1].end_seconds)
    assert summary(resumed) == summary(whole[2:])


@pytest.mark.parametrize("good_packets", [0, 37])
def test_a_hardware_decoder_that_fails_is_replaced_in_mid_file(edit, monkeypatch, good_packets):
    expected = summary(list(sample_video(job_for(edit, "thorough"))))

    class Failing:
        def __init__(self, codec):
            self.codec = codec
            self.has_b_frames = codec.has_b_frames
            self.skip_frame = codec.skip_frame
            self.flush_buffers = codec.flush_buffers
            self.count = 0

        def decode(self, packet):
            self.count += 1
            if self.count > good_packets:
                raise av.error.ExternalError(1, "the device is busy")
            return self.codec.decode(packet)

    made = source.Source
    monkeypatch.setattr(source, "Source", lambda **fields: made(**fields | {"on_hardware": True}))
    monkeypatch.setattr(decoder, "_codec_for", lambda opened: Failing(opened.stream.codec_context))
    assert summary(list(sample_video(job_for(edit, "thorough")))) == expected


def test_a_crash_on_hardware_is_tried_again_in_software(tmp_path, monkeypatch):
    worker = """
import os
from kinodex.media.workers import worker

def crash_after_a_chunk(job, beat):
    for answer in worker.sample_video(job, beat):
        yield answer
        if os.environ.get("KINODEX_DECODER") != "software":
            os.abort()

worker._WORK[worker.Job] = crash_after_a_chunk
worker.main()
"""
    monkeypatch.setattr(pool, "WORKER_COMMAND", [sys.executable, "-c", worker])
    job = job_for(video(tmp_path / "a.mp4", [("china", 31), ("coffee", 5)]))
    with pool.Pool(1) as workers:
        workers.submit(job)
        answers = [workers.take(wait=True)[1] for _ in range(3)]
    assert summary(answers) == summary(list(sample_video(job)))


def test_progress_counts_footage_whatever_the_bit_rates():
    sizes = {"prores.mov": 9000, "web.mp4": 100, "notes.mp4": 5}
    report = IndexReport()
    blank = FileRecord(*[None] * len(FileRecord._fields))
    progress = Progress(report, [blank._replace(path=p, stamp=SimpleNamespace(size=s)) for p, s in sizes.items()])
    progress.finish("notes.mp4")
    progress.note_length("web.mp4", 3000)
    report.footage_seconds = 600
    progress.advance("prores.mov", 600, 600)
    progress.finish("prores.mov")
    assert (report.stage_done, report.stage_total) == (600, 3600)
    assert report.seconds_left is not None


@pytest.fixture
def takes_joined(library, tmp_path, monkeypatch):
    """Three shots with movement in them, indexed by a frame or two of each."""
    monkeypatch.setitem(tasks._EFFORT_BY_RANK, LARGE.rank, LARGE)
    pixels = [
        frame for take, name in enumerate(["china", "coffee", "astronaut"]) for frame in scene(name, take, 6 + take)
    ]
    library.index(footage.write(tmp_path / "source.mp4", pixels, 15, options={"crf": "18"}))
    return pixels


def test_an_excerpt_from_between_keyframes_is_traced(library, takes_joined, tmp_path):
    (copy,) = library.copies(footage.write(tmp_path / "excerpt.mp4", takes_joined[120:180], 15))
    assert (copy.start, copy.end) == pytest.approx((8, 12), abs=0.3)


def test_copies_with_other_keyframes_are_duplicates(library, takes_joined, tmp_path):
    library.index(footage.write(tmp_path / "again.mp4", takes_joined, 15, options={"g": "150", "sc_threshold": "0"}))
    (group,) = library.duplicates()
    (match,) = group.matches
    assert (group.kind, match.start, match.end) == ("near", 0, pytest.approx(21, abs=0.1))


def test_a_small_copy_is_folded_under_an_original_that_has_only_its_keyframes(library, tmp_path, monkeypatch):
    shots = [("rocket", 2.5), ("hubble_deep_field", 3), ("china", 11), ("hubble_deep_field", 2.2), ("rocket", 1.5)]
    library.index(video(tmp_path / "small.mp4", shots))
    monkeypatch.setitem(tasks._EFFORT_BY_RANK, LARGE.rank, LARGE)
    library.index(video(tmp_path / "large.mp4", shots, SIZE, options={"keyint_min": "5"}))
    hit = library.search("a rocket")[0]
    assert (hit.path, hit.also_in) == (str(tmp_path / "large.mp4"), [str(tmp_path / "small.mp4")])
