"""How far the moment around an anchor reaches, and how well it matches.

Where a scene ends is uncertain, so every span around the anchor is weighed: by how likely its samples are to belong
together, and by how well they match the query once pooled. The answer is the span expected to overlap the truth most.
"""

from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.indexing.cuts import GAP_SECONDS, shot_numbers
from kinodex.media.types import LONG_SHOT_SECONDS
from kinodex.methods.scoring import query_weighted
from kinodex.search.windows import REACH, Windows
from kinodex.store.samples import SampleRows

# Neighbours this alike are as likely as not to be of one scene. Unrelated footage is near 0.55.
_EVEN_LIKENESS = 0.6
_LIKENESS_SLOPE = 20.0
_MOST_CERTAIN = 3.5
_IMPOSSIBLE = -30.0
# A step of this much in the query's cosine halves the odds, and a bigger one soon ends the moment.
_HALVING_STEP = 0.06
_FAR_BETTER = 0.03
# A span crosses a cut only to a shot that scores within this of the anchor. Less splits scenes; more joins others.
_ABOUT_BOTH = 0.06
_PICTURE_ABOUT_BOTH = 0.015
# A shot that is less like the anchor than this must be a match in its own right.
_OTHER_SCENE = 0.65
_MATCH_SHARPNESS = 60.0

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
    shot: tuple[float, float] | None = None
    """The start and end of the long shot that it was narrowed from."""
    same_in: set[int] = field(default_factory=set)
    """The passes over other videos that hold the same footage."""

    @property
    def rows(self) -> SampleRows:
        return self.neighbours[self.pooled]


def span_of(rows: SampleRows, part: slice, *, best: int, score: float) -> ScoredSpan:
    return ScoredSpan(
        pass_id=int(rows.pass_id[best]),
        start_seconds=float(rows.start_seconds[part.start]),
        end_seconds=float(rows.end_seconds[part.stop - 1]),
        time_seconds=float(rows.time_seconds[best]),
        score=round(score, 5),
        sample_id=int(rows.id[best]),
        vector=rows.vector[best],
        neighbours=rows,
        pooled=part,
    )


def holds_any(span: ScoredSpan, marked: SampleRows | None, *, by_video: bool) -> bool:
    if not marked:
        return False
    inside = (span.start_seconds <= marked.time_seconds) & (marked.time_seconds <= span.end_seconds)
    is_there = inside | (marked.id == span.sample_id) | by_video
    return bool((is_there & np.isin(marked.pass_id, [span.pass_id, *span.same_in])).any())


def overlaps(starts: NDArray[np.float64], ends: NDArray[np.float64]) -> NDArray[np.float64]:
    """The IoU of every two of [..., spans], as [..., spans, spans]."""
    shared = np.minimum(ends[..., None], ends[..., None, :]) - np.maximum(starts[..., None], starts[..., None, :])
    lengths = ends - starts
    shared = shared.clip(min=0)
    return shared / (lengths[..., None] + lengths[..., None, :] - shared).clip(min=1e-3)


def scene_spans(windows: Windows) -> list[ScoredSpan]:
    """One for each anchor that shows nothing unwanted.

    Where a span's best sample is in another shot, its anchor gets a second span, in which it is the best. The first is
    folded into the better shot's hit, which may not reach as far as the anchor.
    """
    windows = windows[~windows.unwanted[:, REACH]]
    spans = _likeliest_spans(windows, _FAR_BETTER)
    shots = shot_numbers(windows.rows)
    shot_of = dict(zip(windows.rows.id.tolist(), shots.tolist(), strict=True))
    is_outshone = shots[windows.at[:, REACH]] != [shot_of[span.sample_id] for span in spans]
    return spans + _likeliest_spans(windows[is_outshone], far_better=0)


def video_spans(windows: Windows) -> list[ScoredSpan]:
    """The same spans, scored by everything within reach of the anchor: the whole of a short video."""
    pooled = query_weighted(windows.cosines, windows.penalties, windows.gram, windows.real[:, None])[:, 0]
    spans = _likeliest_spans(windows, _FAR_BETTER)
    for span, score, at in zip(spans, pooled.astype(float).round(5).tolist(), windows.at, strict=True):
        span.scene_score = span.score
        span.score = score
        span.pooled = slice(at.min(), at.max() + 1)
    return list(compress(spans, windows.unwanted.sum(axis=1) == 0))


