"""The moments inside one long shot: the spans where the query stands out from the rest of it.

A shot's scores differ by little more than their noise, so no one span can be trusted. Each is weighed by how well a
step up at its start and down at its end explains the scores, and by how usual its length is for an action.
The answer is the span that is expected to overlap the truth most.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.media.types import LONG_SHOT_SECONDS, SHORTEST_TAKE_SECONDS
from kinodex.search.moments import ScoredSpan, overlaps
from kinodex.search.shots import shot_around
from kinodex.search.windows import REACH
from kinodex.store.samples import SampleRows, Samples

CONTEXT = 40
"""Samples on either side. A longer shot is taken in parts."""
# A short video is narrowed only if it is one view throughout, and sampled finely enough.
_ONE_VIEW = 0.85
_LEAST_SHORT_TAKE_SAMPLES = 3
# Scores that range over less than this show nothing, and the shot is one hit.
_FLAT_SCORES = 0.008
# Scores this far apart in time count as separate evidence.
_EVIDENCE_SECONDS = 3.0
# Even a clean step leaves this much unexplained, which keeps a few samples from being certain.
_UNEXPLAINED = 0.05
# Lengths are log-normal about this, or this share of a shorter shot. Longer suits loose overlap, shorter suits tight.
_USUAL_SECONDS = 9.0
_USUAL_SHARE = 0.35
_LENGTH_SPREAD = 0.5
_LEAST_LOG_PRIOR = -4.0
# A shot's ends cut short whatever was going on, so more moments touch them.
_EDGE_ODDS = 2.0
_WEIGHED_SPANS = 96
# A further moment must rise this share as far above the shot's median as the first did.
_FURTHER_SHARE = 0.6


def long_shot_of(samples: Samples, span: ScoredSpan) -> SampleRows | None:
    """The shot that the span's best sample lies in, if it is long enough to hold several moments."""
    at = int(np.flatnonzero(span.neighbours.id == span.sample_id)[0])
    position = int(span.neighbours.position[at])
    first = max(at - REACH, 0)
    near = span.neighbours[first : at + REACH + 1]
    shot = near[shot_around(near, at - first)]
    if len(shot) < 2:
        return None
    if shot.id[0] == near.id[0] or shot.id[-1] == near.id[-1] or _seconds(shot) >= LONG_SHOT_SECONDS:
        near = samples.between([(span.pass_id, position - CONTEXT, position + CONTEXT)])
        shot = near[shot_around(near, position - int(near.position[0]))]
    if _seconds(shot) >= LONG_SHOT_SECONDS:
        return shot
    is_take = len(shot) >= _LEAST_SHORT_TAKE_SAMPLES and len(shot) == samples.count(span.pass_id)
    if is_take and _seconds(shot) >= SHORTEST_TAKE_SECONDS and (shot.vector @ shot.vector.T).min() > _ONE_VIEW:
        return shot
    return None


def standing_out(shot: SampleRows, scores: Floats) -> Iterator[slice]:
    """Spans that do not touch, the likeliest first. None if the query matches all of the shot alike."""
    if np.ptp(scores) < _FLAT_SCORES:
        return
    edges = np.append(shot.start_seconds, shot.end_seconds[-1])
    firsts, stops = np.triu_indices(len(edges), 1)
    log_weights = _log_likelihoods(np.diff(edges), scores, firsts, stops) + _log_priors(edges, firsts, stops)
    median = float(np.median(scores))
    least_rise = None
    while len(firsts):
        likely = np.argsort(-log_weights, kind="stable")[:_WEIGHED_SPANS]
        weights = np.exp(log_weights[likely] - log_weights[likely[0]])
        best = likely[(weights @ overlaps(edges[firsts[likely]], edges[stops[likely]])).argmax()]
        span = slice(int(firsts[best]), int(stops[best]))
        rise = float(scores[span].mean()) - median
        if least_rise is None:
            least_rise = max(_FURTHER_SHARE * rise, _FLAT_SCORES)
        elif rise < least_rise:
            return
        yield span
        apart = (stops < span.start) | (firsts > span.stop)
        firsts, stops, log_weights = firsts[apart], stops[apart], log_weights[apart]


def _log_likelihoods(
    seconds: NDArray[np.float64], scores: Floats, firsts: NDArray[np.intp], stops: NDArray[np.intp]
) -> NDArray[np.float64]:
    """The likelihood ratio of a step in the mean against none, from the scores' correlation with being in the span."""
    shares = seconds.clip(min=1e-3) / seconds.clip(min=1e-3).sum()
    centred = scores - shares @ scores
    totals = np.append(0, (shares * centred).cumsum()) / np.sqrt(shares @ centred**2)
    elapsed = np.append(0, shares.cumsum())
    inside = elapsed[stops] - elapsed[firsts]
    correlations = (totals[stops] - totals[firsts]) / np.sqrt((inside * (1 - inside)).clip(min=1e-6))
    observations = seconds.sum() / _EVIDENCE_SECONDS
    return -np.sign(correlations) * observations / 2 * np.log(1 - (1 - _UNEXPLAINED) * correlations.clip(-1, 1) ** 2)


def _log_priors(edges: NDArray[np.float64], firsts: NDArray[np.intp], stops: NDArray[np.intp]) -> NDArray[np.float64]:
    usual_seconds = min(_USUAL_SECONDS, _USUAL_SHARE * (edges[-1] - edges[0]))
    log_lengths = np.log((edges[stops] - edges[firsts]).clip(min=1e-3) / usual_seconds)
    by_length = (-0.5 * (log_lengths / _LENGTH_SPREAD) ** 2).clip(min=_LEAST_LOG_PRIOR) - log_lengths.clip(min=-1)
    return by_length + np.log(_EDGE_ODDS) * ((firsts == 0) | (stops == len(edges) - 1))


def _seconds(shot: SampleRows) -> float:
    return float(shot.end_seconds[-1] - shot.start_seconds[0])
