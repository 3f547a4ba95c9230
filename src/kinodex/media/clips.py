"""A span of a video as a new MP4, exact to the frame and with its sound; or one frame of it."""

import heapq
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.filter import Graph
from av.packet import Packet
from av.video.frame import PictureType, VideoFrame
from av.video.reformatter import ColorRange, VideoReformatter
from av.video.stream import VideoStream
from PIL import Image

from kinodex.errors import UnreadableError
from kinodex.media.clip_sound import ClipSound
from kinodex.media.decoding import colour
from kinodex.media.decoding.display import HDR_TRANSFERS, Display, to_standard_range
from kinodex.media.decoding.frames import decode_gops
from kinodex.media.decoding.packets import Gop, PacketReader
from kinodex.media.decoding.sound import audible_track
from kinodex.media.decoding.source import Source, open_video
from kinodex.media.frames_at import ROUNDING_SECONDS, shown_picture
from kinodex.text import printable

_TICK = Fraction(1, 120_000)
_PREVIEW_SIDE = 854
# Frames that are shown before the end may be stored this long after it.
_REORDERING_SECONDS = 1.0
# With reordered frames, an MP4 whose frames are unevenly spaced states the wrong length.
_KEEPING = {"crf": "16", "preset": "veryfast", "bf": "0"}
_PREVIEWING = {"crf": "27", "preset": "ultrafast", "g": "30"}
_COMMENT = "Cut by Kinodex"


def write_clip(
    path: str,
    start: float,
    end: float,
    target: Path,
    *,
    preview: bool = False,
    title: str = "",
    heartbeat: Callable[[], None] = lambda: None,
) -> None:
    """Each end moves to the nearest boundary between frames. A `preview` is small, and plays in any browser."""
    try:
        with ExitStack() as opened:
            source = opened.enter_context(open_video(path))
            clip = opened.enter_context(av.open(opened.enter_context(target.open("wb")), "w", "mp4"))
            clip.metadata.update(comment=_COMMENT, title=printable(title))
            frames = _frames(source, start, end, heartbeat)
            first = next(frames, None)
            if first is None:
                raise UnreadableError(f"{path} has no frame from {start:g} to {end:g} s.")
            first_seconds, first_frame = first
            stream = clip.add_stream("libx264", source.frame_rate, _PREVIEWING if preview else _KEEPING)
            pictures = _ClipPictures(source, first_frame, stream, preview=preview)
            tracks = [pictures.packets(chain([first], frames), first_seconds)]
            seconds = float(max(round((end - first_seconds) * source.frame_rate), 1) / source.frame_rate)
            audible = audible_track(path, start, end, heartbeat)
            for track in range(len(source.sound_tracks)):
                if track == audible or not preview:
                    own_source = opened.enter_context(open_video(path))
                    sound = ClipSound(own_source, track, clip, plays=track == audible, preview=preview)
                    tracks.append(sound.packets(first_seconds, seconds))
            for packet in heapq.merge(*tracks, key=lambda packet: (packet.dts or 0) * packet.time_base):
                clip.mux(packet)
    except av.FFmpegError as error:
        raise UnreadableError(f"Cannot cut {path}: {error.strerror}.") from error


def frame_at(path: str, seconds: float, longest_side: int, heartbeat: Callable[[], None]) -> Image.Image:
    """The frame that is on screen then. In a screen recording, it may have come long before."""
    with open_video(path) as source:
        shown = None
        for time, frame in _decoded_from(source, _reader(source, seconds, seconds), seconds, heartbeat):
            if shown is not None and time > seconds + ROUNDING_SECONDS:
                break
            shown = frame
        if shown is None:
            raise UnreadableError(f"{path} has no frame at {seconds:g} s.")
        return Image.fromarray(shown_picture(Display(source, shown), shown, longest_side))


def is_others_video(path: str) -> bool:
    """Whether a file holds footage, even damaged, that `write_clip` did not write."""
    try:
        with open_video(path) as source:
            return source.container.metadata.get("comment") != _COMMENT
    except UnreadableError:
        with open(path, "rb") as file:
            return file.read(8)[4:] == b"ftyp"


def _frames(
    source: Source, start: float, end: float, heartbeat: Callable[[], None]
) -> Iterator[tuple[float, VideoFrame]]:
    """Those shown from `start` to `end`. One that stays across either, as a slide does, is repeated there."""
    half = float(1 / source.frame_rate / 2)
    # From here on, both lie midway between two frames.
    end = max(end - half, start)
    start -= half
    reader = _reader(source, start, end)
    latest: VideoFrame | None = None
    last_given: float | None = None
    for seconds, frame in _decoded_from(source, reader, start, heartbeat):
        if latest is not None and last_given is None and seconds > start + 3 * half:
            last_given = start + half
            yield last_given, latest
        if seconds >= end:
            break
        latest = frame
        if seconds >= start:
            last_given = seconds
            yield seconds, frame
    else:
        if reader.read_to_the_end:
            end = min(end, reader.end_seconds - half)
    if latest is None:
        return
    if last_given is None and start < end:
        last_given = start + half
        yield last_given, latest
    if last_given is not None and last_given < end - 4 * half:
        yield end - half, latest


