"""What cannot be indexed gets a state and a plain reason, and the run goes on."""

import io
import os
import random

import av
import footage
import numpy as np
import pytest
from footage import save, video


def state_of(library, path):
    library.index(path)
    (status,) = library.status(path)
    return status.state, status.reason


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("empty.mp4", b"", "empty file"),
        ("module.ts", b"export const answer: number = 42;\n", "not a video"),
        ("._clip.mp4", b"\x00\x05\x16\x07" + bytes(4092), "macOS metadata"),
        ("A001.braw", b"\0\0\0\x08wide", "BRAW camera raw"),
        ("A001.R3D", b"\0\0\0\x08RED2", "R3D camera raw"),
        (".clip.mp4.icloud", b"bplist00", "cloud placeholder"),
    ],
)
def test_files_that_are_not_usable_video(library, tmp_path, name, content, reason):
    state, given = state_of(library, save(tmp_path / name, content))
    assert state == "skipped"
    assert reason in given


@pytest.mark.parametrize(
    "script",
    [
        "ffconcat version 1.0\nfile secret.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\nsecret.ts\n#EXT-X-ENDLIST\n",
    ],
)
@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
def test_a_playlist_is_never_followed(library, tmp_path, monkeypatch, script, name):
    video(tmp_path / "secret.ts")
    monkeypatch.chdir(tmp_path)
    state, reason = state_of(library, save(tmp_path / name, script.encode()))
    assert state == "skipped"
    assert "playlist" in reason


def test_audio_only(library, tmp_path):
    data = io.BytesIO()
    with av.open(data, "w", "mp4") as container:
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        stream = container.add_stream("aac", 8000, layout="mono")
        container.mux(stream.encode(silence) + stream.encode())
    assert state_of(library, save(tmp_path / "song.mp4", data.getvalue())) == ("skipped", "audio only")


def test_dolby_vision_profile_5(library, tmp_path):
    path = video(tmp_path / "dv.mp4", [("china", 1)], codec="libx265", options={"x265-params": "log-level=0"})
    assert "Dolby Vision profile 5" in state_of(library, save(path, path.read_bytes().replace(b"hev1", b"dvhe")))[1]


def test_limits(library, tmp_path):
    huge = save(tmp_path / "huge.y4m", b"YUV4MPEG2 W9000 H9000 F25:1 C420\nFRAME\n")
    assert "past the limit" in state_of(library, huge)[1]
    endless = video(tmp_path / "endless.mkv", [("china", 0.2)], times=[0, 8 * 24 * 3600])
    assert "longer than the limit" in state_of(library, endless)[1]


def test_black_is_blank_but_dark_footage_and_a_long_intro_are_not(library, tmp_path):
    assert state_of(library, video(tmp_path / "black.mp4", [("black", 9)])) == ("skipped", "every frame is blank")
    dark = footage.write(tmp_path / "dark.mp4", (frame // 12 for frame in footage.frames(footage.THREE_SHOTS)))
    assert state_of(library, dark) == ("indexed", None)
    assert {int(sample.time_seconds // 3) for sample in footage.sampled(dark)[0]} == {0, 1, 2}
    late = video(tmp_path / "late.mp4", [("black", 70), ("china", 3)])
    assert state_of(library, late) == ("indexed", None)
    assert [(hit.start, hit.end) for hit in library.search("anything", late)] == [(70, 73)]


@pytest.mark.parametrize(
    ("name", "settings"),
    [("a.ts", {}), ("a.mkv", {}), ("a.avi", {}), ("a.mp4", {"muxer": {"movflags": "frag_keyframe"}})],
)
def test_a_cut_off_file_is_read_as_far_as_it_goes(library, tmp_path, name, settings):
    data = video(tmp_path / name, **settings).read_bytes()
    library.index(save(tmp_path / name, data[: len(data) * 6 // 10 | 1]))
    (status,) = library.status()
    assert status.state == "partial"
    assert "cut off" in status.reason
    assert 2 < status.duration < 8


def test_a_failure_is_tried_again_only_when_the_file_changes(library, tmp_path):
    path = tmp_path / "a.mp4"
    data = video(path).read_bytes()
    state, reason = state_of(library, save(path, data[: len(data) // 2]))
    assert state == "failed"
    assert "incomplete MP4" in reason
    assert library.index(path).unchanged == 1
    assert state_of(library, save(path, data)) == ("indexed", None)


def test_a_placeholder_and_a_pipe_are_not_opened(library, tmp_path):
    with open(tmp_path / "cloud.mp4", "wb") as file:
        file.truncate(10**7)
    os.mkfifo(tmp_path / "pipe.mp4")
    assert "placeholder" in state_of(library, tmp_path / "cloud.mp4")[1]
    assert state_of(library, tmp_path / "pipe.mp4") == ("skipped", "not a regular file")


def test_no_permission_passes_when_permission_is_given(library, tmp_path, monkeypatch):
    video(tmp_path / "v" / "locked.mp4")
    video(tmp_path / "v" / "private" / "b.mp4", [("china", 2)])

    def refusing(function, name):
        def call(path, *args):
            if str(path).endswith(name):
                raise PermissionError(13, "Permission denied")
            return function(path, *args)

        return call

    from kinodex.indexing import indexer

    # Mode bits do not bind root, whom CI runs as.
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refusing(os.scandir, "private"))
        patch.setattr(indexer, "sampled_digest", refusing(indexer.sampled_digest, "locked.mp4"))
        library.index(tmp_path / "v")
    assert [(status.state, status.reason) for status in library.status()] == [
        ("failed", "no permission to read it"),
        ("failed", "unreadable folder: no permission to read it"),
    ]
    library.index(tmp_path / "v")
    assert [status.state for status in library.status()] == ["indexed", "indexed"]


def test_damaged_files_leave_the_library_sound(library, tmp_path):
    rng = random.Random(0)
    for suffix in ("mp4", "mkv", "ts", "avi", "flv"):
        whole = video(tmp_path / f"whole.{suffix}").read_bytes()
        for number in range(16):
            data = bytearray(whole[: rng.randrange(len(whole))] if number % 4 == 0 else whole)
            for _ in range(number % 4 * 20):
                data[rng.choice([rng.randrange(len(data)), rng.randrange(-900, 900)])] = rng.randrange(256)
            save(tmp_path / "damaged" / f"{number}.{suffix}", data)
    library.index(tmp_path / "damaged")
    statuses = library.status()
    assert len(statuses) == 80
    assert all(status.state == "indexed" or status.reason for status in statuses)
    assert not any("has not finished" in (status.reason or "") for status in statuses)
    assert library.check() == []
    assert all(0 <= hit.start <= hit.time <= hit.end for hit in library.search("anything", k=1000))
