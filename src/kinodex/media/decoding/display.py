"""Decoded frames to the picture that a player shows: upright, progressive and in standard dynamic range."""

from functools import cache

import numpy as np
from av.sidedata.sidedata import Type as SideData
from av.video.frame import VideoFrame
from av.video.reformatter import ColorTrc, VideoReformatter

from kinodex.arrays import Floats, Pixels
from kinodex.errors import UnsuitableError
from kinodex.media.decoding.colour import BT2020_LUMINANCE, scaled
from kinodex.media.decoding.source import DOLBY_VISION_5, Source
from kinodex.media.types import GREY_SIDE

_COLOUR_SIGNATURE_SIDE = 32
HDR_TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
_REFERENCE_WHITE_NITS = 203  # ITU-R BT.2408
_BT2020_TO_BT709 = np.array(  # ITU-R BT.2407
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
_KNEE = 0.75


class Display:
    """Converts the frames of one video. The first frame tells how they are to be turned."""

    def __init__(self, source: Source, first: VideoFrame) -> None:
        side_data = first.side_data
        if side_data.get(SideData.DOVI_METADATA) is not None and first.color_trc == ColorTrc.UNSPECIFIED:
            raise UnsuitableError(DOLBY_VISION_5)
        # `frame.rotation` misreports mirrored video. The matrix takes (x, y) to (a x + c y, b x + d y).
        matrix = side_data.get(SideData.DISPLAYMATRIX)
        a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        self._transposed = abs(b) > abs(a)
        self._mirrored = (c if self._transposed else a) < 0
        self._flipped = (b if self._transposed else d) < 0
        width = round(first.width * (source.stream.sample_aspect_ratio or 1))
        self.size = (first.height, width) if self._transposed else (width, first.height)
        # Each keeps its set-up for one size.
        self._signature_scaler = VideoReformatter()
        self._picture_scaler = VideoReformatter()
        self._grey_scaler = VideoReformatter()

    def signature(self, frame: VideoFrame) -> Pixels:
        """A tiny upright copy [32, 32, 3], enough to see that the picture changed."""
        return self.upright(
            scaled(self._signature_scaler, frame, (_COLOUR_SIGNATURE_SIDE, _COLOUR_SIGNATURE_SIDE), "BILINEAR", "rgb24")
        )

    def grey(self, frame: VideoFrame) -> Pixels:
        """A small upright copy [128, 128]."""
        return self.upright(scaled(self._grey_scaler, frame, (GREY_SIDE, GREY_SIDE), "BILINEAR", "gray"))

    def picture(self, frame: VideoFrame, longest_side: int) -> Pixels:
        """The upright picture [height, width, 3], shrunk along each side that is longer than `longest_side`."""
        width = min(frame.width, longest_side)
        if frame.interlaced_frame and frame.height > 1:
            # One field, because the two were shot at different moments.
            return self.upright(scaled(self._picture_scaler, frame, (width, frame.height), "AREA", "rgb24")[::2])
        height = min(frame.height, longest_side)
        return self.upright(scaled(self._picture_scaler, frame, (width, height), "AREA", "rgb24"))

    def upright(self, pixels: Pixels) -> Pixels:
        """A frame's pixels [height, width, ...], turned and mirrored as a player does."""
        turned = pixels.swapaxes(0, 1) if self._transposed else pixels
        return turned[:: -1 if self._flipped else 1, :: -1 if self._mirrored else 1]

    def upright_filters(self) -> list[tuple[str, str | None]]:
        """FFmpeg's filters that do the same."""
        filters: list[tuple[str, str | None]] = []
        if self._transposed:
            filters.append(("transpose", "cclock_flip"))
        if self._flipped:
            filters.append(("vflip", None))
        if self._mirrored:
            filters.append(("hflip", None))
        return filters


def to_standard_range(pixels: Pixels, transfer: int) -> Pixels:
    """Tone-map PQ or HLG pixels. FFmpeg can too, but takes seconds to set up for each frame size."""
    if transfer not in HDR_TRANSFERS:
        return pixels
    light = _light_by_code(transfer)[pixels]
    if transfer == ColorTrc.ARIB_STD_B67:
        light *= 1000 * (light @ BT2020_LUMINANCE)[..., None] ** 0.2
    light = np.maximum(light @ _BT2020_TO_BT709.T / _REFERENCE_WHITE_NITS, 0)
    # Highlights roll off above the knee, all three channels alike so that hues hold.
    peak = np.maximum(light.max(axis=-1, keepdims=True), _KNEE)
    light *= (_KNEE + (1 - _KNEE) * np.tanh((peak - _KNEE) / (1 - _KNEE))) / peak
    return (light ** (1 / 2.4) * 255 + 0.5).astype(np.uint8)


@cache
def _light_by_code(transfer: int) -> Floats:
    """ITU-R BT.2100: nits for PQ, and scene light from 0 to 1 for HLG."""
    signal = np.linspace(0, 1, 256)
    if transfer == ColorTrc.SMPTE2084:
        root = signal ** (1 / 78.84375)
        light = 10000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    else:
        light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return light.astype(np.float32)
