"""A video's packets, timed as a player shows them and grouped at keyframes. Nothing is decoded here."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

import av
from av.packet import Packet
from av.subtitles.stream import SubtitleStream

from kinodex.errors import UnsuitableError
from kinodex.media.decoding import parts
from kinodex.media.decoding.source import TOO_LONG, Source
from kinodex.media.subtitles.dialogue import dialogue
from kinodex.media.types import MAX_DURATION_SECONDS, Cue

# A video with few keyframes is handled in pieces, so that memory does not grow with its length.
_LONGEST_GOP_SECONDS = 20.0
_LARGEST_GOP_BYTES = 96 * 2**20
CLOCK_JUMP_SECONDS = 10.0
_SEEK_MARGIN_SECONDS = 3.0
_SETTINGS_BYTES = 1024
_UNTIMED_FORMATS = {"avi", "h264", "hevc"}
_UNTIMED_CODECS = {"h264", "hevc"}


@dataclass
class Gop:
    """The packets from one keyframe up to the next that is worth a look, in decoding order."""

    packets: list[Packet] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    """When each packet is shown."""
    sizes: list[int] = field(default_factory=list)
    end_seconds: float = 0.0
    ends_a_part: bool = False
    """Whether the rest of its last packet may be in the recording's next file."""
    anchors_suffice: bool = False
    """Whether its anchors are known to refer to no other frames."""

    @property
    def start_seconds(self) -> float:
        return self.seconds[0]

    @property
    def stands_alone(self) -> bool:
        """Whether it can be decoded without the GOP before it."""
        return self.packets[0].is_keyframe

    @property
    def length_seconds(self) -> float:
        return self.end_seconds - self.start_seconds

    @cached_property
    def anchors(self) -> list[int]:
        """The places of the packets that are shown later than all before them: those that are no B frames."""
        latest = accumulate(self.seconds, max)
        return [place for place, seconds in enumerate(latest) if self.seconds[place] == seconds]

    @property
    def held_bytes(self) -> int:
        return sum(self.sizes[: len(self.packets)])

    def keep_keyframe_only(self) -> None:
        """The times and sizes of the other packets stay."""
        del self.packets[1:]

    def up_to(self, seconds: float) -> Gop:
        """The fewest packets that give exact frames as far as that time."""
        last = next((place for place in self.anchors if self.seconds[place] >= seconds), len(self.packets) - 1)
        places = [place for place in self.anchors if place <= last] if self.anchors_suffice else range(last + 1)
        return Gop(
            packets=[self.packets[place] for place in places],
            seconds=[self.seconds[place] for place in places],
            sizes=[self.sizes[place] for place in places],
            end_seconds=self.seconds[last],
            ends_a_part=self.ends_a_part and last == len(self.packets) - 1,
        )


