"""A video's packets, timed as a player shows them and grouped at keyframes. Nothing is decoded here."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import av
from av.packet import Packet

from kinodex.errors import UnsuitableError
from kinodex.media.decoding.source import TOO_LONG, Source
from kinodex.media.types import MAX_DURATION_SECONDS, Cue

# A video with few keyframes is handled in pieces, so that memory does not grow with its length.
_LONGEST_GOP_SECONDS = 20.0
_LARGEST_GOP_BYTES = 96 * 2**20
CLOCK_JUMP_SECONDS = 10.0
_SEEK_MARGIN_SECONDS = 3.0
_UNTIMED_FORMATS, _UNTIMED_CODECS = {"avi", "h264", "hevc"}, {"h264", "hevc"}
_TRANSPORT_PACKET_BYTES = (188, 192, 204)


@dataclass
class Gop:
    """The packets from one keyframe up to the next that is worth a look, in decoding order."""

    packets: list[Packet] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    """When each packet is shown."""
    end_seconds: float = 0.0

    @property
    def start_seconds(self) -> float:
        return self.seconds[0]

    @property
    def stands_alone(self) -> bool:
        """Whether it can be decoded without the GOP before it."""
        return self.packets[0].is_keyframe


class PacketReader:
    """Reads a file once, front to back. Each packet's `pts` becomes a player's time in microseconds."""

    def __init__(self, source: Source, span: tuple[float, float] | None = None) -> None:
        self._source, self._span = source, span
        self.untimed = source.container.format.name in _UNTIMED_FORMATS and source.stream.name in _UNTIMED_CODECS
        """Whether the format stores packets with no display times, so that only their order tells."""
        self.frame_seconds = float(1 / source.frame_rate)
        self.subtitles: dict[int, list[Cue]] = defaultdict(list)
        """By track. They are gathered on the way, to spare a second pass."""
        self.read_to_the_end = False
        self.packet_count = 0
        self.end_seconds = 0.0
        self._any_stream_end_seconds = 0.0
        self._broke_off = False

    def gops(self, keyframe_gap_seconds: float) -> Iterator[Gop]:
        gop, size = Gop(), 0
        for packet, seconds in self._timed_packets():
            elapsed = seconds - gop.start_seconds if gop.packets else 0.0
            due = packet.is_keyframe and elapsed >= keyframe_gap_seconds
            if gop.packets and (due or elapsed > _LONGEST_GOP_SECONDS or size > _LARGEST_GOP_BYTES):
                gop.end_seconds = max(seconds, gop.start_seconds)
                yield gop
                gop, size = Gop(), 0
            gop.packets.append(packet)
            gop.seconds.append(seconds)
            size += packet.size
        if gop.packets:
            gop.end_seconds = self.end_seconds
            yield gop

    def was_cut_off(self) -> bool:
        """Whether the file ended sooner than it should. Known once `gops` is exhausted."""
        container, stream = self._source.container, self._source.stream
        if container.format.name == "mpegts":
            size = self._source.file.size
            return self._broke_off or all(size % packet_bytes for packet_bytes in _TRANSPORT_PACKET_BYTES)
        if container.format.name == "avi":
            # FFmpeg shortens the duration of a cut-off AVI, but leaves the frame count.
            promised = stream.frames * float(stream.time_base or 0)
        else:
            promised = 0 if self._source.clock_may_jump else self._source.expected_seconds or 0
        return self._broke_off or promised - self._any_stream_end_seconds > max(1.0, 0.002 * promised)

    def _timed_packets(self) -> Iterator[tuple[Packet, float]]:
        container, stream = self._source.container, self._source.stream
        zero = 0.0 if self.untimed else self._source.start_seconds
        tick = float(stream.time_base or 0)
        clock_may_jump, untimed = self._source.clock_may_jump, self.untimed
        previous: float | None = None
        if self._span:
            # In formats with no index, a seek lands after its target.
            early = self._span[0] - (_SEEK_MARGIN_SECONDS if clock_may_jump else 0)
            with suppress(av.FFmpegError):
                container.seek(round((max(early, 0) + zero) / tick), stream=stream)
            clock_may_jump = False
        for packet in self._all_packets():
            stamp = packet.dts if untimed or packet.pts is None else packet.pts
            if packet.stream_index != stream.index:
                if stamp is not None:
                    end = (stamp + (packet.duration or 0)) * float(packet.time_base) - zero
                    self._any_stream_end_seconds = max(self._any_stream_end_seconds, end)
                    if packet.stream.type == "subtitle" and (text := _subtitle_text(packet)):
                        start = max(stamp * float(packet.time_base) - zero, 0.0)
                        self.subtitles[packet.stream_index].append(Cue(start, max(start, end), text))
                continue
            following = 0.0 if previous is None else previous + self.frame_seconds
            seconds = following if stamp is None else stamp * tick - zero
            # Joined recordings restart their clock, and players carry on. So does a damaged timestamp's neighbour.
            if clock_may_jump and not -1.0 < seconds - following < CLOCK_JUMP_SECONDS:
                zero += seconds - self.end_seconds
                seconds = self.end_seconds
            if seconds > MAX_DURATION_SECONDS:
                raise UnsuitableError(TOO_LONG)
            if self._span and seconds > self._span[1]:
                return
            previous = seconds
            if not packet.is_discard:
                self.packet_count += 1
                shown = packet.duration * tick if packet.duration and not untimed else self.frame_seconds
                self.end_seconds = max(self.end_seconds, seconds + shown)
            self._any_stream_end_seconds = max(self._any_stream_end_seconds, self.end_seconds)
            self._broke_off = packet.is_corrupt
            packet.pts, packet.dts = round(seconds * 1e6), None
            yield packet, seconds
        self.read_to_the_end = True

    def _all_packets(self) -> Iterator[Packet]:
        try:
            yield from (packet for packet in self._source.container.demux() if packet.size)
        except (av.FFmpegError, IndexError):
            # PyAV raises IndexError for a stream that appears in mid-file, which damage can look like.
            self._broke_off = True


def _subtitle_text(packet: Packet) -> str:
    """Empty for subtitles that are pictures, or are damaged."""
    try:
        lines = [getattr(part, "dialogue", b"") for part in packet.decode()]
    except (av.FFmpegError, ValueError):
        return ""
    return " ".join(b" ".join(lines).decode(errors="replace").split())
