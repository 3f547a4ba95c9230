"""The pictures of a query that are looked up in the library."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from kinodex.copies.verify.geometry import Still
from kinodex.media.pictures import shown_aspect
from kinodex.media.types import Chunk, Sample

# Views of a chunk: for each second, and at least. Each costs a run of the encoder, and fewer miss short inserts.
_VIEWS_PER_SECOND = 0.7
_LEAST_VIEWS = 6
# What nothing explains is turned and cut up once in so long, at six to eight more runs of the encoder.
_VARIANT_GAP_SECONDS = 10.0
_PARTS_OF_TALL = [(0, 0.3, 1, 0.7), (0, 0, 1, 0.5), (0, 0.5, 1, 1)]
_PARTS_OF_WIDE = [(0.2, 0.2, 0.8, 0.8), *((x, y, x + 0.55, y + 0.6) for x in (0, 0.45) for y in (0, 0.4))]


@dataclass(frozen=True, kw_only=True)
class View:
    """A picture to look up, and the moment that it shows."""

    seconds: float
    still: Still
    image: Image.Image
    aspect: float

    def get_still(self) -> Still:
        return self.still


def views_of(chunk: Chunk) -> list[View]:
    """Of the samples that last longest, if there are too many."""
    most = max(_LEAST_VIEWS, round(_VIEWS_PER_SECOND * (chunk.end_seconds - chunk.samples[0].start_seconds)))
    longest = sorted(chunk.samples, key=lambda sample: sample.start_seconds - sample.end_seconds)[:most]
    return [_view(sample, chunk) for sample in sorted(longest, key=lambda sample: sample.time_seconds)]


def variants(views: list[View]) -> list[View]:
    """For footage that is turned, or fills only part of the frame, which the model would not recognise as it is."""
    groups: list[list[View]] = []
    for view in views:
        if groups and view.seconds - groups[-1][0].seconds < _VARIANT_GAP_SECONDS:
            groups[-1].append(view)
        else:
            groups.append([view])
    return [variant for group in groups for variant in _variants(group[len(group) // 2])]


def _view(sample: Sample, chunk: Chunk) -> View:
    assert sample.picture is not None
    whole = Image.fromarray(sample.picture)
    left, top, right, bottom = (round(side) for side in np.array(sample.box) * (whole.size * 2))
    image = whole.crop((left, top, right, bottom))
    aspect = shown_aspect((chunk.info.width, chunk.info.height), sample.box)
    still = Still(grey=np.asarray(image.convert("L")), box=sample.box, aspect=aspect)
    return View(seconds=sample.time_seconds, still=still, image=image, aspect=aspect)


def _variants(view: View) -> Iterator[View]:
    for turn in (Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_270):
        yield replace(view, image=view.image.transpose(turn), aspect=1 / view.aspect)
    yield replace(view, image=view.image.transpose(Image.Transpose.ROTATE_180))
    width, height = view.image.size
    for left, top, right, bottom in _PARTS_OF_TALL if view.aspect < 1 else _PARTS_OF_WIDE:
        part = view.image.crop((left * width, top * height, right * width, bottom * height))
        yield replace(view, image=part, aspect=view.aspect * (right - left) / (bottom - top))
