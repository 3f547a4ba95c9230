"""A span of a video as a new MP4, exact to the frame and with its sound."""

import heapq
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.audio.stream import AudioStream
from av.filter import Graph
from av.packet import Packet
from av.video.frame import PictureType, VideoFrame
from av.video.reformatter import ColorRange, Colorspace
from av.video.stream import VideoStream

from kinodex.errors import UnreadableError
from kinodex.media.decoding.display import HDR_TRANSFERS, Display, to_standard_range
from kinodex.media.decoding.frames import decode_gops
from kinodex.media.decoding.packets import Gop, PacketReader
from kinodex.media.decoding.sound import timed_sound
from kinodex.media.decoding.source import Source, open_video

_TICK = Fraction(1, 120_000)
_SOUND_RATE = 48_000
_PREVIEW_SIDE = 854
# Frames that are shown before the end may be stored this long after it.
_REORDERING_SECONDS = 1.0
# With reordered frames, an MP4 whose frames are unevenly spaced states the wrong length.
_KEEPING = {"crf": "16", "preset": "veryfast", "bf": "0"}
_PREVIEWING = {"crf": "27", "preset": "ultrafast", "g": "30"}


def write_clip(path: str, start: float, end: float, target: Path, *, preview: bool = False) -> None:
    """Each end moves to the nearest boundary between frames. A `preview` is small, and plays in any browser."""
    try:
        with (
            open_video(path) as pictures,
            open_video(path) as sound,
            target.open("wb") as file,
            av.open(file, "w", "mp4") as clip,
        ):
            frames = _frames(pictures, start, end)
            if (first := next(frames, None)) is None:
                raise UnreadableError(f"{path} has no frame from {start:g} to {end:g} s.")
            video = clip.add_stream("libx264", pictures.frame_rate, _PREVIEWING if preview else _KEEPING)
            painter = _Painter(pictures, first[1], video, preview)
            tracks = [painter.packets(chain([first], frames), first[0])]
            if sound.sound:
                layout = "mono" if sound.sound.channels == 1 else "stereo"
                audio = clip.add_stream("aac", _SOUND_RATE, layout=layout, bit_rate=96_000 if preview else 256_000)
                seconds = max(round((end - first[0]) * pictures.frame_rate), 1) / pictures.frame_rate
                tracks.append(_sound_packets(sound, audio, first[0], float(seconds)))
            for packet in heapq.merge(*tracks, key=lambda packet: (packet.dts or 0) * packet.time_base):
                clip.mux(packet)
    except av.FFmpegError as error:
        raise UnreadableError(f"Cannot cut {path}: {error.strerror}.") from error


def _frames(source: Source, start: float, end: float) -> Iterator[tuple[float, VideoFrame]]:
    """Those shown from `start` to `end`. One that stays across either, as a slide does, is repeated there."""
    half = float(1 / source.frame_rate / 2)
    start, end = start - half, max(end - half, start + half)
    # Seeking is not to be trusted where the clock may restart, and reading without decoding is quick.
    reader = PacketReader(source, None if source.clock_may_jump or start < 1 else (start, end + _REORDERING_SECONDS))

    def is_wanted(gop: Gop) -> bool:
        return gop.end_seconds > start

    latest: VideoFrame | None = None
    given: float | None = None
    for seconds, frame in decode_gops(source, reader, is_wanted, threads=0):
        if latest is not None and given is None and seconds > start + 3 * half:
            yield (given := start + half), latest
        if seconds >= end:
            break
        latest = frame
        if seconds >= start:
            yield (given := seconds), frame
    else:
        end = min(end, reader.end_seconds - half) if reader.read_to_the_end else end
    if latest is not None and given is None and start < end:
        yield (given := start + half), latest
    if latest is not None and given is not None and given < end - 4 * half:
        yield end - half, latest