class PacketReader:
    """Reads a file once, front to back. Each packet's `pts` becomes a player's time in microseconds."""

    def __init__(self, source: Source, span: tuple[float, float] | None = None) -> None:
        self._source = source
        self._span = span
        # DivX packs a B frame into the packet before it, which scrambles the times that FFmpeg guesses.
        reorders = source.stream.name in _UNTIMED_CODECS or source.stream.codec_context.has_b_frames
        self.untimed = source.container.format.name in _UNTIMED_FORMATS and reorders
        """Whether the format stores packets with no display times, so that only their order tells."""
        self.frame_seconds = float(1 / source.frame_rate)
        self._shown_cues: dict[int, list[Cue]] = defaultdict(list)
        self.read_to_the_end = False
        self.packet_count = 0
        self.end_seconds = 0.0
        self._any_stream_end_seconds = 0.0
        self._broke_off = False
        self._last_is_corrupt = False
        self._has_one_reference = False

    @property
    def subtitles(self) -> dict[int, list[Cue]]:
        """By track. They are gathered on the way, to spare a second pass."""
        said = {track: dialogue(cues) for track, cues in self._shown_cues.items()}
        return {track: cues for track, cues in said.items() if cues}

    def gops(self, keyframe_gap_seconds: float) -> Iterator[Gop]:
        gop = Gop()
        size = 0
        for packet, seconds in self._timed_packets():
            elapsed = seconds - gop.start_seconds if gop.packets else 0.0
            due = packet.is_keyframe and elapsed >= keyframe_gap_seconds
            if gop.packets and (due or elapsed > _LONGEST_GOP_SECONDS or size > _LARGEST_GOP_BYTES):
                gop.end_seconds = max(seconds, gop.start_seconds)
                yield gop
                gop = Gop()
                size = 0
            if packet.is_keyframe:
                self._note_encoder(packet)
            gop.anchors_suffice = self._has_one_reference
            gop.packets.append(packet)
            gop.seconds.append(seconds)
            gop.sizes.append(packet.size)
            size += packet.size
        if gop.packets:
            gop.end_seconds = self.end_seconds
            gop.ends_a_part = self.read_to_the_end and parts.may_continue(self._source)
            yield gop

    def _note_encoder(self, keyframe: Packet) -> None:
        """x264 writes its settings where its stream begins. With more references, anchors lean on B frames too."""
        head = bytes(memoryview(keyframe)[:_SETTINGS_BYTES])
        if b"x264 - core" in head:
            self._has_one_reference = b" ref=1 " in head

    def was_cut_off(self) -> bool:
        """Whether the file ended sooner than it should. Known once `gops` is exhausted."""
        source = self._source
        if self._broke_off or (self._last_is_corrupt and not parts.may_continue(source)):
            return True
        if source.container.format.name == "mpegts":
            return not parts.ends_on_a_whole_unit(source)
        if source.container.format.name == "avi":
            # FFmpeg shortens the duration of a cut-off AVI, but leaves the frame count.
            promised = source.stream.frames * float(source.stream.time_base or 0)
        else:
            promised = 0 if source.clock_may_jump else source.expected_seconds or 0
        return promised - self._any_stream_end_seconds > max(1.0, 0.002 * promised)

    def _timed_packets(self) -> Iterator[tuple[Packet, float]]:
        stream = self._source.stream
        zero = 0.0 if self.untimed else self._source.start_seconds
        tick = float(stream.time_base or 0)
        clock_may_jump = self._source.clock_may_jump
        previous: float | None = None
        if self._span:
            # In formats with no index, a seek lands after its target.
            early = self._span[0] - (_SEEK_MARGIN_SECONDS if clock_may_jump else 0)
            with suppress(av.FFmpegError):
                self._source.container.seek(round((max(early, 0) + zero) / tick), stream=stream)
            clock_may_jump = False
        for packet in self._all_packets():
            stamp = packet.dts if self.untimed or packet.pts is None else packet.pts
            if packet.stream_index != stream.index:
                if stamp is not None:
                    self._note_other_stream(packet, stamp, zero)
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
                shown = packet.duration * tick if packet.duration and not self.untimed else self.frame_seconds
                self.end_seconds = max(self.end_seconds, seconds + shown)
            self._any_stream_end_seconds = max(self._any_stream_end_seconds, self.end_seconds)
            self._last_is_corrupt = packet.is_corrupt
            packet.pts = round(seconds * 1e6)
            packet.dts = None
            yield packet, seconds
        self.read_to_the_end = True

    def _note_other_stream(self, packet: Packet, stamp: int, zero: float) -> None:
        tick = float(packet.time_base)
        end = (stamp + (packet.duration or 0)) * tick - zero
        self._any_stream_end_seconds = max(self._any_stream_end_seconds, end)
        if isinstance(packet.stream, SubtitleStream):
            cue = Cue(start_seconds=max(stamp * tick - zero, 0.0), end_seconds=end, text=_subtitle_text(packet))
            self._shown_cues[packet.stream_index].append(cue)

    def _all_packets(self) -> Iterator[Packet]:
        try:
            yield from (packet for packet in self._source.container.demux() if packet.size)
        except av.FFmpegError, IndexError:
            # PyAV raises IndexError for a stream that appears in mid-file, which damage can look like.
            file = self._source.file
            # FFmpeg takes the closing boundary of a web camera's stream for damage too.
            self._broke_off = self._source.container.format.name != "mpjpeg" or file.tell() < file.size


def _subtitle_text(packet: Packet) -> str:
    """Empty for subtitles that are pictures, or are damaged."""
    try:
        lines = [getattr(part, "dialogue", b"") for part in packet.decode()]
    except av.FFmpegError, ValueError:
        return ""
    return b"\n".join(lines).decode(errors="replace")
