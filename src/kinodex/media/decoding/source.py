"""Opening a video file safely, or saying in plain words why it cannot be opened."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from functools import cache, cached_property
from itertools import islice

import av
from av.audio.stream import AudioStream
from av.codec.hwaccel import HWAccel, hwdevices_available
from av.container import InputContainer
from av.format import Flags
from av.packet import Packet
from av.stream import Disposition
from av.video.stream import VideoStream

from kinodex.errors import UnreadableError, UnsuitableError
from kinodex.files.hashes import HashingFile
from kinodex.files.kinds import CAMERA_RAW_SUFFIXES, suffix_of
from kinodex.media.decoding import dates
from kinodex.media.decoding.frame_rate import nominal_rate
from kinodex.media.types import DECODER_VARIABLE, MAX_DURATION_SECONDS, MAX_FRAME_PIXELS, Timing

DOLBY_VISION_5 = "Dolby Vision profile 5, whose colours need Dolby's decoder; export it as HDR10 or SDR"
TOO_LONG = f"longer than the limit of {MAX_DURATION_SECONDS // 3600} hours; split it"
# Playlists, concat scripts and manifests are absent: they name further files and URLs.
_DEMUXERS = (
    "apng,asf,avi,dhav,dv,flv,gif,gxf,h264,hevc,ivf,live_flv,lxf,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,mpjpeg,"
    "mxf,nsv,nut,nuv,obu,ogg,rm,vvc,wtv,yuv4mpegpipe"
)
_DOLBY_VISION_ONLY_TAGS = {"dva1", "dvav", "dvh1", "dvhe"}
_APPLE_DOUBLE_MAGIC = b"\x00\x05\x16\x07"
# Below this size, setting up a hardware decoder for each file costs more than it saves.
_HARDWARE_FROM_PIXELS = 1920 * 1080
_TIMED_FRAMES = 120
_JPEG_MAGIC = b"\xff\xd8\xff"
_PHOTO_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".thm", ".insp")
# A photograph may carry a preview, a gain map and a depth map, each a JPEG too.
_MOST_JPEGS_IN_A_PHOTO = 4
_ASF_HEADER_BYTES = 4096
# Each read passes through Python.
_READ_BYTES = 256 * 1024


@dataclass(frozen=True)
class Source:
    file: HashingFile
    container: InputContainer
    stream: VideoStream
    on_hardware: bool = False

    @property
    def stated_size(self) -> tuple[int, int]:
        """Width and height, before rotation and the shape of pixels are applied."""
        return self.stream.codec_context.width, self.stream.codec_context.height

    @property
    def expected_seconds(self) -> float | None:
        """What the header claims, which is often absent or wrong."""
        return self.container.duration / av.time_base if self.container.duration else None

    @property
    def start_seconds(self) -> float:
        """The time in the file's own clock that a player shows as zero."""
        return (self.container.start_time or 0) / av.time_base

    @cached_property
    def frame_rate(self) -> Fraction:
        """The nominal one, if it varies."""
        guessed = as_fraction(self.stream.guessed_rate)
        average = as_fraction(self.stream.average_rate)
        return nominal_rate(guessed, average, self._first_times)

    @property
    def timing(self) -> Timing:
        tag_sets = [self.stream.metadata, *self._tag_sets]
        timecodes = (value for tags in tag_sets for name, value in tags.items() if name.lower() == "timecode")
        first_seconds = float((self.stream.start_time or 0) * (self.stream.time_base or 0)) - self.start_seconds
        return Timing(
            rate=str(self.frame_rate),
            timecode=next(map(tag_text, timecodes), None),
            first_seconds=max(first_seconds, 0.0) if self.stream.start_time else 0.0,
            has_sound=self.sound is not None,
            sound_channels=[track.codec_context.channels or 2 for track in self.sound_tracks],
            sound_rate=self.sound.codec_context.sample_rate if self.sound else None,
        )

    @property
    def clock_may_jump(self) -> bool:
        return Flags.ts_discont in Flags(self.container.format.flags)

    @property
    def sound_tracks(self) -> list[AudioStream]:
        """Those that can be decoded. A broadcast may list a track that it sends late or never, with no channels."""
        tracks = [track for track in self.container.streams.audio if track.codec_context is not None]
        return [track for track in tracks if track.codec_context.channels] or tracks[:1]

    @property
    def sound(self) -> AudioStream | None:
        """The track that a player would choose."""
        return max(self.sound_tracks, key=lambda track: bool(track.disposition & Disposition.default), default=None)

    @cached_property
    def recorded_at(self) -> float | None:
        return dates.recording_time(self._tag_sets, self._untagged_date)

    @property
    def _tag_sets(self) -> list[dict[str, str]]:
        return [self.container.metadata, *(stream.metadata for stream in self.container.streams)]

    def _untagged_date(self) -> datetime | None:
        if self.stream.name == "dvvideo":
            return dates.dv_date(self._first_frame_bytes())
        if self.stream.name == "h264" and suffix_of(self.file.name) in (".mts", ".m2ts"):
            return dates.avchd_date(self._first_frame_bytes())
        if self.container.format.name == "asf":
            with HashingFile(self.file.name, hashing=False) as file:
                return dates.asf_date(file.read(_ASF_HEADER_BYTES))
        return None

    def _first_frame_bytes(self) -> bytes:
        return b"".join(map(bytes, self._first_packets(1)))

    def _first_times(self) -> list[float]:
        stamps = (packet.dts if packet.pts is None else packet.pts for packet in self._first_packets(_TIMED_FRAMES))
        return [float(stamp * (self.stream.time_base or 0)) for stamp in stamps if stamp is not None]

    def _first_packets(self, count: int) -> Iterator[Packet]:
        """From a second opening, since the first is read only once."""
        with (
            HashingFile(self.file.name, hashing=False) as file,
            _open_container(file) as container,
            suppress(av.FFmpegError, IndexError),
        ):
            yield from islice(container.demux(container.streams[self.stream.index]), count)


