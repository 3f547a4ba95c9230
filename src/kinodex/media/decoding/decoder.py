"""Groups of pictures to timed frames."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress

import av
from av.packet import Packet
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame

from kinodex.media.decoding.packets import Gop
from kinodex.media.decoding.source import Source
from kinodex.media.types import MAX_FRAME_PIXELS

_WEBM_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
_MOST_REPLAYED_PACKETS = 600


class Decoder:
    def __init__(self, source: Source, *, threads: int, untimed: bool, skip_unreferenced: bool) -> None:
        self._source = source
        self._threads = threads
        self._codec = self._set_up(_codec_for(source))
        self._on_hardware = source.on_hardware
        self._since_keyframe: deque[Packet] = deque(maxlen=_MOST_REPLAYED_PACKETS)
        self._given_times: deque[int | None] = deque(maxlen=_MOST_REPLAYED_PACKETS)
        # Without display times, a frame's place is known only by counting every frame.
        self._by_order = untimed and self._codec.has_b_frames
        if skip_unreferenced and not self._by_order:
            self._codec.skip_frame = "NONREF"
        self._waiting_seconds: list[float] = []
        self._floor_seconds = 0.0
        self._may_be_incomplete = False
        self.errors = 0

    def keyframe(self, gop: Gop) -> VideoFrame | None:
        """The first frame of a GOP that stands alone, unless it is hidden or damaged."""
        self._may_be_incomplete = gop.ends_a_part and len(gop.sizes) == 1
        frames = [*self._decode(gop.packets[0]), *self._drain()]
        return frames[0] if frames else None

    def frames(self, gop: Gop, *, continues: bool, follows: bool = False) -> Iterator[tuple[float, VideoFrame]]:
        """Frames in display order. With `continues`, the last few come with the next GOP, which needs this one.

        `follows` says that the GOP before was decoded and left to continue.
        """
        if gop.stands_alone and not follows:
            self._waiting_seconds.clear()
            # In an open group of pictures, frames shown before the keyframe lean on the GOP before.
            self._floor_seconds = max(gop.start_seconds, 0.0)
        if self._by_order:
            self._waiting_seconds += gop.seconds
        for packet in gop.packets:
            self._may_be_incomplete = gop.ends_a_part and packet is gop.packets[-1]
            yield from self._timed(self._decode(packet))
        if not continues:
            yield from self.rest()

    def rest(self) -> Iterator[tuple[float, VideoFrame]]:
        """The frames that the decoder still holds."""
        return self._timed(self._drain())

    def _timed(self, frames: Iterable[VideoFrame]) -> Iterator[tuple[float, VideoFrame]]:
        for frame in frames:
            seconds = self._waiting_seconds.pop(0) if self._waiting_seconds else (frame.pts or 0) / 1e6
            if seconds > self._floor_seconds - 1e-5:
                self._floor_seconds = seconds
                yield max(seconds, 0.0), frame

    def _set_up(self, codec: VideoCodecContext) -> VideoCodecContext:
        codec.thread_count = self._threads
        codec.thread_type = "AUTO"
        # The size may change in mid-stream, past the check of the header.
        codec.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
        return codec

    def _decode(self, packet: Packet | None) -> Iterable[VideoFrame]:
        return self._decode_on_hardware(packet) if self._on_hardware else self._decode_in_software(packet)

    def _decode_on_hardware(self, packet: Packet | None) -> Iterable[VideoFrame]:
        if packet is not None:
            if packet.is_keyframe:
                self._since_keyframe.clear()
            self._since_keyframe.append(packet)
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            return self._turn_to_software(drains=packet is None)
        if any(frame.is_corrupt for frame in frames):
            return self._turn_to_software(drains=packet is None)
        self._given_times += [frame.pts for frame in frames]
        return frames

    def _turn_to_software(self, *, drains: bool) -> Iterator[VideoFrame]:
        """Hardware fails on sound files too. Only what fails again in software is the file's fault."""
        skip_frame = self._codec.skip_frame
        self._codec = self._set_up(software_codec(self._source))
        self._codec.skip_frame = skip_frame
        self._on_hardware = False
        for packet in [*self._since_keyframe, None] if drains else self._since_keyframe:
            yield from (frame for frame in self._decode_in_software(packet) if frame.pts not in self._given_times)

    def _decode_in_software(self, packet: Packet | None) -> list[VideoFrame]:
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            self._count_errors(1)
            return []
        whole = [frame for frame in frames if not frame.is_corrupt]
        self._count_errors(len(frames) - len(whole))
        return whole

    def _count_errors(self, count: int) -> None:
        if not self._may_be_incomplete:
            self.errors += count

    def _drain(self) -> list[VideoFrame]:
        frames = list(self._decode(None))
        self._codec.flush_buffers()
        self._given_times.clear()
        return frames


def _codec_for(source: Source) -> VideoCodecContext:
    """WebM keeps transparency beside each frame, where FFmpeg's own decoders do not look."""
    stream = source.stream
    has_alpha = any(name.lower() == "alpha_mode" and value == "1" for name, value in stream.metadata.items())
    name = _WEBM_ALPHA_DECODERS.get(stream.name or "") if has_alpha else None
    if name is None or name not in av.codecs_available:
        return stream.codec_context
    return software_codec(source, name)


def software_codec(source: Source, name: str | None = None) -> VideoCodecContext:
    """A new decoder for the stream."""
    stream = source.stream
    codec = av.CodecContext.create(name or stream.codec_context.name, "r")
    assert isinstance(codec, VideoCodecContext)
    codec.extradata = stream.codec_context.extradata
    codec.width = stream.codec_context.width
    codec.height = stream.codec_context.height
    # ProRes tells its depth by this. PyAV takes only a tag that is text.
    with suppress(ValueError):
        codec.codec_tag = stream.codec_context.codec_tag
    return codec