def _reader(source: Source, start: float, end: float) -> PacketReader:
    # Seeking is not to be trusted where the clock may restart, and reading without decoding is quick.
    return PacketReader(source, None if source.clock_may_jump or start < 1 else (start, end + _REORDERING_SECONDS))


def _decoded_from(
    source: Source, reader: PacketReader, start: float, heartbeat: Callable[[], None]
) -> Iterator[tuple[float, VideoFrame]]:
    """Every frame from the GOP that holds `start`."""

    def is_wanted(gop: Gop) -> bool:
        heartbeat()
        return gop.end_seconds > start

    for timed in decode_gops(source, reader, is_wanted, threads=0):
        heartbeat()
        yield timed


class _ClipPictures:
    """Makes frames upright, progressive, opaque and square of pixel, and encodes them."""

    def __init__(self, source: Source, first: VideoFrame, stream: VideoStream, *, preview: bool) -> None:
        self._display = Display(source, first)
        self._stream = stream
        self._scaler = VideoReformatter()
        self._frame_ticks = round(1 / source.frame_rate / _TICK)
        is_hdr = first.color_trc in HDR_TRANSFERS
        self._tone_mapped = preview and is_hdr
        keeps_hdr = is_hdr and not preview
        shrink = min(_PREVIEW_SIDE / max(self._display.size), 1) if preview else 1
        codec = stream.codec_context
        codec.width, codec.height = (max(round(side * shrink) // 2 * 2, 2) for side in self._display.size)
        codec.pix_fmt = "yuv420p10le" if keeps_hdr else "yuv420p"
        codec.time_base = _TICK
        codec.thread_type = "AUTO"
        codec.color_range = ColorRange.MPEG
        codec.colorspace = first.colorspace
        self._matrix_option = ""
        if self._tone_mapped or first.format.is_rgb or colour.needs_converting(first):
            codec.colorspace = colour.BT2020_MATRIX if keeps_hdr else colour.BT709_MATRIX
            self._matrix_option = f":out_color_matrix={'bt2020' if keeps_hdr else 'bt709'}"
        if not self._tone_mapped:
            codec.color_primaries = first.color_primaries
            codec.color_trc = first.color_trc

    def packets(self, frames: Iterator[tuple[float, VideoFrame]], zero: float) -> Iterator[Packet]:
        for frame in chain(self._filtered(frames, zero), [None]):
            if frame is not None:
                frame.pict_type = PictureType.NONE
            for packet in self._stream.encode(frame):
                packet.duration = self._frame_ticks
                yield packet

    def _filtered(self, frames: Iterator[tuple[float, VideoFrame]], zero: float) -> Iterator[VideoFrame]:
        graph = None
        graphs_shape = None
        pts = -1
        for seconds, decoded in frames:
            frame = self._converted(decoded)
            pts = max(round((seconds - zero) / _TICK), pts + 1)
            frame.pts = pts
            frame.time_base = _TICK
            # A recording may change its size on the way.
            shape = (frame.width, frame.height, frame.format.name)
            if graph is None or shape != graphs_shape:
                yield from _drained(graph, finish=True)
                graph = self._graph_for(frame, interlaced=decoded.interlaced_frame and not self._tone_mapped)
                graphs_shape = shape
            graph.push(frame)
            yield from _drained(graph)
        yield from _drained(graph, finish=True)

    def _converted(self, frame: VideoFrame) -> VideoFrame:
        if self._tone_mapped:
            pixels = to_standard_range(self._display.picture(frame, _PREVIEW_SIDE), frame.color_trc)
        elif not colour.is_plain(self._scaler, frame):
            pixels = colour.scaled(self._scaler, frame, (frame.width, frame.height), "BICUBIC", "rgb24")
        else:
            return frame
        return VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")

    def _graph_for(self, frame: VideoFrame, *, interlaced: bool) -> Graph:
        codec = self._stream.codec_context
        filters: list[tuple[str, str | None]] = [("bwdif", "mode=send_frame")] if interlaced else []
        if not self._tone_mapped:
            filters += self._display.upright_filters()
        filters += [
            ("scale", f"{codec.width}:{codec.height}:out_range=tv{self._matrix_option}"),
            ("setsar", "1"),
            ("format", codec.pix_fmt),
        ]
        graph = Graph()
        entry = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=_TICK)
        graph.link_nodes(entry, *(graph.add(*each) for each in filters), graph.add("buffersink")).configure()
        return graph


def _drained(graph: Graph | None, *, finish: bool = False) -> Iterator[VideoFrame]:
    if graph is None:
        return
    if finish:
        graph.push(None)
    while True:
        try:
            yield graph.vpull()
        except av.BlockingIOError, av.EOFError:
            return
