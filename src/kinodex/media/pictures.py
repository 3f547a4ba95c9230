"""Still pictures: reading them, trimming black bars, and fitting them to a model."""

import io
import os

import numpy as np
from PIL import Image, ImageOps

from kinodex.arrays import Pixels
from kinodex.errors import UnreadableError
from kinodex.media.types import Box, Framing

THUMBNAIL_SIDE = 224
_THUMBNAIL_BYTES = 8000
_THUMBNAIL_QUALITIES = (70, 50, 35)
_WHOLE: Box = (0.0, 0.0, 1.0, 1.0)
_BLACK = 14
# Formats that Pillow reads by itself: EPS, for one, would start Ghostscript.
_FORMATS = ("AVIF", "BMP", "GIF", "HEIF", "JPEG", "JPEG2000", "PNG", "PPM", "PSD", "TIFF", "WEBP")


def read_picture(path: str | os.PathLike[str]) -> Image.Image:
    """A picture file as a viewer shows it."""
    import pillow_heif

    pillow_heif.register_heif_opener()
    try:
        with Image.open(path, formats=_FORMATS) as image:
            image.draft(None, (1024, 1024))
            return as_shown(image)
    except Image.UnidentifiedImageError as error:
        raise UnreadableError(f"{path} is not a picture. Give a JPEG, PNG, HEIC, WebP or TIFF file.") from error
    except (OSError, ValueError, EOFError, SyntaxError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or str(error).strip()
        raise UnreadableError(f"Cannot read the picture {path}: {reason}. Check the file.") from error


def as_shown(image: Image.Image) -> Image.Image:
    """Upright 8-bit RGB, with white behind whatever is transparent."""
    image = ImageOps.exif_transpose(image)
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
    top, bottom = int(rows[0]), int(rows[-1]) + 1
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
        across, down = max(1 - 1 / aspect, 0) / 2, max(1 - aspect, 0) / 2
        box = (width * across, height * down, width * (1 - across), height * (1 - down))
    return np.asarray(image.resize((framing.side, framing.side), framing.resample, box))


def thumbnail(image: Image.Image) -> bytes:
    """A squashed square JPEG. Detailed pictures give up quality, which bounds the library's size."""
    square = image.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BILINEAR)
    for quality in _THUMBNAIL_QUALITIES:
        jpeg = io.BytesIO()
        square.save(jpeg, "JPEG", quality=quality, optimize=True)
        if jpeg.tell() <= _THUMBNAIL_BYTES:
            break
    return jpeg.getvalue()


def shown_aspect(frame_size: tuple[int, int], box: Box) -> float:
    """Width over height of the part of a frame that lies in `box`."""
    left, top, right, bottom = box
    return frame_size[0] * (right - left) / (frame_size[1] * (bottom - top))
