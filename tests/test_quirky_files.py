"""However a video is stored, the model sees what a player shows, at a player's times."""

from datetime import datetime
from fractions import Fraction

import av
import footage
import numpy as np
import pytest
from footage import THREE_SHOTS, frames, sampled, video, write
from PIL import Image

from kinodex.errors import UnreadableError, UnsuitableError
from kinodex.files.hashes import full_digest
from kinodex.media.clips import write_clip
from kinodex.media.decoding.source import open_video
from kinodex.media.pictures import read_picture
from kinodex.media.probe import read_tracks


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


def test_a_timecode_and_a_language_that_are_not_utf8_can_be_written_out(tmp_path):
    def prepare(container, stream):
        stream.metadata.update(timecode="cafe!")
        audio = container.add_stream("pcm_s16le", 8000, layout="mono")
        audio.metadata.update(language="qzq")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.int16), "s16", "mono")
        silence.sample_rate = 8000
        silence.pts = 0
        container.mux(audio.encode(silence))

    path = video(tmp_path / "tags.mkv", prepare=prepare)
    footage.save(path, path.read_bytes().replace(b"cafe!", b"caf\xe9!").replace(b"qzq", b"q\xe9q"))
    with open_video(str(path)) as source:
        assert source.timing.timecode == "caf\ufffd!"
    assert read_tracks(str(path), lambda: None).sound[0].language == "q\ufffdq"


def test_sound_that_outlasts_the_picture_is_not_a_cut_off(tmp_path):
    def prepare(container, _stream):
        audio = container.add_stream("pcm_s16le", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * 14), np.int16), "s16", "mono")
        silence.sample_rate, silence.pts = 8000, 0
        container.mux(audio.encode(silence))

    assert_shows_three_shots(video(tmp_path / "sound.mkv", prepare=prepare))


def write_planes(path, planes, codec, pix_fmt, layout, matrix=None, options=None):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 10, options, width=160, height=120, pix_fmt=pix_fmt)
        if matrix is not None:
            stream.codec_context.colorspace = matrix
        for number in range(10):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(planes), layout)
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def assert_shows(path, expected, within_levels):
    """Both when indexed, and in a clip that is cut from it."""
    write_clip(str(path), 0, 0.5, path.with_name("clip.mp4"))
    wanted = np.asarray(Image.fromarray(expected).resize((64, 64), Image.Resampling.BILINEAR))
    for file in (path, path.with_name("clip.mp4")):
        (sample,), ending = sampled(file)
        assert np.abs(sample.pixels.astype(int) - wanted).mean() < within_levels
        assert ending.problem is None


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("prores.mov", "prores_ks", "yuva444p10le"),
        ("animation.mov", "qtrle", "argb"),
        ("vp9.webm", "libvpx-vp9", "yuva420p"),
        ("lossless.mkv", "ffv1", "yuva420p"),
    ],
)
def test_transparency_is_shown_over_black(tmp_path, name, codec, pix_fmt):
    colours = np.asarray(footage.picture("coffee"))
    alpha = np.full((120, 160, 1), 255, np.uint8)
    alpha[:, :60] = 0
    alpha[:, 60:100] = 128
    path = write_planes(tmp_path / name, np.concatenate([colours, alpha], axis=2), codec, pix_fmt, "rgba")
    assert_shows(path, (colours * (alpha / 255)).astype(np.uint8), within_levels=5)


def test_an_alpha_channel_that_hides_nothing_changes_nothing(tmp_path):
    assert_shows(
        video(tmp_path / "a.mov", [("flower", 1)], drift=0, codec="prores_ks", pix_fmt="yuva444p10le"),
        np.asarray(footage.picture("flower")),
        within_levels=4,
    )


def ycgco(red, green, blue):
    return (red + 2 * green + blue) / 4, (2 * green - red - blue) / 4 * 219 / 224, (red - blue) / 2 * 219 / 224


def constant_luminance(red, green, blue):
    light = [np.where(v < 0.081, v / 4.5, ((v + 0.099) / 1.099) ** (1 / 0.45)) for v in (red, green, blue)]
    luminance = np.tensordot([0.2627, 0.678, 0.0593], light, 1)
    luma = np.where(luminance < 0.018, 4.5 * luminance, 1.099 * luminance**0.45 - 0.099)
    to_blue = np.where(blue <= luma, 1.9404, 1.5816)
    return luma, (blue - luma) / to_blue, (red - luma) / np.where(red <= luma, 1.7184, 0.9936)


