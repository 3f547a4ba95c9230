"""Edited copies of a video's frames, made to learn from where nobody has labelled any."""

import io
from collections.abc import Callable, Sequence
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

Edit = Callable[[Image.Image, Random, Image.Image], Image.Image]
"""From a frame, the same random numbers for each frame of a video, and a picture from an unrelated video."""


def _box(image: Image.Image, rng: Random, least_share: float, most_share: float) -> tuple[int, int, int, int]:
    width, height = (round(side * rng.uniform(least_share, most_share)) for side in image.size)
    left = rng.randint(0, image.width - width)
    top = rng.randint(0, image.height - height)
    return left, top, left + width, top + height


def _colour(rng: Random) -> tuple[int, int, int]:
    return rng.randrange(256), rng.randrange(256), rng.randrange(256)


def _placed(image: Image.Image, rng: Random, background: Image.Image) -> Image.Image:
    left, top, right, bottom = _box(image, rng, 0.5, 0.9)
    canvas = background.resize(image.size)
    canvas.paste(image.resize((right - left, bottom - top)), (left, top))
    return canvas


def _compressed(image: Image.Image, rng: Random, _: Image.Image) -> Image.Image:
    jpeg = io.BytesIO()
    shrink = rng.uniform(0.25, 0.6)
    ImageOps.scale(image, shrink).save(jpeg, "JPEG", quality=rng.randint(8, 40))
    return Image.open(jpeg).resize(image.size)


def _graded(image: Image.Image, rng: Random, _: Image.Image) -> Image.Image:
    for enhancer, low, high in (
        (ImageEnhance.Color, 0, 2),
        (ImageEnhance.Contrast, 0.6, 1.6),
        (ImageEnhance.Brightness, 0.6, 1.4),
    ):
        image = enhancer(image).enhance(rng.uniform(low, high))
    return image


def _captioned(image: Image.Image, rng: Random, _: Image.Image) -> Image.Image:
    marked = image.copy()
    box = _box(image, rng, 0.15, 0.5)
    draw = ImageDraw.Draw(marked)
    draw.rectangle(box, _colour(rng))
    words = "".join(rng.choices("ABCDEFGHIKLMNOPRSTUVW  ", k=14))
    draw.text((5, box[1]), words, _colour(rng), font_size=24)
    return marked


def _noisy(image: Image.Image, rng: Random, _: Image.Image) -> Image.Image:
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 2.5))))
    noise = np.random.default_rng(rng.randrange(2**32)).normal(0, rng.uniform(4, 16), pixels.shape)
    return Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))


TRAINING_EDITS: tuple[Edit, ...] = (
    lambda image, rng, _: image.crop(_box(image, rng, 0.55, 0.95)).resize(image.size),
    lambda image, rng, _: ImageOps.mirror(image),
    lambda image, rng, _: _placed(image, rng, Image.new("RGB", (1, 1), _colour(rng))),
    lambda image, rng, _: image.rotate(rng.choice((90, 270))),
    _compressed,
    _graded,
    _captioned,
)
HELD_OUT_EDITS: tuple[Edit, ...] = (
    lambda image, rng, other: _placed(image, rng, other),
    lambda image, rng, _: image.rotate(rng.uniform(-25, 25), Image.Resampling.BILINEAR),
    lambda image, rng, other: Image.blend(image, other.resize(image.size), rng.uniform(0.2, 0.4)),
    lambda image, rng, _: ImageOps.posterize(image, 2),
    _noisy,
)


def edited_copy(
    frames: Sequence[Image.Image], edits: Sequence[Edit], rng: Random, other: Image.Image
) -> list[Image.Image]:
    """Most of the frames, through one to three of the edits."""
    length = rng.randint(round(0.6 * len(frames)) or 1, len(frames))
    first = rng.randint(0, len(frames) - length)
    copy = list(frames[first : first + length])
    for edit in rng.sample(list(edits), rng.randint(1, 3)):
        seed = rng.random()
        copy = [edit(frame, Random(seed), other) for frame in copy]
    return copy
