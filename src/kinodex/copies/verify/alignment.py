"""From a guess at the transform to the stretch of a source that a copy shows, and the evidence for it."""

from dataclasses import dataclass

import numpy as np

from kinodex.arrays import Floats
from kinodex.copies.verify.geometry import Transform
from kinodex.copies.verify.motion import Comparison, Steps, TimeMapping, Track
from kinodex.copies.verify.projection import Mask, project, refined, standardised, visible_cells
from kinodex.media.types import GreyFrames

FASTEST = 2.1
_OTHER_SPEEDS = np.append(2 ** (np.delete(np.arange(-8, 9), 8) / 8), -1.0)
_LEAST_CELLS = 24
_PROBE_SECONDS = 2.0
_PROBE_STEPS = 16
_RIVAL_LINES = 3
_EVEN_AGREEMENT = 0.4
_HOPELESS, _CONVINCING = 0.2, 0.75
_SAME_PICTURE = 0.6
_COVERED_LEVELS = 18.0
_REFINING_FRAMES = 10
_MARGIN = np.pad(np.zeros((10, 10), bool), 3, constant_values=True).ravel()
_BADGE_CELLS = 10
_FLAT_LEVELS = 2


@dataclass(frozen=True)
class Alignment:
    transform: Transform
    line: TimeMapping
    copy_start: float
    copy_end: float
    moving_seconds: float
    """For how long something moves."""
    agreement: float
    """How well that movement agrees, up to 1."""
    contrary_seconds: float
    """For how long, next to this stretch, the scene is the same but moves differently."""
    covered_share: float
    """How much of the source's movement is hidden by something laid over the copy."""
    badge_share: float
    """How much of it lies in a few cells near the edge, as with a burnt-in clock or a channel's logo."""
    plain_share: float
    """How much of the source's picture is one flat tone, as behind a title."""

    @property
    def may_carry_on(self) -> bool:
        """Whether its movement agrees, or there is too little of it to tell."""
        return self.agreement > 0.5 or self.moving_seconds < 0.5


def align(
    source: Track,
    greys: GreyFrames,
    transform: Transform,
    anchor: float,
    within: tuple[float, float],
    known: TimeMapping | None = None,
) -> Alignment | None:
    """The copy's time `anchor` is thought to show a moment of the source `within` a span, or to lie on `known`."""
    mask = visible_cells(transform)
    if mask.sum() < _LEAST_CELLS or min(len(source.seconds), len(greys.seconds)) < 2:
        return None
    comparison = Comparison(source, Track(greys.seconds, project(greys.frames, transform)), mask)
    lines = [known] if known else _search(comparison, anchor, within)
    if not lines:
        return None
    gain, line, span = max((_polish(comparison, line) for line in lines), key=lambda polished: polished[0])
    rivals = [rival for rival in lines if abs(rival.source_seconds - line.source_seconds) > 0.3]
    for _ in range(3):
        frames = np.arange(span.start, comparison.later[span.stop - 1] + 1)
        shown = comparison.frame_at(line.in_copy(source.seconds[frames]))
        few = np.unique(np.linspace(0, len(frames) - 1, _REFINING_FRAMES).astype(int))
        for _ in range(2):
            transform = refined(transform, greys.frames[shown[few]], source.cells[frames[few]], mask)
        visible = visible_cells(transform)
        if visible.sum() < _LEAST_CELLS:
            return None
        copy = Track(greys.seconds, project(greys.frames, transform))
        mask = _uncovered(source.cells[frames], copy.cells[shown], visible)
        if mask.sum() < _LEAST_CELLS:
            return None
        comparison = Comparison(source, copy, mask)
        before = gain
        gain, line, span = max(
            (_polish(comparison, each) for each in [line, *rivals]), key=lambda polished: polished[0]
        )
        steps, rivals = comparison.along(line), []
        if gain < 1.05 * before or not _HOPELESS < _mean_agreement(comparison, steps, span) < 0.95:
            break
    moving = steps.activity * comparison.seconds_each * steps.inside
    contrary = moving * (steps.likeness > _SAME_PICTURE)
    shown_cells = source.cells[frames]
    restlessness = np.square(np.diff(shown_cells, axis=0)).sum(axis=0)
    ends = [
        _end(comparison, copy.cells[:, mask], line, *e)
        for e in ((span.start, -1), (comparison.later[span.stop - 1], 1))
    ]
    return Alignment(
        transform,
        line,
        min(ends),
        max(ends),
        moving_seconds=float(moving[span].sum()),
        agreement=_mean_agreement(comparison, steps, span),
        contrary_seconds=float(contrary.sum() - contrary[span].sum()),
        covered_share=1 - float(restlessness[mask].sum() / (restlessness[visible].sum() + 1e-6)),
        badge_share=float(
            np.sort(restlessness[mask & _MARGIN])[-_BADGE_CELLS:].sum() / (restlessness[mask].sum() + 1e-6)
        ),
        plain_share=float((np.abs(shown_cells - np.median(shown_cells, axis=1, keepdims=True)) <= _FLAT_LEVELS).mean()),
    )


