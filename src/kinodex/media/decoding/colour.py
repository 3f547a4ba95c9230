"""Frames to RGB: the colour matrices that FFmpeg's scaler lacks, and transparency."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from av.video.format import VideoFormat
from av.video.frame import VideoFrame
from av.video.reformatter import ColorRange, VideoReformatter
from PIL import Image

from kinodex.arrays import Floats, Pixels

# Matrix coefficients, as ITU-T H.273 numbers them.
BT709_MATRIX = 1
_YCGCO = 8
BT2020_MATRIX = 9
_BT2020_CONSTANT_LUMINANCE = 10
_SCALERS_MATRICES = (0, 1, 2, 4, 5, 6, 7, 9)
_BT2020_PRIMARIES = 9
BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)


def needs_converting(frame: VideoFrame) -> bool:
    """Whether FFmpeg's scaler alone would refuse the frame, or show what is under its transparent parts."""
    return frame.colorspace not in _SCALERS_MATRICES or _has_alpha(frame.format.name)


def is_plain(scaler: VideoReformatter, frame: VideoFrame) -> bool:
    """Whether this very frame can do without converting. Much footage has an alpha channel that it never uses."""
    if frame.colorspace not in _SCALERS_MATRICES:
        return False
    size = (frame.width, frame.height)
    return not _has_alpha(frame.format.name) or bool(_rgba(scaler, frame, size, "BICUBIC")[..., 3].min() == 255)


def scaled(scaler: VideoReformatter, frame: VideoFrame, size: tuple[int, int], method: str, layout: str) -> Pixels:
    """As `rgb24` or `gray`, with black behind whatever is transparent."""
    if not needs_converting(frame):
        return _reformatted(scaler, frame, size, method, layout)
    pixels = _rgba(scaler, frame, size, method)
    if pixels[..., 3].min() < 255:
        # At full size, since scaling mixes hidden colours into the edges of what is shown.
        whole = _rgba(VideoReformatter(), frame, (frame.width, frame.height), method)
        shown = Image.fromarray(whole).convert("RGBa")
        pixels = np.asarray(shown.resize(size, Image.Resampling.BILINEAR, reducing_gap=2.0))
    colours = np.ascontiguousarray(pixels[..., :3])
    return np.asarray(Image.fromarray(colours).convert("L")) if layout == "gray" else colours


@cache
def _has_alpha(pixel_format: str) -> bool:
    described = VideoFormat(pixel_format)
    return described.has_palette or any(component.is_alpha for component in described.components)


def _reformatted(
    scaler: VideoReformatter, frame: VideoFrame, size: tuple[int, int], method: str, layout: str
) -> Pixels:
    return np.asarray(scaler.reformat(frame, *size, layout, interpolation=method, threads=1).to_ndarray(), np.uint8)


def _rgba(scaler: VideoReformatter, frame: VideoFrame, size: tuple[int, int], method: str) -> Pixels:
    matrix = frame.colorspace
    with _known_matrix(frame):
        pixels = np.array(_reformatted(scaler, frame, size, method, "rgba"))
        if matrix not in (_YCGCO, _BT2020_CONSTANT_LUMINANCE) or frame.format.is_rgb:
            return pixels
        planes = scaler.reformat(frame, *size, "yuv444p", interpolation=method, threads=1).to_ndarray()
    full_range = frame.color_range == ColorRange.JPEG
    luma = planes[0] / np.float32(255) if full_range else (planes[0] - np.float32(16)) / 219
    first, second = (planes[1:] - np.float32(128)) / (255 if full_range else 224)
    convert = _from_ycgco if matrix == _YCGCO else _from_constant_luminance
    # Unlike other chroma, that of YCgCo spans as many levels as its luma.
    stretch = 224 / 219 if matrix == _YCGCO and not full_range else 1
    pixels[..., :3] = convert(luma, first * stretch, second * stretch).clip(0, 1) * 255 + 0.5
    return pixels


@contextmanager
def _known_matrix(frame: VideoFrame) -> Iterator[None]:
    """For a while, label a frame with the nearest matrix that the scaler accepts."""
    stated = frame.colorspace
    if stated not in _SCALERS_MATRICES:
        frame.colorspace = BT2020_MATRIX if frame.color_primaries == _BT2020_PRIMARIES else BT709_MATRIX
    try:
        yield
    finally:
        frame.colorspace = stated


def _from_ycgco(luma: Floats, green: Floats, orange: Floats) -> Floats:
    """ITU-T H.273."""
    return np.stack([luma - green + orange, luma + green, luma - green - orange], axis=-1)


def _from_constant_luminance(luma: Floats, blue_difference: Floats, red_difference: Floats) -> Floats:
    """ITU-R BT.2020, table 4. Green is what the other two leave of the luminance, in linear light."""
    blue = luma + blue_difference * np.where(blue_difference <= 0, np.float32(1.9404), np.float32(1.5816))
    red = luma + red_difference * np.where(red_difference <= 0, np.float32(1.7184), np.float32(0.9936))
    of_red, of_green, of_blue = BT2020_LUMINANCE
    light = np.maximum((_linear(luma) - of_red * _linear(red) - of_blue * _linear(blue)) / of_green, 0)
    green = np.where(light < 0.018, 4.5 * light, 1.099 * light**0.45 - 0.099)
    return np.stack([red, green, blue], axis=-1)


def _linear(signal: Floats) -> Floats:
    signal = signal.clip(0, 1)
    return np.where(signal < 0.081, signal / 4.5, ((signal + 0.099) / 1.099) ** (1 / 0.45))
