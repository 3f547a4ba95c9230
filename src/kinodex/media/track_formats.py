"""The formats of a file's picture, sound and subtitles."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SoundTrackFormat:
    codec: str
    channels: int
    language: str | None


@dataclass(frozen=True)
class SubtitleTrackFormat:
    codec: str
    language: str | None


@dataclass(frozen=True)
class FileTracks:
    """Codecs and the pixel format have FFmpeg's names."""

    width: int
    """As a player shows it, as `height` is."""
    height: int
    duration: float
    codec: str
    pixel_format: str
    hdr: bool
    rate: float
    """Frames a second."""
    bit_rate: int
    """Of the whole file, in bits a second."""
    sound: list[SoundTrackFormat]
    subtitles: list[SubtitleTrackFormat]
    sound_needs_preview: bool
    """Whether a browser that is given the file itself would be silent, for its codec or for an empty first track."""
