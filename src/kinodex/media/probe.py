"""Reading what tracks a file has."""

from collections.abc import Callable

from av.stream import Stream

from kinodex.errors import UnreadableError
from kinodex.files import storage
from kinodex.media.decoding.display import HDR_TRANSFERS, Display
from kinodex.media.decoding.frames import decode_gops
from kinodex.media.decoding.packets import PacketReader
from kinodex.media.decoding.sound import audible_track
from kinodex.media.decoding.source import open_video, tag_text
from kinodex.media.track_formats import FileTracks, SoundTrackFormat, SubtitleTrackFormat

# Those that Chrome, Firefox and Safari all play. With any other they show the picture in silence, and report nothing.
_BROWSER_SOUND = ("aac", "flac", "mp3", "opus", "vorbis")
_LISTENING_SECONDS = 60.0


def read_tracks(path: str, heartbeat: Callable[[], None]) -> FileTracks:
    audible = audible_track(path, end=_LISTENING_SECONDS, heartbeat=heartbeat)
    with open_video(path) as source:
        reader = PacketReader(source)
        first = next(decode_gops(source, reader, lambda _: True), None)
        if first is None:
            raise UnreadableError("no frame of it can be decoded")
        _, frame = first
        width, height = Display(source, frame).size
        sound = [
            SoundTrackFormat(codec=_codec(track), channels=track.codec_context.channels, language=_language(track))
            for track in source.sound_tracks
        ]
        subtitles = [SubtitleTrackFormat(_codec(each), _language(each)) for each in source.container.streams.subtitles]
        duration = source.expected_seconds or _measured_seconds(path, heartbeat)
        return FileTracks(
            width=width,
            height=height,
            duration=round(duration, 3),
            codec=_codec(source.stream),
            pixel_format=frame.format.name,
            hdr=frame.color_trc in HDR_TRANSFERS,
            rate=round(float(source.frame_rate), 3),
            bit_rate=round(8 * storage.stamp(path)[0] / duration) if duration else 0,
            sound=sound,
            subtitles=subtitles,
            sound_needs_preview=bool(sound) and (audible > 0 or sound[0].codec not in _BROWSER_SOUND),
        )


def _measured_seconds(path: str, heartbeat: Callable[[], None]) -> float:
    """For a file whose header does not say, as a browser's own recordings do not."""

    with open_video(path) as source:
        reader = PacketReader(source)
        for _ in reader.gops(0):
            heartbeat()
        return reader.end_seconds


def _codec(stream: Stream) -> str:
    return stream.codec_context.codec.canonical_name if stream.codec_context else "unknown"


def _language(stream: Stream) -> str | None:
    language = stream.language
    if language is None or language == "und":
        return None
    return tag_text(language)
