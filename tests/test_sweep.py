"""The frames that text and faces are looked for in: often enough, exact, and the same after a stop."""

import av
import footage
import numpy as np
import pytest

from kinodex.media.frames_at import SWEEP_SECONDS, FrameJob, read_frames

ENCODINGS = {
    "keyframes.mp4": ("libx264", {"g": "20", "sc_threshold": "0"}),
    "long.mp4": ("libx264", {"g": "70", "sc_threshold": "0"}),
    "one keyframe.mkv": ("libx264", {"g": "999", "sc_threshold": "0"}),
    "open.mp4": ("libx264", {"x264-params": "open-gop=1:keyint=32:scenecut=0:b-adapt=0"}),
    "refreshed.mp4": ("libx264", {"x264-params": "intra-refresh=1:keyint=20:scenecut=0"}),
    "untimed.avi": ("mpeg4", {"g": "45", "bf": "2"}),
    "open.ts": ("mpeg2video", {"g": "12", "bf": "2"}),
    "intra.mkv": ("ffv1", {"g": "1"}),
}
SECONDS = 23


def swept(path, from_seconds=0.0):
    job = FrameJob(str(path), (), sweep_from_seconds=from_seconds, may_be_late=True, threads=2)
    *chunks, _ = read_frames(job)
    return {chunk.end_seconds: chunk.samples[0].picture for chunk in chunks}


@pytest.mark.parametrize("name", ENCODINGS)
def test_a_sweep_gives_exact_frames_at_most_two_seconds_apart(tmp_path, name):
    codec, options = ENCODINGS[name]
    path = footage.write(tmp_path / name, footage.scene("china", 1, SECONDS, (64, 48), 10), 10, codec, options=options)
    frames = swept(path)
    # At ten frames a second, the next that others refer to may be a third of a second away.
    gaps = np.diff([0, *frames, SECONDS])
    # That a keyframe only begins to refresh the picture is known once it has been tried.
    assert gaps[2 if name == "refreshed.mp4" else 0 :].max() <= SWEEP_SECONDS + 0.3
    assert len(frames) <= 0.75 * SECONDS + 3
    *whole, _ = read_frames(FrameJob(str(path), tuple(frames)))
    assert all(np.array_equal(chunk.samples[0].picture, frames[chunk.end_seconds]) for chunk in whole)
    assert list(swept(path, 9.9)) == [seconds for seconds in frames if seconds >= 9.9]


def test_every_slide_of_a_screen_recording_is_given_although_frames_come_only_with_changes(tmp_path):
    times = [0, 10, 10.1, 15, 15.1, 15.2, 30, 30.1, 33]
    options = {"x264-params": "bframes=3:b-adapt=0:scenecut=0"}
    path = footage.write(tmp_path / "a.mkv", footage.frames([("china", 0.9)]), options=options, times=times)
    assert {0, 10.1, 15.2, 30.1} <= set(swept(path))


def test_keyframes_serve_where_they_are_near_enough(tmp_path, monkeypatch):
    path = footage.video(tmp_path / "a.mp4", [("china", 9)])
    monkeypatch.setattr("kinodex.media.decoding.decoder.Decoder.frames", None)
    with av.open(str(path)) as container:
        keyframes = [packet.pts * packet.time_base for packet in container.demux() if packet.is_keyframe]
    assert list(swept(path)) == keyframes == [0, 2, 4, 6, 8]
