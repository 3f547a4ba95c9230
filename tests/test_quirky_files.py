"""However a video is stored, the model sees what a player shows, at a player's times."""

from fractions import Fraction

import av
import footage
import numpy as np
import pytest
from footage import THREE_SHOTS, frames, sampled, video, write
from PIL import Image

from kinodex.files.hashes import full_digest


def assert_shows_three_shots(path, within_levels=12):
    samples, ending = sampled(path)
    cuts = [sample.end_seconds for sample in samples if sample.cut == 1]
    assert [samples[0].start_seconds, *cuts, samples[-1].end_seconds] == pytest.approx([0, 3, 6, 9], abs=0.21)
    shown = list(frames(THREE_SHOTS))
    for sample in samples:
        expected = Image.fromarray(shown[round(sample.time_seconds * 10)]).resize((64, 64), Image.Resampling.BILINEAR)
        assert np.abs(sample.pixels.astype(int) - np.asarray(expected)).mean() < within_levels
    assert ending.problem is None
    assert ending.digest == full_digest(path)


FORMATS = {
    "plain.mp4": {},
    "matroska_named.avi": {"format": "matroska"},
    "b_frames_h264.avi": {},
    "b_frames_mpeg4.avi": {"codec": "mpeg4", "options": {"bf": "2", "b": "500k"}},
    "raw.h264": {},
    "one_keyframe.mp4": {"options": {"g": "999", "sc_threshold": "0"}},
    "open_gop.mp4": {"options": {"x264-params": "open-gop=1:keyint=12:scenecut=0"}},
    "fragmented.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "no_duration.webm": {"codec": "libvpx-vp9", "options": {"deadline": "realtime"}, "muxer": {"live": "1"}},
    "ten_bit.mp4": {"codec": "libx265", "pix_fmt": "yuv420p10le", "options": {"x265-params": "log-level=0"}},
    "full_range.avi": {"codec": "mjpeg", "pix_fmt": "yuvj422p"},
    "prores.mov": {"codec": "prores", "pix_fmt": "yuv422p10le"},
    "late_start.ts": {"times": np.arange(90) / 10 + 600},
    "program.mpg": {"codec": "mpeg2video", "options": {"bf": "2", "b": "500k"}},
    "flash.flv": {"codec": "flv"},
    "windows.wmv": {"codec": "wmv2"},
}


@pytest.mark.parametrize("name", FORMATS)
def test_formats(tmp_path, name):
    assert_shows_three_shots(video(tmp_path / name, **FORMATS[name]), within_levels=8)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_rotation_and_mirroring(tmp_path, quarter_turns, mirrored):
    def prepare(_container, stream):
        stream.set_display_rotation(90 * quarter_turns, hflip=mirrored)

    stored = (np.rot90(frame[:, ::-1] if mirrored else frame, -quarter_turns) for frame in frames(THREE_SHOTS))
    path = write(tmp_path / "turned.mp4", stored, prepare=prepare)
    assert_shows_three_shots(path, within_levels=6)
    assert next(footage.sample_video(footage.job_for(path))).info.width == 160


def test_pixels_that_are_not_square(tmp_path):
    def prepare(_container, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    info = next(footage.sample_video(footage.job_for(video(tmp_path / "a.mp4", size=(80, 120), prepare=prepare)))).info
    assert (info.width, info.height) == (160, 120)


@pytest.mark.parametrize("bars", [((40, 40), (0, 0)), ((0, 0), (48, 48)), ((16, 16), (32, 32))])
def test_black_bars(tmp_path, bars):
    assert_shows_three_shots(write(tmp_path / "bars.mp4", (np.pad(f, (*bars, (0, 0))) for f in frames(THREE_SHOTS))))


def test_a_lit_subject_in_the_dark_is_not_cropped(tmp_path):
    y, x = np.mgrid[-60:60, -80:80]
    moon = np.repeat((np.hypot(x, y) < 30)[..., None], 3, axis=2).astype(np.uint8) * 200
    assert sampled(write(tmp_path / "moon.mp4", [moon] * 10))[0][0].box == (0, 0, 1, 1)


def test_interlaced_fields_are_not_mixed(tmp_path):
    woven = np.array(footage.picture("camera"))
    woven[1::2] = np.asarray(footage.picture("text"))[1::2]
    options = {"x264-params": "interlaced=1:tff=1", "crf": "12"}
    (sample,), _ = sampled(write(tmp_path / "fields.ts", [woven] * 10, options=options))
    assert np.abs(sample.pixels.astype(int) - np.asarray(footage.picture("camera", (64, 64)))).mean() < 6


def pq(nits):
    power = (nits / 10000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(nits):
    luminance = (nits / 1000 @ [0.2627, 0.678, 0.0593])[..., None].clip(1e-9)
    scene = nits / 1000 * luminance ** (-1 / 6)
    return np.where(
        scene <= 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
    )


@pytest.mark.parametrize(("curve", "transfer"), [(pq, 16), (hlg, 18)])
def test_high_dynamic_range(tmp_path, curve, transfer):
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])

    def prepare(_container, stream):
        stream.codec_context.color_trc, stream.codec_context.color_primaries = transfer, 9

    stored = ((curve(203 * (f / 255) ** 2.4 @ to_bt2020.T) * 255).round().astype(np.uint8) for f in frames(THREE_SHOTS))
    assert_shows_three_shots(write(tmp_path / "hdr.mp4", stored, prepare=prepare), within_levels=7)


def test_variable_frame_rate(tmp_path):
    kept = [number for number in range(90) if not 30 < number < 60 or number % 3 == 0]
    every = list(frames(THREE_SHOTS))
    assert_shows_three_shots(write(tmp_path / "vfr.mp4", (every[n] for n in kept), times=[n / 10 for n in kept]))


def test_an_edit_list_hides_the_first_second(tmp_path):
    assert_shows_three_shots(video(tmp_path / "cut.mp4", [("china", 1), *THREE_SHOTS], times=np.arange(-10, 90) / 10))


def test_joined_recordings_with_a_new_clock_and_size(tmp_path):
    parts = video(tmp_path / "a.ts", THREE_SHOTS[:2]), video(tmp_path / "b.ts", THREE_SHOTS[2:], size=(128, 96))
    assert_shows_three_shots(footage.save(tmp_path / "joined.ts", b"".join(part.read_bytes() for part in parts)))


def test_a_tag_that_is_not_utf8(tmp_path):
    path = video(tmp_path / "tag.mp4", prepare=lambda container, _: container.metadata.update(title="cafe!"))
    assert_shows_three_shots(footage.save(path, path.read_bytes().replace(b"cafe!", b"caf\xe9!")))


def test_sound_that_outlasts_the_picture_is_not_a_cut_off(tmp_path):
    def prepare(container, _stream):
        audio = container.add_stream("pcm_s16le", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * 14), np.int16), "s16", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        container.mux(audio.encode(silence))

    assert_shows_three_shots(video(tmp_path / "sound.mkv", prepare=prepare))
