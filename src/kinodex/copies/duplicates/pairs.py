"""Checks one of the library's videos against its candidate sources: from what is stored, and if need be by decoding."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import cv2
import numpy as np

from kinodex.copies.candidates.library_pairs import Clue
from kinodex.copies.query import views_of
from kinodex.copies.verify.matcher import Candidate, Matcher
from kinodex.copies.verify.sources import Sources, query_job
from kinodex.copies.verify.verdict import Match, covered_seconds
from kinodex.errors import UnreadableError
from kinodex.media.types import SIGNATURE_SIDE, GreyFrames
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.store.samples import Samples

_ENLARGED_SIDE = 64
_FRAME_SECONDS = 1 / 15
_DENSE_SECONDS = 0.45


def check_pairs(
    pass_id: int,
    path: str | None,
    clues: dict[int, list[Clue]],
    samples: Samples,
    sources: Sources,
    decoder: QueryDecoder,
) -> list[Match]:
    """The copies in one pass of the sources in `clues`. `path` is its file, if that is online."""
    leads = _leads(pass_id, [clue for some in clues.values() for clue in some], samples, sources)
    stored = Matcher(sources)
    for greys in _stored_greys(pass_id, sources):
        stored.begin(greys)
        stored.follow(_during(greys, leads))
    matches = [match for match in stored.matches() if match.is_copy]
    # Signatures are too coarse to show a crop or to be sure of the ends, and may be seconds apart.
    whole = sources.video(pass_id).duration - 0.5
    settled = {source for source in clues if covered_seconds(m for m in matches if m.pass_id == source) >= whole}
    if not path or not (open_sources := stored.placed - settled):
        return matches
    decoded = Matcher(sources)
    with suppress(UnreadableError):
        for chunk in decoder.chunks(query_job(path)):
            if chunk.greys and chunk.samples:
                decoded.begin(chunk.greys)
                views = views_of(chunk)
                decoded.follow(
                    lead._replace(copy_seconds=view.seconds, still=view.get_still)
                    for lead in _during(chunk.greys, leads)
                    if lead.pass_id in open_sources
                    for view in sorted(views, key=lambda view: abs(view.seconds - lead.copy_seconds))[:2]
                )
    better = [match for match in decoded.matches() if match.is_copy]
    return better + [match for match in matches if all(match.pass_id != other.pass_id for other in better)]


def _leads(pass_id: int, clues: list[Clue], samples: Samples, sources: Sources) -> list[Candidate]:
    ours, theirs = (samples.with_ids(np.array(ids)) for ids in list(zip(*clues, strict=True))[:2])
    columns = (ours.time_seconds, theirs.pass_id, theirs.id, theirs.start_seconds, theirs.end_seconds)
    return [
        Candidate(seconds, partial(sources.still, pass_id, clue.copy_sample), source, sample, start, end, clue.likeness)
        for clue, seconds, source, sample, start, end in zip(clues, *(c.tolist() for c in columns), strict=True)
    ]


def _during(greys: GreyFrames, leads: list[Candidate]) -> list[Candidate]:
    return [lead for lead in leads if greys.seconds[0] - 0.1 <= lead.copy_seconds <= greys.seconds[-1] + 0.1]


def _stored_greys(pass_id: int, sources: Sources) -> Iterator[GreyFrames]:
    """Signatures in place of frames, with those between close ones blended."""
    for seconds, cells in sources.tracks(pass_id):
        if len(seconds) < 2:
            continue
        between = np.arange(seconds[0], seconds[-1], _FRAME_SECONDS)
        # Rounding can put the last of them at the very end.
        before = np.searchsorted(seconds[:-1], between, side="right") - 1
        fresh = (np.diff(seconds)[before] < _DENSE_SECONDS) & (between - seconds[before] > _FRAME_SECONDS / 2)
        times = np.unique(np.append(seconds, between[fresh]))
        places = np.interp(times, seconds, np.arange(len(seconds)))
        low, share = places.astype(int), (places % 1).astype(np.float32)[:, None]
        blended = cells[low] * (1 - share) + cells[np.minimum(low + 1, len(cells) - 1)] * share
        small = blended.reshape(-1, SIGNATURE_SIDE, SIGNATURE_SIDE)
        frames = np.array([cv2.resize(frame, (_ENLARGED_SIDE,) * 2, interpolation=cv2.INTER_CUBIC) for frame in small])
        yield GreyFrames(times, frames.clip(0, 255).round().astype(np.uint8))
