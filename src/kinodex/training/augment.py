"""RandAugment (Cubuk et al. 2020), with the same operations on every frame of a clip."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from random import Random

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from kinodex.arrays import Pixels
from kinodex.cores import usable_cores
from kinodex.training.repeats import without_repeats

_COUNT = 4
_MAGNITUDE = 0.7
_DEVIATION = 0.05
_CHANCE = 0.5
Operation = Callable[[Image.Image, float], Image.Image]


def _affine(matrix: Callable[[float, int], tuple[float, ...]]) -> Operation:
    return lambda image, amount: image.transform(
        image.size, Image.Transform.AFFINE, matrix(amount, image.width), Image.Resampling.BILINEAR, fillcolor="gray"
    )


def _enhance(kind: Callable) -> Operation:
    return lambda image, amount: kind(image).enhance(1 + 0.9 * amount)


# Amounts run from -1 to 1.
_OPERATIONS: list[Operation] = [
    lambda image, _: ImageOps.autocontrast(image),
    lambda image, _: ImageOps.equalize(image),
    lambda image, amount: image.rotate(30 * amount, Image.Resampling.BILINEAR, fillcolor="gray"),
    lambda image, amount: ImageOps.posterize(image, 8 - int(4 * abs(amount))),
    lambda image, amount: ImageOps.solarize(image, 256 - int(128 * abs(amount))),
    *map(_enhance, (ImageEnhance.Color, ImageEnhance.Contrast, ImageEnhance.Brightness, ImageEnhance.Sharpness)),
    _affine(lambda amount, _: (1, 0.3 * amount, 0, 0, 1, 0)),
    _affine(lambda amount, _: (1, 0, 0, 0.3 * amount, 1, 0)),
    _affine(lambda amount, side: (1, 0, 0.3 * amount * side, 0, 1, 0)),
    _affine(lambda amount, side: (1, 0, 0, 0, 1, 0.3 * amount * side)),
]


def augmented(clips: Sequence[Sequence[Pixels]], rng: Random) -> list[list[Pixels]]:
    """On every core, or a GPU would spend most of a step waiting."""
    own_rngs = [Random(rng.random()) for _ in clips]
    with ThreadPoolExecutor(usable_cores()) as threads:
        return list(threads.map(_augmented_clip, clips, own_rngs))


def _augmented_clip(clip: Sequence[Pixels], rng: Random) -> list[Pixels]:
    distinct, places = without_repeats(clip)
    images = [Image.fromarray(frame) for frame in distinct]
    for operation in rng.choices(_OPERATIONS, k=_COUNT):
        amount = rng.choice((-1, 1)) * min(rng.gauss(_MAGNITUDE, _DEVIATION), 1)
        if rng.random() < _CHANCE:
            images = [operation(image, amount) for image in images]
    frames = [np.asarray(image) for image in images]
    return [frames[place] for place in places]
