"""What a file holds beside its main picture and its sound: subtitles, further pictures, and data such as telemetry."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import av
import xxhash
from av.packet import Packet
from av.stream import Disposition, Stream
from av.subtitles.stream import SubtitleStream

from kinodex.media.decoding.source import Source

_COVER_ART = Disposition.attached_pic | Disposition.timed_thumbnails
_NAMES = {"video": "a second picture track", "subtitle": "a subtitle track", "audio": "a sound track of unknown format"}


@dataclass
class ExtraTrack:
    name: str
    hashes: set[int] = field(default_factory=set)
    """Of each packet, or of each subtitle's words, which outlast a change of container."""


def extra_streams(source: Source) -> list[Stream]:
    """Timecode and cover art are not footage, and are left out."""
    return [
        stream
        for stream in source.container.streams
        if stream.index != source.stream.index
        and not stream.disposition & _COVER_ART
        and stream.type != "attachment"
        and not (stream.type == "audio" and stream.codec_context is not None)
        and not (stream.type == "data" and "timecode" in stream.metadata and stream.frames <= 1)
    ]


def read_extra_tracks(source: Source, heartbeat: Callable[[], None]) -> list[ExtraTrack]:
    streams = extra_streams(source)
    tracks = {stream.index: ExtraTrack(_NAMES.get(stream.type, "a data track")) for stream in streams}
    for packet in source.container.demux(tuple(streams)):
        heartbeat()
        if content := _content(packet):
            tracks[packet.stream_index].hashes.add(xxhash.xxh3_64_intdigest(content))
    return [track for track in tracks.values() if track.hashes]


def tracks_lacking(ours: list[ExtraTrack], theirs: list[ExtraTrack]) -> Iterator[str]:
    """The names of those of `ours` that none of `theirs` holds."""
    for track in ours:
        if not any(track.hashes <= other.hashes for other in theirs):
            yield track.name


def _content(packet: Packet) -> bytes:
    if packet.size and isinstance(packet.stream, SubtitleStream):
        with suppress(av.FFmpegError, ValueError, AttributeError):
            return b" ".join(b" ".join(part.dialogue for part in packet.decode()).split())
    return bytes(packet)
