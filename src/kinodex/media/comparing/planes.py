"""A file's frames as upright planes of luma and chroma, in one range whatever the file stores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cv2
import numpy as np
from av.sidedata.sidedata import Type as SideData
from av.video.frame import VideoFrame
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from kinodex.arrays import Pixels
from kinodex.errors import UnreadableError
from kinodex.media.decoding import colour
from kinodex.media.decoding.decoder import Decoder
from kinodex.media.decoding.display import HDR_TRANSFERS, Display
from kinodex.media.decoding.packets import PacketReader
from kinodex.media.decoding.source import Source

Size = tuple[int, int]
"""Width and height."""

_READY_FORMATS = {"yuv420p", "yuv422p", "yuv444p", "yuv411p", "yuv410p"}
# By FFmpeg's number for a frame's matrix.
_MATRICES = {1: Colorspace.ITU709, 5: Colorspace.ITU601, 6: Colorspace.ITU601, 9: Colorspace.BT2020}
_SIDE_DATA = {SideData.A53_CC: "closed captions", SideData.DOVI_METADATA: "Dolby Vision"}
# Frames that are shown within a span may be stored this long after it.
_REORDERING_SECONDS = 1.0


class Planes(NamedTuple):
    luma: Pixels
    blue: Pixels
    red: Pixels


@dataclass
class PictureFormat:
    """What a stream's first frame says of it."""

    size: Size
    """Upright, in stored pixels."""
    aspect: float
    bits: int
    chroma_pixels: int
    chroma_share: float
    """Of the pixels, those that have a colour of their own."""
    is_hdr: bool
    matrix: Colorspace | None
    features: set[str] = field(default_factory=set)
    """What it carries beside the picture that is compared, in plain words."""


class FrameReader:
    """Every frame of a span, once."""

    def __init__(
        self, source: Source, span: tuple[float, float], *, threads: int, heartbeat: Callable[[], None]
    ) -> None:
        start_seconds, end_seconds = span
        self._heartbeat = heartbeat
        from_start = start_seconds <= 0 or source.clock_may_jump
        reader = PacketReader(source, None if from_start else (start_seconds, end_seconds + _REORDERING_SECONDS))
        self._packet_bytes = 0
        self._packet_count = 0
        self.frame_seconds = reader.frame_seconds
        self._decoder = Decoder(source, threads=threads, untimed=reader.untimed, skip_unreferenced=False)
        self._frames = self._decode(reader, start_seconds, end_seconds)
        self._first = next(self._frames, None)
        if self._first is None:
            raise UnreadableError("no frame could be decoded")
        self.first_seconds = self._first[0]
        self._display = Display(source, self._first[1])
        self._is_turned = self._display.upright(np.empty((1, 2), np.uint8)).shape == (2, 1)
        self._reformatter = VideoReformatter()
        self._matrix: Colorspace | None = None
        self.format = self._describe(self._first[1])

    def __iter__(self) -> Iterator[tuple[float, VideoFrame]]:
        if self._first:
            yield self._first
        yield from self._frames

    @property
    def errors(self) -> int:
        return self._decoder.errors

    @property
    def bytes_per_frame(self) -> float:
        return self._packet_bytes / self._packet_count

    def convert_to(self, matrix: Colorspace | None) -> None:
        """An untagged stream is taken to have the other's matrix. If it has not, their colours are seen to differ."""
        if self.format.matrix not in (None, matrix):
            self._matrix = matrix

    def luma(self, frame: VideoFrame, sizes: list[Size]) -> Pixels:
        """Upright, through each of some sizes. It is shrunk before it is turned, since every frame comes this way."""
        luma: np.ndarray = _array(self._in_common_form(frame).planes[0])
        for size in sizes:
            luma = cv2.resize(luma, size[::-1] if self._is_turned else size)
        return self._display.upright(luma)

    def planes(self, frame: VideoFrame) -> Planes:
        return Planes(*(self._display.upright(_array(plane)) for plane in self._in_common_form(frame).planes))

    def _in_common_form(self, frame: VideoFrame) -> VideoFrame:
        if colour.needs_converting(frame):
            shown = colour.scaled(self._reformatter, frame, (frame.width, frame.height), "BICUBIC", "rgb24")
            frame = VideoFrame.from_ndarray(shown, "rgb24")
        is_full_range = frame.color_range == ColorRange.JPEG
        if frame.format.name in _READY_FORMATS and not is_full_range and self._matrix is None:
            return frame
        return self._reformatter.reformat(
            frame,
            format="yuv420p",
            src_color_range=ColorRange.JPEG if is_full_range else ColorRange.MPEG,
            dst_color_range=ColorRange.MPEG,
            dst_colorspace=Colorspace.ITU601 if frame.format.is_rgb and not self._matrix else self._matrix,
            threads=1,
        )

    def _decode(self, reader: PacketReader, start: float, end: float) -> Iterator[tuple[float, VideoFrame]]:
        follows = False
        for gop in reader.gops(0):
            self._packet_bytes += sum(packet.size for packet in gop.packets)
            self._packet_count += len(gop.packets)
            for seconds, frame in self._decoder.frames(gop, continues=True, follows=follows):
                self._heartbeat()
                if seconds > end:
                    return
                if seconds >= start:
                    yield seconds, frame
            follows = True
        yield from ((seconds, frame) for seconds, frame in self._decoder.rest() if start <= seconds <= end)

    def _describe(self, frame: VideoFrame) -> PictureFormat:
        width, height = (frame.height, frame.width) if self._is_turned else (frame.width, frame.height)
        components = frame.format.components
        features = {name for kind, name in _SIDE_DATA.items() if frame.side_data.get(kind) is not None}
        if any(component.is_alpha for component in components):
            features.add("transparency")
        if frame.interlaced_frame:
            features.add("interlaced fields")
        chroma = components[min(1, len(components) - 1)]
        return PictureFormat(
            size=(width, height),
            aspect=self._display.size[0] / self._display.size[1],
            bits=max(component.bits for component in components),
            chroma_pixels=chroma.width * chroma.height,
            chroma_share=round(4 * chroma.width * chroma.height / (width * height)) / 4,
            is_hdr=frame.color_trc in HDR_TRANSFERS,
            matrix=_MATRICES.get(frame.colorspace),
            features=features,
        )


def steps_to(size: Size, wanted: Size) -> list[Size]:
    """By halves, which is quick and does not alias, and then the rest of the way."""
    steps = []
    while size != wanted:
        width, height = ((now + 1) // 2 if now >= 2 * end else now for now, end in zip(size, wanted, strict=True))
        size = wanted if (width, height) == size else (width, height)
        steps.append(size)
    return steps


def resized(plane: np.ndarray, size: Size) -> np.ndarray:
    for step in steps_to((plane.shape[1], plane.shape[0]), size):
        plane = cv2.resize(plane, step)
    return plane


def halved_to(size: Size, most_pixels: int) -> Size:
    width, height = size
    while width * height > most_pixels:
        width = (width + 1) // 2
        height = (height + 1) // 2
    return width, height


def shared_size(sizes: tuple[Size, Size]) -> Size:
    return min(sizes[0][0], sizes[1][0]), min(sizes[0][1], sizes[1][1])


def _array(plane: Any) -> Pixels:
    """A frame's plane, without a copy."""
    return np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(abs(plane.line_size), 1))