def bt709(red, green, blue):
    luma = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    return luma, (blue - luma) / 1.8556, (red - luma) / 1.5748


@pytest.mark.parametrize(("matrix", "encode"), [(8, ycgco), (10, constant_luminance), (3, bt709), (12, bt709)])
def test_rarer_colour_matrices(tmp_path, matrix, encode):
    colours = np.asarray(footage.picture("flower"))
    luma, *chroma = encode(*(colours / 255).transpose(2, 0, 1))
    planes = np.stack([16 + 219 * luma, *(128 + 224 * each for each in chroma)]).round().astype(np.uint8)
    path = write_planes(tmp_path / "a.mp4", planes, "libx264", "yuv444p", "yuv444p", matrix, {"qp": "0"})
    assert_shows(path, colours, within_levels=4)


@pytest.mark.parametrize(
    ("name", "ticks", "steps", "rate"),
    [
        ("phone.mp4", 120, [5, 3, 4], "30"),
        ("phone.ts", 120, [5, 3, 4], "30"),
        ("android.mp4", 9000, [301, 297, 304, 299, 302], "30"),
        ("pauses.mp4", 600, [10, 11, 9, 10, 10, 10, 300], "60"),
        ("pal.mp4", 600, [23, 25, 24], "25"),
        ("slow_motion.mp4", 120, [1], "120"),
        ("screen.mp4", 30, [1, 1, 30, 60, 45], "30"),
    ],
)
def test_uneven_frames_have_the_rate_that_was_meant(tmp_path, name, ticks, steps, rate):
    times = np.cumsum([0, *steps * 20]) / ticks
    pictures = [np.asarray(footage.picture("china", (32, 32)))] * len(times)
    with open_video(str(write(tmp_path / name, pictures, ticks, times=times))) as source:
        assert source.timing.rate == rate


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("gopro.360", {"format": "mp4"}),
        ("phone.3gpp", {"format": "3gp"}),
        ("disc.m2p", {"format": "vob", "codec": "mpeg2video", "options": {"b": "500k"}}),
        ("web.ogg", {"format": "ogg", "codec": "libvpx", "options": {"deadline": "realtime"}}),
        ("bare.ivf", {"format": "ivf", "codec": "libvpx", "options": {"deadline": "realtime"}}),
        ("camera.mjpeg", {"format": "mjpeg", "codec": "mjpeg", "pix_fmt": "yuvj420p", "fps": 25}),
        ("webcam.mjpg", {"format": "mpjpeg", "codec": "mjpeg", "pix_fmt": "yuvj420p", "fps": 25}),
    ],
)
def test_rarer_formats(tmp_path, name, settings):
    assert_shows_three_shots(video(tmp_path / name, **settings))


def test_a_photograph_with_a_preview_inside_is_no_video(tmp_path):
    footage.picture("china").save(tmp_path / "photo", "MPO", save_all=True, append_images=[footage.picture("china")])
    with pytest.raises(UnsuitableError, match="still picture"):
        sampled(tmp_path / "photo")


@pytest.mark.parametrize(
    ("pattern", "unit", "settings"),
    [
        ("VTS_01_{}.VOB", 2048, {"format": "dvd", "codec": "mpeg2video", "options": {"bf": "2", "b": "900k"}}),
        ("0000{}.MTS", 188, {"format": "mpegts"}),
        ("0000{}.m2t", 188, {"format": "mpegts", "codec": "mpeg2video", "options": {"bf": "2", "b": "900k"}}),
    ],
)
def test_parts_of_one_recording_are_not_damaged(tmp_path, pattern, unit, settings):
    whole = video(tmp_path / "whole", fps=25, **settings).read_bytes()
    first, second = (tmp_path / pattern.format(number) for number in (1, 2))
    alone = []
    for share in np.linspace(0.3, 0.7, 7):
        cut = int(len(whole) * share) // unit * unit
        second.unlink(missing_ok=True)
        alone.append(sampled(footage.save(first, whole[:cut]), "thorough")[1].problem)
        footage.save(second, whole[cut:])
        assert [sampled(part, "thorough")[1].problem for part in (first, second)] == [None, None]
    assert any(alone), "with no next part, the same file is incomplete"


