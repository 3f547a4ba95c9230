"""Still pictures: reading them, trimming black bars, and fitting them to a model."""

import io
import math
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import ExifTags, Image, ImageOps

from kinodex.arrays import Pixels
from kinodex.errors import UnreadableError, UnsuitableError
from kinodex.media.types import Box, Framing

MAX_PICTURE_PIXELS = 256 * 10**6
# Their decoders hold about 16 bytes a pixel, where the others hold 4.
_HUNGRY_FORMATS = ("AVIF", "JPEG2000", "WEBP")
_MAX_HUNGRY_PIXELS = MAX_PICTURE_PIXELS // 4
_SUFFICIENT_SIDE = 1024
_STRIP_ROWS = 128
_READING = threading.Lock()
THUMBNAIL_SIDE = 224
_THUMBNAIL_BYTES = 8000
_THUMBNAIL_QUALITIES = (70, 50, 35)
_APPROXIMATE = b"approximate"
_WHOLE: Box = (0.0, 0.0, 1.0, 1.0)
_BLACK = 14
# Formats that Pillow reads by itself: EPS, for one, would start Ghostscript.
_FORMATS = ("AVIF", "BMP", "GIF", "HEIF", "JPEG", "JPEG2000", "PNG", "PPM", "PSD", "TIFF", "WEBP")


def read_picture(path: str | os.PathLike[str]) -> Image.Image:
    """A picture file as a viewer shows it."""
    import pillow_heif

    pillow_heif.register_heif_opener()
    try:
        with _own_size_limit(), Image.open(path, formats=_FORMATS) as image:
            if image.format in _HUNGRY_FORMATS and image.width * image.height > _MAX_HUNGRY_PIXELS:
                raise _too_large(path, _MAX_HUNGRY_PIXELS)
            # A JPEG can be decoded at as little as an eighth of its width.
            image.draft(None, (_SUFFICIENT_SIDE, _SUFFICIENT_SIDE))
            return as_shown(image)
    except Image.UnidentifiedImageError as error:
        raise UnsuitableError(f"{path} is not a picture. Give a JPEG, PNG, HEIC, WebP or TIFF file.") from error
    except Image.DecompressionBombError as error:
        raise _too_large(path, MAX_PICTURE_PIXELS) from error
    except (OSError, ValueError, EOFError, SyntaxError) as error:
        reason = getattr(error, "strerror", None) or str(error).strip()
        raise UnreadableError(f"Cannot read the picture {path}: {reason}. Check the file.") from error


def _too_large(path: str | os.PathLike[str], pixels: int) -> UnreadableError:
    return UnreadableError(f"The picture {path} is past the limit of {pixels // 10**6} megapixels. Scale it down.")


@contextmanager
def _own_size_limit() -> Iterator[None]:
    """Pillow has one for the whole process. It warns from there on, and refuses at twice as much."""
    with _READING, warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        usual = Image.MAX_IMAGE_PIXELS
        Image.MAX_IMAGE_PIXELS = MAX_PICTURE_PIXELS // 2
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = usual


def as_shown(image: Image.Image) -> Image.Image:
    """Upright 8-bit RGB, with white behind whatever is transparent. A very large picture comes out smaller."""
    image.load()
    factor = max(math.isqrt(image.width * image.height) // (2 * _SUFFICIENT_SIDE), 1)
    shown = Image.new("RGB", (math.ceil(image.width / factor), math.ceil(image.height / factor)))
    # A strip at a time, since each step would copy the whole.
    for top in range(0, shown.height, _STRIP_ROWS):
        strip = image.crop((0, top * factor, image.width, min((top + _STRIP_ROWS) * factor, image.height)))
        shown.paste(_opaque(strip).reduce(factor), (0, top))
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    if orientation is not None:
        shown.getexif()[ExifTags.Base.Orientation] = orientation
    return ImageOps.exif_transpose(shown)


def _opaque(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        # Pillow would clip 16-bit grey at 255.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def trim_bars(image: Image.Image) -> tuple[Image.Image, Box]:
    """The picture without its letterbox or pillarbox, and where that lies in the whole."""
    grey = np.asarray(image.convert("L"))
    top, bottom = _inside_bars(grey)
    left, right = _inside_bars(grey[top:bottom].T)
    if (left, top, right, bottom) == (0, 0, *image.size):
        return image, _WHOLE
    box = (left / image.width, top / image.height, right / image.width, bottom / image.height)
    return image.crop((left, top, right, bottom)), box


def _inside_bars(grey: Pixels) -> tuple[int, int]:
    """The rows between a pair of bars. Bars are even and have straight edges, which a dark scene's shadows lack."""
    lit = (grey > _BLACK).mean(axis=1)
    rows = np.flatnonzero(lit > 0.02)
    height = len(grey)
    if len(rows) == 0:
        return 0, height
    top = int(rows[0])
    bottom = int(rows[-1]) + 1
    bar = min(top, height - bottom)
    if bar < 0.02 * height or bottom - top < 0.25 * height:
        return 0, height
    # A shadow may deepen one of the bars, so the thinner one sets both.
    edges = np.concatenate([lit[bar : bar + 3], lit[height - bar - 3 : height - bar]])
    return (bar, height - bar) if edges.max() > 0.5 else (0, height)


def model_input(image: Image.Image, framing: Framing, aspect: float | None = None) -> Pixels:
    """[side, side, 3]. `aspect` is width over height as shown, where the pixels are not square."""
    width, height = image.size
    box = (0.0, 0.0, float(width), float(height))
    if framing.centre_crop:
        aspect = aspect or width / height
        across = max(1 - 1 / aspect, 0) / 2
        down = max(1 - aspect, 0) / 2
        box = (width * across, height * down, width * (1 - across), height * (1 - down))
    return np.asarray(image.resize((framing.side, framing.side), framing.resample, box))


def thumbnail(image: Image.Image, *, approximate: bool = False) -> bytes:
    """A squashed square JPEG. Detailed pictures give up quality, which bounds the library's size."""
    square = image.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BILINEAR)
    for quality in _THUMBNAIL_QUALITIES:
        jpeg = io.BytesIO()
        square.save(jpeg, "JPEG", quality=quality, optimize=True, comment=_APPROXIMATE if approximate else b"")
        if jpeg.tell() <= _THUMBNAIL_BYTES:
            break
    return jpeg.getvalue()


def is_approximate(jpeg: bytes) -> bool:
    """Whether a thumbnail is of a frame that was decoded without those it refers to, and may be off in colour."""
    return Image.open(io.BytesIO(jpeg)).info.get("comment") == _APPROXIMATE


def shown_aspect(frame_size: tuple[int, int], box: Box) -> float:
    """Width over height of the part of a frame that lies in `box`."""
    left, top, right, bottom = box
    return frame_size[0] * (right - left) / (frame_size[1] * (bottom - top))