def _search(comparison: Comparison, anchor: float, within: tuple[float, float]) -> list[TimeMapping]:
    """The few best lines near the anchor, since movement may repeat. The natural speed is tried first."""
    seconds = comparison.source_seconds
    # A source of which only keyframes were decoded needs a longer probe.
    probe = max(_PROBE_SECONDS, 2.5 * float(np.median(np.diff(seconds))))
    lines = []
    for speeds, spacing in ((np.ones(1), 0.04), (_OTHER_SPEEDS, 0.08)):
        offsets = np.arange(*within, spacing)[:, None, None]
        low, high = (np.searchsorted(seconds, offsets + side * probe * np.abs(speeds[:, None])) for side in (-1, 1))
        first = low + (np.arange(_PROBE_STEPS) * (high - low)) // _PROBE_STEPS
        steps = comparison.steps(first.clip(max=len(seconds) - 1), anchor, offsets, speeds[:, None])
        # A splice may lie on one side of the anchor, so misses cost little here.
        weights = steps.activity * steps.inside
        gains = (weights * np.maximum(steps.agreement, 0) ** 3).sum(axis=-1) * np.minimum((high - low)[..., 0], 8)
        agreements = (weights * steps.agreement).sum(axis=-1) / (weights.sum(axis=-1) + 1e-6)
        gains[agreements < _HOPELESS] = 0
        best, convinced = gains.max(), agreements.flat[gains.argmax()] > _CONVINCING
        for _ in range(_RIVAL_LINES):
            offset, speed = np.unravel_index(gains.argmax(), gains.shape)
            if gains[offset, speed] > 0.7 * best:
                lines.append(TimeMapping(anchor, float(offsets[offset, 0, 0]), float(speeds[speed])))
            gains[np.abs(offsets[:, 0, 0] - offsets[offset, 0, 0]) < 0.3] = 0
        if convinced:
            break
    return lines


def _polish(comparison: Comparison, line: TimeMapping) -> tuple[float, TimeMapping, slice]:
    """The best line near this one over the whole of the copy, with the gain of its best run of steps, and that run."""
    every = np.arange(len(comparison.source_seconds))
    reach = np.abs(line.in_copy(comparison.source_seconds) - comparison.copy_seconds.mean())
    every = every[reach <= max(0.6 * np.ptp(comparison.copy_seconds) + 1, reach.min())]
    for offset_range, speed_range in ((0.24, 0.06), (0.04, 0.012)):
        offsets = line.source_seconds + np.linspace(-offset_range, offset_range, 9)[:, None, None]
        speeds = line.speed * (1 + np.linspace(-speed_range, speed_range, 9))
        # The natural speed comes first, and so wins a tie.
        speeds = np.append(1.0 if abs(line.speed - 1) < 0.1 else line.speed, speeds)[:, None]
        gains = _gains(comparison.steps(every, line.copy_seconds, offsets, speeds)) * comparison.seconds_each[every]
        totals = np.pad(gains.cumsum(axis=-1), ((0, 0), (0, 0), (1, 0)))
        runs = (totals - np.minimum.accumulate(totals, axis=-1))[..., 1:]
        runs[:, 0] *= 1.01
        offset, speed, last = np.unravel_index(runs.argmax(), runs.shape)
        first = last - totals[offset, speed, last::-1].argmin()
        line = TimeMapping(line.copy_seconds, float(offsets[offset, 0, 0]), float(speeds[speed, 0]))
    return float(runs.max()), line, slice(int(every[first]), int(every[last]) + 1)


def _gains(steps: Steps) -> Floats:
    """Agreeing movement counts for a match. Stillness is neutral while the pictures are the same."""
    still = np.where(steps.likeness > _SAME_PICTURE, 0.05, -0.5)
    gains = steps.activity * (steps.agreement - _EVEN_AGREEMENT) + (1 - steps.activity) * still
    return np.where(steps.inside, gains, -1).astype(np.float32)


def _mean_agreement(comparison: Comparison, steps: Steps, span: slice) -> float:
    weights = (steps.activity * steps.inside * comparison.seconds_each)[span]
    return float((weights * steps.agreement[span]).sum() / (weights.sum() + 1e-6))


def _uncovered(source: Floats, copy: Floats, visible: Mask) -> Mask:
    """The visible cells less those under a caption or logo. Those differ all the time; a passer-by does not."""
    mask = visible.copy()
    for _ in range(3):
        ours, theirs = source[:, mask].ravel(), copy[:, mask].ravel()
        gain = (ours.std() + 1e-3) / (theirs.std() + 1e-3)
        misfit = np.median(np.abs(source - ours.mean() - gain * (copy - theirs.mean())), axis=0)
        frozen = gain * copy.std(axis=0) < 0.25 * source.std(axis=0) - 0.5
        mask = visible & (misfit < max(_COVERED_LEVELS, np.median(misfit[visible]) * 1.5)) & ~frozen
        if not mask.any():
            break
    return mask


def _end(comparison: Comparison, cells: Floats, line: TimeMapping, frame: int, direction: int) -> float:
    """Where in the copy a match ends, somewhere between the source's last matching frame and its next."""
    seconds, times = comparison.source_seconds, comparison.copy_seconds
    spacing = float(np.median(np.diff(seconds)))
    beyond = (
        seconds[frame + direction] if 0 <= frame + direction < len(seconds) else seconds[frame] + direction * spacing
    )
    near, far = line.in_copy(np.array([seconds[frame], beyond]))
    low, high = sorted(comparison.frame_at(np.array([near, far])).tolist())
    jumps = np.abs(np.diff(standardised(cells, np.ones(cells.shape[1], bool)), axis=0)).mean(axis=1)
    if high > low and jumps[low:high].max() > max(12, 4 * np.median(jumps)):
        return float(times[low + jumps[low:high].argmax() + 1])
    start, end = times[0], times[-1] + np.median(np.diff(times))
    return float(np.clip(far if not start + 0.05 < far < end - 0.1 else (near + far) / 2, start, end))