@cache
def hardware_decoder() -> str | None:
    """The first kind of decoding hardware that really starts on this machine."""
    if os.environ.get(DECODER_VARIABLE, "").lower() == "software":
        return None
    for device in ("videotoolbox", "cuda", "d3d11va", "vaapi"):
        if device in hwdevices_available():
            try:
                av.CodecContext.create("h264", "r", hwaccel=HWAccel(device))
            except av.FFmpegError, RuntimeError:
                continue
            return device
    return None


def as_fraction(ratio: av.AVRational) -> Fraction | None:
    """None where FFmpeg does not know it. PyAV's own type cannot be rounded, and writes 25 as 25/1."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else None


def tag_text(tag: str) -> str:
    """PyAV keeps bytes that are not UTF-8 as lone surrogates, which cannot be written out."""
    return tag.encode(errors="surrogateescape").decode(errors="replace")


def describe_decoder() -> str:
    return f"FFmpeg {av.ffmpeg_version_info} through PyAV {av.__version__}, {hardware_decoder() or 'in software'}"


@contextmanager
def open_video(path: str) -> Iterator[Source]:
    if raw_format := CAMERA_RAW_SUFFIXES.get(suffix_of(path)):
        raise UnsuitableError(f"{raw_format} camera raw cannot be decoded; index a proxy or an export of it")
    with HashingFile(path) as file:
        container = _open_container(file)
        try:
            stream = _moving_pictures(container)
            device = hardware_decoder() if _pixels(stream) >= _HARDWARE_FROM_PIXELS else None
            if device:
                container.close()
                container = _open_container(file, HWAccel(device, allow_software_fallback=True))
                stream = _moving_pictures(container)
            source = Source(file=file, container=container, stream=stream, on_hardware=device is not None)
            # The clock of a transport stream may restart, which makes nonsense of its estimated duration.
            if (source.expected_seconds or 0) > MAX_DURATION_SECONDS and container.format.name != "mpegts":
                raise UnsuitableError(TOO_LONG)
            yield source
        finally:
            container.close()


def _open_container(file: HashingFile, hwaccel: HWAccel | None = None) -> InputContainer:
    try:
        return _open_as(file, None, hwaccel)
    except av.FFmpegError as error:
        # FFmpeg takes a camera's stream of JPEGs for a picture, unless they lack the usual header.
        if _is_motion_jpeg(file):
            return _open_as(file, "mjpeg", hwaccel)
        raise _diagnose(file) from error


def _open_as(file: HashingFile, demuxer: str | None, hwaccel: HWAccel | None = None) -> InputContainer:
    file.seek(0)
    return av.open(
        file,
        "r",
        demuxer,
        buffer_size=_READ_BYTES,
        container_options={"format_whitelist": _DEMUXERS, "protocol_whitelist": "none"},
        hwaccel=hwaccel,
    )


def _is_motion_jpeg(file: HashingFile) -> bool:
    file.seek(0)
    if file.read(len(_JPEG_MAGIC)) != _JPEG_MAGIC or suffix_of(file.name) in _PHOTO_SUFFIXES:
        return False
    try:
        with _open_as(file, "mjpeg") as container:
            pictures = (packet for packet in container.demux() if packet.size)
            return next(islice(pictures, _MOST_JPEGS_IN_A_PHOTO, None), None) is not None
    except av.FFmpegError:
        return False


def _diagnose(file: HashingFile) -> UnreadableError:
    file.seek(0)
    head = file.read(64)
    if not head:
        return UnsuitableError("empty file")
    if head.startswith(_APPLE_DOUBLE_MAGIC) or os.path.basename(file.name).startswith("._"):
        return UnsuitableError("not a video (macOS metadata)")
    if head.startswith(_JPEG_MAGIC):
        return UnsuitableError("not a video: a still picture")
    if head[4:8] == b"ftyp":
        return UnreadableError("incomplete MP4, index missing or damaged: the recording or copy was cut off")
    if head.lstrip().startswith((b"#EXTM3U", b"ffconcat", b"[playlist]")):
        return UnsuitableError("not a video: a playlist, which is never followed; index the files that it names")
    return UnsuitableError("not a video, or one whose header is damaged")


def _moving_pictures(container: InputContainer) -> VideoStream:
    cover_art = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
    streams = [stream for stream in container.streams.video if not stream.disposition & cover_art]
    if not streams:
        raise UnsuitableError("audio only" if container.streams.audio else "not a video: it has no picture stream")
    streams = [stream for stream in streams if stream.codec_context is not None]
    if not streams:
        raise UnsuitableError("there is no decoder for its codec; index a proxy or an export of it")
    stream = max(streams, key=_prominence)
    if _pixels(stream) > MAX_FRAME_PIXELS:
        codec = stream.codec_context
        raise UnsuitableError(f"{codec.width}x{codec.height} is past the limit of 8192x8192 pixels; scale it down")
    if _tag_of(stream) in _DOLBY_VISION_ONLY_TAGS:
        raise UnsuitableError(DOLBY_VISION_5)
    return stream


def _prominence(stream: VideoStream) -> tuple[bool, bool, int]:
    return stream.frames != 1, bool(stream.disposition & Disposition.default), _pixels(stream)


def _pixels(stream: VideoStream) -> int:
    return stream.codec_context.width * stream.codec_context.height


def _tag_of(stream: VideoStream) -> str:
    try:
        return stream.codec_context.codec_tag
    except UnicodeDecodeError:
        return ""