def local(*parts):
    return datetime(*parts).timestamp()


@pytest.mark.parametrize(
    ("name", "tags", "when"),
    [
        ("a.avi", {"date": "2019-03-05"}, local(2019, 3, 5)),
        ("a.avi", {"date": "Tue Mar 05 12:30:00 2019"}, local(2019, 3, 5, 12, 30)),
        ("a.avi", {"date": "2019:03:05 12:30:00"}, local(2019, 3, 5, 12, 30)),
        ("a.avi", {"date": "03/05/2019"}, None),
        ("a.mxf", {"creation_time": "2019-03-05T12:00:00Z"}, 1551787200),
        ("a.wmv", {"creation_time": "2019-03-05T12:00:00Z"}, 1551787200),
        ("a.mkv", {"DATE_RECORDED": "1985-07-13", "creation_time": "2019-03-05T12:00:00Z"}, local(1985, 7, 13)),
        ("a.mp4", {"date": "2001", "creation_time": "2019-03-05T12:00:00Z"}, 1551787200),
        ("a.mp4", {"date": "2001"}, local(2001, 1, 1)),
        ("a.mp4", {"creation_time": "1970-01-01T00:00:09Z"}, None),
        ("a.mkv", {"creation_time": "2199-01-01T00:00:00Z"}, None),
        (
            "a.mov",
            {"com.apple.quicktime.creationdate": "2019-12-31T23:30:00-0800", "creation_time": "2024-01-01T07:30:00Z"},
            local(2019, 12, 31, 23, 30),
        ),
    ],
)
def test_recording_dates(tmp_path, name, tags, when):
    muxer = {"movflags": "use_metadata_tags"} if name == "a.mov" else None
    settings = {"codec": "mpeg2video", "muxer": muxer, "prepare": lambda container, _: container.metadata.update(tags)}
    with open_video(str(video(tmp_path / name, [("china", 0.2)], fps=25, **settings))) as source:
        assert source.recorded_at == when


def test_a_camcorders_own_note_of_the_date(tmp_path):
    tags = {"creation_time": "1999-03-05T12:34:56Z"}
    settings = {"codec": "dvvideo", "prepare": lambda container, _: container.metadata.update(tags)}
    tape = video(tmp_path / "a.dv", [("china", 0.1)], size=(720, 576), fps=25, **settings)
    # x264 describes itself in the kind of message that a camcorder keeps its notes in.
    card = video(tmp_path / "00000.MTS", [("china", 1)], format="mpegts")
    notes = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM" + bytes.fromhex("02 1802199903 1905123456")
    content = card.read_bytes()
    start = content.index(b"x264 - core") - 16
    footage.save(card, content[:start] + notes + content[start + len(notes) :])
    for path in (tape, card):
        with open_video(str(path)) as source:
            assert source.recorded_at == local(1999, 3, 5, 12, 34, 56)


def test_very_large_photographs_are_read_smaller(tmp_path):
    photo = Image.new("L", (16320, 12240))
    photo.paste(255, (0, 0, 8160, 12240))
    exif = Image.Exif()
    exif[274] = 6
    photo.save(tmp_path / "phone.jpg", exif=exif)
    Image.new("LA", (5000, 4001), (0, 0)).save(tmp_path / "scan.png", exif=exif, compress_level=1)
    usual_limit = Image.MAX_IMAGE_PIXELS
    upright = read_picture(tmp_path / "phone.jpg")
    assert (upright.size, upright.getpixel((9, 9))[0], upright.getpixel((9, 2000))[0]) == ((1530, 2040), 255, 0)
    assert read_picture(tmp_path / "scan.png").getcolors() == [(2001 * 2500, (255, 255, 255))]
    with pytest.raises(UnreadableError, match="limit of 256 megapixels"):
        read_picture(footage.save(tmp_path / "vast.ppm", b"P5 20000 13000 255 "))
    assert usual_limit == Image.MAX_IMAGE_PIXELS