def _likeliest_spans(windows: Windows, far_better: float) -> list[ScoredSpan]:
    rows = windows.rows
    starts = rows.start_seconds[windows.at[:, _FIRST]]
    ends = rows.end_seconds[windows.at[:, _LAST]]
    prior = np.exp(_log_odds_of_being_a_scene(windows)) * np.sqrt((ends - starts).clip(min=1e-3))
    prior *= windows.real[:, _FIRST] & windows.real[:, _LAST]
    # A span with a far better sample is that sample's moment, and must not swallow this one.
    prior *= _spans_free_of(windows.scores > windows.scores[:, REACH, None] + far_better)
    matches = query_weighted(windows.cosines, windows.penalties, windows.gram, _MEMBERS).astype(float)
    posterior = prior / prior.sum(axis=1, keepdims=True) * np.exp(_MATCH_SHARPNESS * matches)
    expected_overlap = (posterior[:, None] @ overlaps(starts, ends))[:, 0]
    allowed = (prior > 0) & _spans_free_of(_off_topic(windows) | windows.unwanted)
    chosen = np.where(allowed, expected_overlap, -np.inf).argmax(axis=1)
    scores = np.log(posterior.sum(axis=1)) / _MATCH_SHARPNESS
    # Rounded, so that repeats of one frame tie exactly wherever they fell in the batch.
    best_slots = np.where(_MEMBERS[chosen], windows.scores, -np.inf).round(5).argmax(axis=1)
    return [
        span_of(rows, slice(at[_FIRST[span]], at[_LAST[span]] + 1), best=at[slot], score=score)
        for at, span, slot, score in zip(windows.at, chosen, best_slots, scores.tolist(), strict=True)
    ]


def _spans_free_of(flagged: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """From [anchors, slots] to [anchors, spans]. The anchor itself is in every span, and does not count."""
    return (flagged & (_SLOTS != REACH)).astype(np.float32) @ _MEMBERS.T == 0


def _off_topic(windows: Windows) -> NDArray[np.bool_]:
    """[anchors, slots]: those in a shot that the query is not about."""
    numbers = shot_numbers(windows.rows)
    shots = numbers[windows.at]
    in_same_shot = shots[:, :, None] == shots[:, None]
    best_of_shot = np.where(in_same_shot, windows.scores[:, None], -np.inf).max(axis=2)
    margin = _PICTURE_ABOUT_BOTH if windows.query.words is None else _ABOUT_BOTH
    far_worse = best_of_shot < windows.scores[:, REACH, None] - margin
    is_other_scene = np.where(in_same_shot, windows.gram[:, None, REACH], -np.inf).max(axis=2) < _OTHER_SCENE
    # A long shot has moments of its own, and is never taken in whole by a neighbour.
    seconds = np.bincount(numbers, windows.rows.end_seconds - windows.rows.start_seconds)[shots]
    is_other_long_shot = (seconds >= LONG_SHOT_SECONDS) & ~in_same_shot[:, REACH]
    return far_worse | is_other_long_shot | (is_other_scene & (best_of_shot < windows.query.least_match))


def _log_odds_of_being_a_scene(windows: Windows) -> NDArray[np.float64]:
    """[anchors, spans]: every link inside the span holds, and those at its two ends break."""
    rows = windows.rows
    at = windows.at
    real = windows.real
    gram = np.where(real[:, :, None] & real[:, None], windows.gram, 0)
    # Editors cut away and back, so the best pair among three samples on each side counts as well as the adjacent one.
    across = np.stack([gram[:, max(i - 2, 0) : i + 1, i + 1 : i + 4].max(axis=(1, 2)) for i in _SLOTS[:-1]], axis=1)
    likeness = (np.diagonal(gram, 1, 1, 2) + across) / 2
    holds = np.minimum(_LIKENESS_SLOPE * (likeness - _EVEN_LIKENESS) + 0.5 - rows.cut[at[:, :-1]], _MOST_CERTAIN)
    holds -= np.log(2) * (np.diff(windows.scores) / _HALVING_STEP) ** 2
    touching = rows.start_seconds[at[:, 1:]] - rows.end_seconds[at[:, :-1]] < GAP_SECONDS
    holds = np.where(real[:, 1:] & real[:, :-1] & touching, holds.clip(min=_IMPOSSIBLE), _IMPOSSIBLE)
    inside = np.pad(-np.logaddexp(0, -holds), ((0, 0), (1, 0))).cumsum(axis=1)
    # Beyond the window nothing is known, so the links there are taken to be like their neighbours.
    breaks = np.pad(-np.logaddexp(0, holds), ((0, 0), (1, 1)), mode="edge")
    return inside[:, _LAST] - inside[:, _FIRST] + breaks[:, _FIRST] + breaks[:, _LAST + 1]
