"""The best moments for a query, with neighbours joined and look-alikes held back."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import numpy as np

from kinodex.search.moments import ScoredSpan, scene_moments, video_moments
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
_LOOK_ALIKE = 0.95
_SAME_SCENE, _SAME_SCORE = 0.85, 0.01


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
    samples, content_of = store.samples, cache(store.videos.content_of)
    candidates: list[ScoredSpan] = []
    distinct: list[ScoredSpan] = []
    spare: list[ScoredSpan] = []
    # A long video can fill a shortlist by itself, so further rounds look past the videos already seen.
    for _ in range(_MOST_ROUNDS):
        seen = sorted({moment.pass_id for moment in candidates})
        shortlists = index.nearest(query.probes(), count, scope, query.hubness_weight, seen, only_passes)
        anchors = list(dict.fromkeys(samples.places(np.concatenate(shortlists))))
        candidates += _rescore(samples, query, anchors, by_video=by_video)
        # The same footage in several videos ties. Their content decides, not the order in which they were indexed.
        candidates.sort(key=lambda m: (-m.score, -m.scene_score, m.start_seconds, m.end_seconds, content_of(m.pass_id)))
        distinct, spare = (_best_of_each(candidates), []) if by_video else _sort_out(candidates, k)
        if len(distinct) >= k or len(shortlists[0]) < count:
            break
    return sorted((distinct + spare)[:k], key=lambda moment: -moment.score)


def _rescore(samples: Samples, query: Query, anchors: list[tuple[int, int]], *, by_video: bool) -> Iterator[ScoredSpan]:
    if by_video:
        by_pass = defaultdict(list)
        for anchor in anchors:
            by_pass[anchor[0]].append(anchor)
        anchors = [anchor for best_first in by_pass.values() for anchor in best_first[:_ANCHORS_PER_VIDEO]]
    for first in range(0, len(anchors), _ANCHORS_AT_ONCE):
        windows = read_windows(samples, anchors[first : first + _ANCHORS_AT_ONCE], query)
        yield from video_moments(windows) if by_video else scene_moments(windows)


def _best_of_each(candidates: list[ScoredSpan]) -> list[ScoredSpan]:
    best: dict[int, ScoredSpan] = {}
    for moment in candidates:
        best.setdefault(moment.pass_id, moment)
    return list(best.values())


def _sort_out(candidates: list[ScoredSpan], k: int) -> tuple[list[ScoredSpan], list[ScoredSpan]]:
    """Moments that show something new, and look-alikes of them, which only fill a short list."""
    distinct: list[ScoredSpan] = []
    spare: list[ScoredSpan] = []
    shown = np.empty((k, len(candidates[0].vector) if candidates else 0), np.float32)
    by_pass: dict[int, list[ScoredSpan]] = defaultdict(list)
    for moment in candidates:
        siblings = by_pass[moment.pass_id]
        if _absorbed(moment, siblings) or len(distinct) == k:
            continue
        siblings.append(moment)
        if (shown[: len(distinct)] @ moment.vector > _LOOK_ALIKE).any():
            spare.append(moment)
        else:
            shown[len(distinct)] = moment.vector
            distinct.append(moment)
    return distinct, spare


def _absorbed(moment: ScoredSpan, siblings: list[ScoredSpan]) -> bool:
    """Whether it overlaps a better moment or carries one on. If it carries one on, that one grows."""
    touching = [s for s in siblings if s.start_seconds <= moment.end_seconds and moment.start_seconds <= s.end_seconds]
    if len(touching) == 1:
        better = touching[0]
        if better.vector @ moment.vector > _SAME_SCENE and better.score - moment.score < _SAME_SCORE:
            better.start_seconds = min(better.start_seconds, moment.start_seconds)
            better.end_seconds = max(better.end_seconds, moment.end_seconds)
            return True
    if any(s.start_seconds <= moment.time_seconds < s.end_seconds for s in touching):
        return True
    # Its best frame is its own, so it keeps the part around that.
    for better in touching:
        if better.end_seconds <= moment.time_seconds:
            moment.start_seconds = max(moment.start_seconds, better.end_seconds)
        else:
            moment.end_seconds = min(moment.end_seconds, better.start_seconds)
    return False