class _Painter:
    """Makes frames upright, progressive and square of pixel, and encodes them."""

    def __init__(self, source: Source, first: VideoFrame, stream: VideoStream, preview: bool) -> None:
        self._display, self._stream = Display(source, first), stream
        self._frame_ticks = round(1 / source.frame_rate / _TICK)
        is_hdr = first.color_trc in HDR_TRANSFERS
        self._tone_mapped = preview and is_hdr
        shrink = min(_PREVIEW_SIDE / max(self._display.size), 1) if preview else 1
        stream.width, stream.height = (max(round(side * shrink) // 2 * 2, 2) for side in self._display.size)
        stream.pix_fmt = "yuv420p10le" if is_hdr and not preview else "yuv420p"
        codec = stream.codec_context
        codec.time_base, codec.thread_type, codec.color_range = _TICK, "AUTO", ColorRange.MPEG
        self._from_rgb = self._tone_mapped or first.format.is_rgb or first.format.has_palette
        codec.colorspace = Colorspace.ITU709 if self._from_rgb else first.colorspace
        if not self._tone_mapped:
            codec.color_primaries, codec.color_trc = first.color_primaries, first.color_trc

    def packets(self, frames: Iterator[tuple[float, VideoFrame]], zero: float) -> Iterator[Packet]:
        for frame in chain(self._filtered(frames, zero), [None]):
            if frame is not None:
                frame.pict_type = PictureType.NONE
            for packet in self._stream.encode(frame):
                packet.duration = self._frame_ticks
                yield packet

    def _filtered(self, frames: Iterator[tuple[float, VideoFrame]], zero: float) -> Iterator[VideoFrame]:
        graph, shape, last = None, None, -1
        for seconds, frame in frames:
            if self._tone_mapped:
                shown = to_standard_range(self._display.picture(frame, _PREVIEW_SIDE), frame.color_trc)
                frame = VideoFrame.from_ndarray(np.ascontiguousarray(shown), "rgb24")
            last = frame.pts = max(round((seconds - zero) / _TICK), last + 1)
            frame.time_base = _TICK
            # A recording may change its size on the way.
            if graph is None or shape != (frame.width, frame.height, frame.format.name):
                yield from _drained(graph, finish=True)
                graph, shape = self._graph_for(frame), (frame.width, frame.height, frame.format.name)
            graph.push(frame)
            yield from _drained(graph)
        yield from _drained(graph, finish=True)

    def _graph_for(self, frame: VideoFrame) -> Graph:
        stream, graph = self._stream, Graph()
        steps: list[tuple[str, str | None]] = [("bwdif", "mode=send_frame")] if frame.interlaced_frame else []
        steps += [] if self._tone_mapped else self._display.upright_filters()
        matrix = ":out_color_matrix=bt709" if self._from_rgb else ""
        steps += [
            ("scale", f"{stream.width}:{stream.height}:out_range=tv{matrix}"),
            ("setsar", "1"),
            ("format", stream.pix_fmt),
        ]
        entry = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=_TICK)
        graph.link_nodes(entry, *(graph.add(*step) for step in steps), graph.add("buffersink")).configure()
        return graph


def _drained(graph: Graph | None, *, finish: bool = False) -> Iterator[VideoFrame]:
    if graph is None:
        return
    if finish:
        graph.push(None)
    while True:
        try:
            yield graph.vpull()
        except (av.BlockingIOError, av.EOFError):
            return


def _sound_packets(source: Source, stream: AudioStream, start: float, seconds: float) -> Iterator[Packet]:
    left, written = round(seconds * _SOUND_RATE), 0
    for samples in timed_sound(source, start, _SOUND_RATE, stream.layout.name):
        frame = av.AudioFrame.from_ndarray(
            np.ascontiguousarray(samples[:, : left - written]), "fltp", stream.layout.name
        )
        frame.sample_rate, frame.pts, frame.time_base = _SOUND_RATE, written, Fraction(1, _SOUND_RATE)
        yield from stream.encode(frame)
        if (written := written + frame.samples) >= left:
            break
    yield from stream.encode(None)
