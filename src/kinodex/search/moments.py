"""How far the moment around an anchor reaches, and how well it matches.

Where a scene ends is uncertain, so every span around the anchor is weighed: by how likely its samples are to belong
together, and by how well they match the query once pooled. The answer is the span expected to overlap the truth most.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.methods.scoring import query_weighted
from kinodex.search.windows import REACH, Windows
from kinodex.store.samples import SampleRows

# Neighbours this alike are as likely as not to be of one scene. Unrelated footage is near 0.55.
_EVEN_LIKENESS = 0.62
_LIKENESS_SLOPE = 20.0
_MOST_CERTAIN = 3.5
# A step of this much in the query's cosine halves the odds, and a bigger one soon ends the moment.
_HALVING_STEP = 0.04
_FAR_BETTER = 0.03
_MATCH_SHARPNESS = 60.0
_GAP_SECONDS = 0.05

_SLOTS = np.arange(2 * REACH + 1)
_FIRST, _LAST = np.array([(a, b) for a in range(REACH + 1) for b in range(REACH, a + REACH + 1)]).T
_MEMBERS = (_FIRST[:, None] <= _SLOTS) & (_LAST[:, None] >= _SLOTS)


@dataclass
class ScoredSpan:
    pass_id: int
    start_seconds: float
    end_seconds: float
    time_seconds: float
    score: float
    sample_id: int
    """The sample that matches best."""
    vector: Floats
    neighbours: SampleRows
    pooled: slice
    """Which of the `neighbours` its score comes from."""
    scene_score: float = 0.0
    """Where `score` is that of a whole video, this one's own."""
    rescored_by: float = 0.0

    @property
    def rows(self) -> SampleRows:
        return self.neighbours[self.pooled]


def scene_moments(windows: Windows) -> list[ScoredSpan]:
    """One for each anchor."""
    rows, at = windows.rows, windows.at
    starts, ends = rows.start_seconds[at[:, _FIRST]], rows.end_seconds[at[:, _LAST]]
    prior = np.exp(_log_odds_of_being_a_scene(windows)) * np.sqrt((ends - starts).clip(min=1e-3))
    prior *= windows.real[:, _FIRST] & windows.real[:, _LAST]
    # A span with a far better sample is that sample's moment, and must not swallow this one.
    own = windows.cosines - windows.penalties
    prior *= (own > own[:, REACH, None] + _FAR_BETTER).astype(float) @ _MEMBERS.T == 0
    matches = query_weighted(windows.cosines, windows.penalties, windows.gram, _MEMBERS).astype(float)
    posterior = prior / prior.sum(axis=1, keepdims=True) * np.exp(_MATCH_SHARPNESS * matches)
    shared = np.minimum(ends[:, :, None], ends[:, None]) - np.maximum(starts[:, :, None], starts[:, None])
    either = np.maximum(ends[:, :, None], ends[:, None]) - np.minimum(starts[:, :, None], starts[:, None])
    expected_overlap = (posterior[:, None] @ (shared / either.clip(min=1e-3)))[:, 0]
    spans = np.where(prior > 0, expected_overlap, -np.inf).argmax(axis=1)
    return _moments(windows, _MEMBERS[spans], np.log(posterior.sum(axis=1)) / _MATCH_SHARPNESS)


def video_moments(windows: Windows) -> list[ScoredSpan]:
    """The same spans, scored by everything within reach of the anchor: the whole of a short video."""
    pooled = query_weighted(windows.cosines, windows.penalties, windows.gram, windows.real[:, None])[:, 0]
    moments = scene_moments(windows)
    for moment, score, at in zip(moments, pooled.astype(float).round(5).tolist(), windows.at, strict=True):
        moment.scene_score, moment.score, moment.pooled = moment.score, score, slice(at.min(), at.max() + 1)
    return moments


def _log_odds_of_being_a_scene(windows: Windows) -> NDArray[np.float64]:
    """[anchors, spans]: every link inside the span holds, and those at its two ends break."""
    rows, at, real = windows.rows, windows.at, windows.real
    gram = np.where(real[:, :, None] & real[:, None], windows.gram, 0)
    # Editors cut away and back, so the best pair among three samples on each side counts as well as the adjacent one.
    across = np.stack([gram[:, max(i - 2, 0) : i + 1, i + 1 : i + 4].max(axis=(1, 2)) for i in _SLOTS[:-1]], axis=1)
    likeness = (np.diagonal(gram, 1, 1, 2) + across) / 2
    holds = np.minimum(_LIKENESS_SLOPE * (likeness - _EVEN_LIKENESS) + 0.5 - rows.cut[at[:, :-1]], _MOST_CERTAIN)
    holds -= np.log(2) * (np.diff(windows.cosines - windows.penalties) / _HALVING_STEP) ** 2
    touching = rows.start_seconds[at[:, 1:]] - rows.end_seconds[at[:, :-1]] < _GAP_SECONDS
    holds = np.where(real[:, 1:] & real[:, :-1] & touching, holds.clip(min=-30), -30)
    inside = np.pad(-np.logaddexp(0, -holds), ((0, 0), (1, 0))).cumsum(axis=1)
    # Beyond the window nothing is known, so the links there are taken to be like their neighbours.
    breaks = np.pad(-np.logaddexp(0, holds), ((0, 0), (1, 1)), mode="edge")
    return inside[:, _LAST] - inside[:, _FIRST] + breaks[:, _FIRST] + breaks[:, _LAST + 1]


def _moments(windows: Windows, members: NDArray[np.bool_], scores: NDArray[np.float64]) -> list[ScoredSpan]:
    rows = windows.rows
    # Rounded, so that repeats of one frame tie exactly wherever they fell in the batch.
    best = np.where(members, windows.cosines - windows.penalties, -np.inf).round(5).argmax(axis=1)
    moments = []
    for at, inside, slot, score in zip(windows.at, members, best, scores.round(5).tolist(), strict=True):
        span, row = at[inside], at[slot]
        start, end, time = rows.start_seconds[span[0]], rows.end_seconds[span[-1]], rows.time_seconds[row]
        times = float(start), float(end), float(time)
        pooled = slice(span[0], span[-1] + 1)
        moments.append(
            ScoredSpan(int(rows.pass_id[row]), *times, score, int(rows.id[row]), rows.vector[row], rows, pooled)
        )
    return moments
