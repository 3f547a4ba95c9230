"""The best moments or videos for a query: shortlist samples, score the spans around them, and list those."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import numpy as np

from kinodex.search.listing import Listing
from kinodex.search.moments import ScoredSpan, scene_spans, video_spans
from kinodex.search.order import ordered_spans
from kinodex.search.query import Query
from kinodex.search.windows import read_windows
from kinodex.store import Store
from kinodex.store.samples import Samples
from kinodex.store.vectors import VectorIndex
from kinodex.store.videos import Scope

_LEAST_SHORTLIST = 64
_SHORTLIST_PER_HIT = 6
_ANCHORS_PER_VIDEO = 3
_ANCHORS_AT_ONCE = 256
_MOST_ROUNDS = 8
_GROWING_ROUNDS = 2
_GROWTH = 4


def rank(
    index: VectorIndex,
    store: Store,
    query: Query,
    scope: Scope,
    k: int,
    *,
    by_video: bool,
    only_passes: list[int] | None = None,
) -> list[ScoredSpan]:
    count = max(_LEAST_SHORTLIST, _SHORTLIST_PER_HIT * k)
    content_of = cache(store.videos.content_of)
    candidates: list[ScoredSpan] = []
    seen: set[tuple[int, int]] = set()
    skipped_passes: list[int] = []
    for number in range(_MOST_ROUNDS):
        shortlists = index.nearest(query.probes(), count, scope, query.hubness_weight, skipped_passes, only_passes)
        places = dict.fromkeys(store.samples.places(np.concatenate(shortlists)))
        anchors = [anchor for anchor in places if anchor not in seen]
        seen.update(anchors)
        candidates += _spans_around(store.samples, query, anchors, by_video=by_video)
        # The same footage in several videos ties. Their content decides, not the order in which they were indexed.
        candidates.sort(key=lambda s: (-s.score, -s.scene_score, s.start_seconds, s.end_seconds, content_of(s.pass_id)))
        listing = Listing(store, query, k, by_video=by_video)
        for candidate in candidates:
            listing.offer(candidate)
        if listing.is_full or len(shortlists[0]) < count:
            break
        # One long take can fill a shortlist by itself. It is made longer, and then leaves out the videos already seen.
        if number < _GROWING_ROUNDS and not by_video:
            count *= _GROWTH
        else:
            skipped_passes = sorted({pass_id for pass_id, _ in seen})
    return listing.best()


def _spans_around(
    samples: Samples, query: Query, anchors: list[tuple[int, int]], *, by_video: bool
) -> Iterator[ScoredSpan]:
    if query.steps:
        yield from ordered_spans(samples, anchors, query)
        return
    if by_video:
        by_pass = defaultdict(list)
        for anchor in anchors:
            by_pass[anchor[0]].append(anchor)
        anchors = [anchor for best_first in by_pass.values() for anchor in best_first[:_ANCHORS_PER_VIDEO]]
    for first in range(0, len(anchors), _ANCHORS_AT_ONCE):
        windows = read_windows(samples, anchors[first : first + _ANCHORS_AT_ONCE], query)
        yield from video_spans(windows) if by_video else scene_spans(windows)
