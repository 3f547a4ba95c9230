"""Opening a video file safely, or saying in plain words why it cannot be opened."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from fractions import Fraction
from functools import cache
from typing import Any

import av
from av.audio.stream import AudioStream
from av.codec.hwaccel import HWAccel, hwdevices_available
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition
from av.video.stream import VideoStream

from kinodex.errors import UnreadableError, UnsuitableError
from kinodex.files.hashes import HashingFile
from kinodex.files.kinds import CAMERA_RAW_SUFFIXES, suffix_of
from kinodex.media.types import MAX_DURATION_SECONDS, MAX_FRAME_PIXELS, Timing

DOLBY_VISION_5 = "Dolby Vision profile 5, whose colours need Dolby's decoder; export it as HDR10 or SDR"
TOO_LONG = f"longer than the limit of {MAX_DURATION_SECONDS // 3600} hours; split it"
# Playlists, concat scripts and manifests are absent: they name further files and URLs.
_DEMUXERS = (
    "apng,asf,avi,dhav,dv,flv,gif,h264,hevc,ivf,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,mxf,nut,ogg,rm,wtv,"
    "yuv4mpegpipe"
)
_DOLBY_VISION_ONLY_TAGS = {"dva1", "dvav", "dvh1", "dvhe"}
_APPLE_DOUBLE_MAGIC = b"\x00\x05\x16\x07"
# Below this size, setting up a hardware decoder for each file costs more than it saves.
_HARDWARE_FROM_PIXELS = 1920 * 1080


@dataclass(frozen=True)
class Source:
    file: HashingFile
    container: InputContainer
    stream: VideoStream

    @property
    def expected_seconds(self) -> float | None:
        """What the header claims, which is often absent or wrong."""
        return self.container.duration / av.time_base if self.container.duration else None

    @property
    def start_seconds(self) -> float:
        """The time in the file's own clock that a player shows as zero."""
        return (self.container.start_time or 0) / av.time_base

    @property
    def frame_rate(self) -> Fraction:
        return Fraction(self.stream.guessed_rate or self.stream.average_rate or 25)

    @property
    def timing(self) -> Timing:
        tagged: tuple[Any, ...] = (self.stream, self.container, *self.container.streams)
        timecodes = (value for each in tagged for name, value in each.metadata.items() if name.lower() == "timecode")
        first = (
            float(self.stream.start_time * (self.stream.time_base or 0)) - self.start_seconds
            if self.stream.start_time
            else 0.0
        )
        return Timing(str(self.frame_rate), next(timecodes, None), max(first, 0.0), self.sound is not None)

    @property
    def clock_may_jump(self) -> bool:
        return Flags.ts_discont in Flags(self.container.format.flags)

    @property
    def sound(self) -> AudioStream | None:
        """The track that a player would choose."""
        tracks = [track for track in self.container.streams.audio if track.codec_context is not None]
        return max(tracks, key=lambda track: bool(track.disposition & Disposition.default), default=None)

    @property
    def recorded_at(self) -> float | None:
        tags = {name.lower(): value for name, value in self.container.metadata.items()}
        try:
            recorded = datetime.fromisoformat(tags.get("com.apple.quicktime.creationdate") or tags["creation_time"])
            # Cameras with no clock write the first day of 1904 or 1970.
            return recorded.replace(tzinfo=recorded.tzinfo or UTC).timestamp() if recorded.year > 1970 else None
        except (KeyError, ValueError):
            return None


@cache
def hardware_decoder() -> str | None:
    """The first kind of decoding hardware that really starts on this machine."""
    for device in ("videotoolbox", "cuda", "d3d11va", "vaapi"):
        if device in hwdevices_available():
            try:
                av.CodecContext.create("h264", "r", hwaccel=HWAccel(device))
            except (av.FFmpegError, RuntimeError):
                continue
            return device
    return None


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
            if stream.width * stream.height >= _HARDWARE_FROM_PIXELS and (device := hardware_decoder()):
                container.close()
                container = _open_container(file, HWAccel(device, allow_software_fallback=True))
                stream = _moving_pictures(container)
            source = Source(file, container, stream)
            # The clock of a transport stream may restart, which makes nonsense of its estimated duration.
            if (source.expected_seconds or 0) > MAX_DURATION_SECONDS and container.format.name != "mpegts":
                raise UnsuitableError(TOO_LONG)
            yield source
        finally:
            container.close()


def _open_container(file: HashingFile, hwaccel: HWAccel | None = None) -> InputContainer:
    file.seek(0)
    try:
        return av.open(
            file,
            "r",
            container_options={"format_whitelist": _DEMUXERS, "protocol_whitelist": "none"},
            metadata_errors="replace",
            hwaccel=hwaccel,
        )
    except av.FFmpegError as error:
        raise _diagnose(file) from error


def _diagnose(file: HashingFile) -> UnreadableError:
    file.seek(0)
    head = file.read(64)
    if not head:
        return UnsuitableError("empty file")
    if head.startswith(_APPLE_DOUBLE_MAGIC) or os.path.basename(file.name).startswith("._"):
        return UnsuitableError("not a video (macOS metadata)")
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
    stream = max(streams, key=lambda s: (s.frames != 1, bool(s.disposition & Disposition.default), s.width * s.height))
    if stream.width * stream.height > MAX_FRAME_PIXELS:
        raise UnsuitableError(f"{stream.width}x{stream.height} is past the limit of 8192x8192 pixels; scale it down")
    if _tag_of(stream) in _DOLBY_VISION_ONLY_TAGS:
        raise UnsuitableError(DOLBY_VISION_5)
    return stream


def _tag_of(stream: VideoStream) -> str:
    try:
        return stream.codec_context.codec_tag
    except UnicodeDecodeError:
        return ""
