"""Where in the library a video's footage comes from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from kinodex.copies.candidates.shortlist import Shortlist
from kinodex.copies.verify.geometry import Still
from kinodex.copies.verify.matcher import Candidate, Matcher
from kinodex.copies.verify.sources import Sources, query_job
from kinodex.errors import UnsuitableError
from kinodex.media.pictures import shown_aspect
from kinodex.media.types import Chunk, Sample
from kinodex.media.workers.query_decoder import QueryDecoder

_NEIGHBOURS = 12
_LEAST_SAMPLES, _SAMPLES_PER_SECOND = 6, 0.7
_VIEW_GAP_SECONDS = 10.0
_PARTS_OF_TALL = [(0, 0.3, 1, 0.7), (0, 0, 1, 0.5), (0, 0.5, 1, 1)]
_PARTS_OF_WIDE = [(0.2, 0.2, 0.8, 0.8), *((x, y, x + 0.55, y + 0.6) for x in (0, 0.45) for y in (0, 0.4))]


@dataclass(frozen=True)
class View:
    """A picture [height, width, 3] to look up, and the moment that it shows."""

    seconds: float
    still: Still
    image: Image.Image
    aspect: float

    def get_still(self) -> Still:
        return self.still


def find_matches(
    path: str, decoder: QueryDecoder, sources: Sources, shortlist: Shortlist, skip_passes: Sequence[int]
) -> Matcher:
    matcher, usable = Matcher(sources), False

    def leads(views: list[View]) -> Iterator[Candidate]:
        neighbours = shortlist.neighbours([(view.image, view.aspect) for view in views], _NEIGHBOURS, skip_passes)
        for view, (rows, likeness) in zip(views, neighbours, strict=True):
            columns = (rows.pass_id, rows.id, rows.start_seconds, rows.end_seconds, likeness)
            yield from (
                Candidate(view.seconds, view.get_still, *row)
                for row in zip(*(c.tolist() for c in columns), strict=True)
            )

    for chunk in decoder.chunks(query_job(path)):
        if chunk.greys and chunk.samples:
            usable = True
            matcher.begin(chunk.greys)
            views = views_of(chunk)
            matcher.follow(leads(views))
            if unexplained := _thinned([view for view in views if not matcher.is_explained(view.seconds)]):
                matcher.follow(leads([other for view in unexplained for other in _other_views(view)]))
    if not usable:
        raise UnsuitableError(f"Cannot match {path}: every frame is blank.")
    return matcher


def views_of(chunk: Chunk) -> list[View]:
    """Of the samples that last longest, if there are too many."""
    most = max(_LEAST_SAMPLES, round(_SAMPLES_PER_SECOND * (chunk.end_seconds - chunk.samples[0].start_seconds)))
    longest = sorted(chunk.samples, key=lambda sample: sample.start_seconds - sample.end_seconds)[:most]
    return [_view(sample, chunk) for sample in sorted(longest, key=lambda sample: sample.time_seconds)]


def _view(sample: Sample, chunk: Chunk) -> View:
    assert sample.picture is not None
    whole = Image.fromarray(sample.picture)
    left, top, right, bottom = (round(side) for side in np.array(sample.box) * (whole.size * 2))
    image, aspect = (
        whole.crop((left, top, right, bottom)),
        shown_aspect((chunk.info.width, chunk.info.height), sample.box),
    )
    return View(sample.time_seconds, Still(np.asarray(image.convert("L")), sample.box, aspect), image, aspect)


def _thinned(views: list[View]) -> list[View]:
    """The middle one of each few seconds."""
    groups: list[list[View]] = []
    for view in views:
        if groups and view.seconds - groups[-1][0].seconds < _VIEW_GAP_SECONDS:
            groups[-1].append(view)
        else:
            groups.append([view])
    return [group[len(group) // 2] for group in groups]


def _other_views(view: View) -> Iterator[View]:
    """For footage that is turned, or fills only part of the frame, which the model would not recognise as it is."""
    for turn in (Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_270, Image.Transpose.ROTATE_180):
        yield View(view.seconds, view.still, view.image.transpose(turn), view.aspect if turn == 3 else 1 / view.aspect)
    width, height = view.image.size
    for left, top, right, bottom in _PARTS_OF_TALL if view.aspect < 1 else _PARTS_OF_WIDE:
        part = view.image.crop((left * width, top * height, right * width, bottom * height))
        yield View(view.seconds, view.still, part, view.aspect * (right - left) / (bottom - top))
