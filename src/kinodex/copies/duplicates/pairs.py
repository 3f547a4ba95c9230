"""Checks one of the library's videos against its candidate sources: from what is stored, and if need be by decoding."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from kinodex.copies.candidates.library_pairs import SamplePair
from kinodex.copies.candidates.views import views_of
from kinodex.copies.segments import Segment, covered_seconds
from kinodex.copies.verify.matcher import Candidate, Matcher
from kinodex.copies.verify.sources import Sources, query_job
from kinodex.errors import UnreadableError
from kinodex.media.types import SIGNATURE_SIDE, GreyFrames
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.store.samples import Samples

# Signatures stand in for frames at this size and spacing. Finer only costs time.
_ENLARGED_SIDE = 64
_FRAME_SECONDS = 1 / 15
# Signatures that are further apart are not blended, since anything may have happened between them.
_DENSE_SECONDS = 0.45


def check_pairs(
    pass_id: int,
    path: str | None,
    alike: dict[int, list[SamplePair]],
    samples: Samples,
    sources: Sources,
    decoder: QueryDecoder,
) -> dict[int, list[Segment]]:
    """What one pass has copied from each of the sources in `alike`. `path` is its file, if that is online."""
    candidates = _candidates(pass_id, [pair for pairs in alike.values() for pair in pairs], samples, sources)
    stored = Matcher(sources, fills_gaps=False)
    for greys in _stored_greys(pass_id, sources):
        stored.begin(greys)
        stored.follow(_during(greys, candidates))
    found = _copied(stored, alike)
    # Signatures are too coarse to show a crop or to be sure of the ends, and may be seconds apart.
    seconds = sources.video(pass_id).duration
    unsettled = {source for source in stored.placed if covered_seconds(found[source], seconds) < seconds - 0.5}
    if path is None or not unsettled:
        return found
    decoded = Matcher(sources)
    with suppress(UnreadableError):
        for chunk in decoder.chunks(query_job(path)):
            if chunk.greys and chunk.samples:
                decoded.begin(chunk.greys)
                views = views_of(chunk)
                decoded.follow(
                    replace(candidate, copy_seconds=view.seconds, still=view.get_still)
                    for candidate in _during(chunk.greys, candidates)
                    if candidate.pass_id in unsettled
                    for view in sorted(views, key=lambda view: abs(view.seconds - candidate.copy_seconds))[:2]
                )
    return {source: better or found[source] for source, better in _copied(decoded, alike).items()}


def _copied(matcher: Matcher, passes: Collection[int]) -> dict[int, list[Segment]]:
    copies = [match for match in matcher.matches() if match.is_copy]
    return {source: [match.as_segment() for match in copies if match.pass_id == source] for source in passes}


def _candidates(pass_id: int, pairs: list[SamplePair], samples: Samples, sources: Sources) -> list[Candidate]:
    ours = samples.with_ids(np.array([pair.copy_sample for pair in pairs]))
    theirs = samples.with_ids(np.array([pair.source_sample for pair in pairs]))
    return [
        Candidate(
            copy_seconds=float(ours.time_seconds[at]),
            still=partial(sources.still, pass_id, pair.copy_sample),
            pass_id=int(theirs.pass_id[at]),
            sample_id=pair.source_sample,
            start_seconds=float(theirs.start_seconds[at]),
            end_seconds=float(theirs.end_seconds[at]),
            likeness=pair.likeness,
        )
        for at, pair in enumerate(pairs)
    ]


def _during(greys: GreyFrames, candidates: list[Candidate]) -> list[Candidate]:
    return [each for each in candidates if greys.seconds[0] - 0.1 <= each.copy_seconds <= greys.seconds[-1] + 0.1]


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
        positions = np.interp(times, seconds, np.arange(len(seconds)))
        low = positions.astype(int)
        share = (positions % 1).astype(np.float32)[:, None]
        blended = cells[low] * (1 - share) + cells[np.minimum(low + 1, len(cells) - 1)] * share
        small = blended.reshape(-1, SIGNATURE_SIDE, SIGNATURE_SIDE)
        frames = np.array([cv2.resize(frame, (_ENLARGED_SIDE,) * 2, interpolation=cv2.INTER_CUBIC) for frame in small])
        yield GreyFrames(times, frames.clip(0, 255).round().astype(np.uint8))
