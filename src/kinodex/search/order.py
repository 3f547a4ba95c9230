"""Spans that show a query's steps one after another, found by dynamic programming over the samples near each anchor."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.indexing.cuts import cuts_between
from kinodex.media.types import LONG_SHOT_SECONDS
from kinodex.search.background import Background
from kinodex.search.moments import ScoredSpan, span_of
from kinodex.search.query import Query
from kinodex.search.windows import read_around
from kinodex.store.samples import SampleRows, Samples

# Samples on either side of an anchor: a minute or two.
_REACH = 24
# In score. Time between steps costs a little, so that of two ways to match, the closer wins.
_COST_PER_SECOND = 0.0002
# Where order was asked for, one frame is a poor match for two steps. In a paragraph, moving on must earn its place.
_STAYING_COST = 0.01
_MOVING_COST = 0.007
_WEAKEST_SHARE = 0.5
# In standard deviations of chance: about so much stands out by luck, and no sentence counts for nothing.
_LUCKY_DEVIATIONS = 1.0
_LEAST_DEVIATIONS = 0.2
# The span grows over neighbours that match its first or last step this nearly as well.
_AS_GOOD = 0.02


def with_weights(query: Query, best_scores: Floats, background: Background) -> Query:
    """A paragraph's sentences count by how far their best scores stand out, since many describe nothing to be seen."""
    assert query.steps
    levels = np.array([background.sentence_level(direction) for direction in query.steps.directions])
    rises = ((best_scores - levels) / background.card.chance_spread - _LUCKY_DEVIATIONS).clip(min=_LEAST_DEVIATIONS)
    weights = (rises**2 / (rises**2).sum()).astype(np.float32)
    return replace(query, steps=replace(query.steps, weights=weights))


def ordered_spans(samples: Samples, anchors: Sequence[tuple[int, int]], query: Query) -> Iterator[ScoredSpan]:
    assert query.steps
    if not anchors:
        return
    everything = read_around(samples, anchors, _REACH)
    keys = (everything.pass_id << 32) + everything.position
    bounds = [0, *(np.flatnonzero(np.diff(keys) != 1) + 1).tolist(), len(keys)]
    all_scores = query.step_directions @ everything.vector.T - query.penalties(everything)
    if query.unwanted:
        all_scores[:, query.unwanted.shown_in(everything)] = -np.inf
    weighted = all_scores * query.steps.weights[:, None]
    for first, stop in pairwise(bounds):
        rows = everything[first:stop]
        scores = all_scores[:, first:stop]
        totals, chains = _best_chains(rows, weighted[:, first:stop], is_explicit=query.steps.is_explicit)
        # A paragraph's first or last sentence may describe nothing, and then any shot matches it as well as another.
        growing = scores if query.steps.is_explicit else weighted[:, first:stop].sum(axis=0, keepdims=True)
        cuts = cuts_between(rows)
        taken = ~np.isfinite(totals)
        for last in np.argsort(-totals.round(5), kind="stable"):
            chain = chains[:, last]
            if taken[chain[0] : last + 1].any():
                continue
            start = _grown(rows, cuts, taken, growing[0], chain[0], -1)
            end = _grown(rows, cuts, taken, growing[-1], last, 1)
            taken[start : end + 1] = True
            score = float(totals[last])
            if query.steps.is_explicit:
                # One step that is missing must not be made up for by another that is very clear.
                steps = scores[np.arange(len(chain)), chain]
                score -= _WEAKEST_SHARE * float(steps.mean() - steps.min())
            yield span_of(rows, slice(start, end + 1), best=chain[np.argmax(query.steps.weights)], score=score)


def _best_chains(rows: SampleRows, scores: Floats, *, is_explicit: bool) -> tuple[Floats, NDArray[np.intp]]:
    """For each sample, the best total of a chain that ends there [samples], and that chain [steps, samples]."""
    staying_cost, moving_cost = (_STAYING_COST, 0.0) if is_explicit else (0.0, _MOVING_COST)
    places = np.arange(len(rows))
    totals = scores[0]
    chains = places[None]
    for step_scores in scores[1:]:
        leaving = totals + _COST_PER_SECOND * rows.end_seconds
        best_so_far = np.maximum.accumulate(leaving)
        best_place = np.maximum.accumulate(np.where(leaving == best_so_far, places, 0))
        moved = np.append(-np.inf, best_so_far[:-1]) - _COST_PER_SECOND * rows.start_seconds - moving_cost
        stayed = totals - staying_cost
        origins = np.where(moved > stayed, np.append(0, best_place[:-1]), places)
        totals = np.maximum(moved, stayed) + step_scores
        chains = np.vstack([chains[:, origins], places])
    return totals, chains


def _grown(
    rows: SampleRows, cuts: NDArray[np.bool_], taken: NDArray[np.bool_], scores: Floats, at: int, way: int
) -> int:
    """The furthest sample in one direction that still belongs to the step at `at`."""
    edge = int(at)
    while 0 <= edge + way < len(rows) and not taken[edge + way]:
        following = edge + way
        is_near = abs(rows.time_seconds[following] - rows.time_seconds[at]) < LONG_SHOT_SECONDS / 2
        in_same_shot = not cuts[min(edge, following)]
        if not ((in_same_shot and is_near) or scores[following] > scores[at] - _AS_GOOD):
            break
        edge = following
    return edge
