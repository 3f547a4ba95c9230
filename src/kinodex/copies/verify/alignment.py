"""From a guess at the transform to the segment of a source that a copy shows, and the evidence for it."""

from dataclasses import dataclass

import numpy as np

from kinodex.arrays import Floats
from kinodex.copies.verify import time_search
from kinodex.copies.verify.evidence import Evidence, weigh
from kinodex.copies.verify.geometry import Transform
from kinodex.copies.verify.motion import Correlator, TimeMapping, Track
from kinodex.copies.verify.projection import Mask, project, refined, standardised, visible_cells
from kinodex.media.types import GreyFrames

# Of a signature's 256 cells. Fewer would find tighter crops, and let small patches agree by chance.
_LEAST_CELLS = 24
# Grey levels by which a cell must always differ to be taken for a caption. Lower would hide contrary movement.
_COVERED_LEVELS = 18.0
# The transform is refined on this many frames, for at most this many rounds. Each costs time in every alignment.
_REFINING_FRAMES = 10
_REFINING_ROUNDS = 3


@dataclass(frozen=True, kw_only=True)
class Alignment:
    transform: Transform
    mapping: TimeMapping
    copy_start: float
    copy_end: float
    evidence: Evidence

    @property
    def copy_seconds(self) -> float:
        return self.copy_end - self.copy_start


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
    correlator = Correlator(source, Track(greys.seconds, project(greys.frames, transform)), mask)
    mappings = [known] if known else time_search.search(correlator, anchor, within)
    if not mappings:
        return None
    fit = time_search.best_fit(correlator, mappings)
    found_at = fit.mapping.source_seconds
    rivals = [rival for rival in mappings if abs(rival.source_seconds - found_at) > time_search.DISTINCT_SECONDS]
    for _ in range(_REFINING_ROUNDS):
        frames = np.arange(fit.steps.start, correlator.later[fit.steps.stop - 1] + 1)
        shown = correlator.frame_at(fit.mapping.in_copy(source.seconds[frames]))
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
        correlator = Correlator(source, copy, mask)
        gain_before = fit.gain
        fit = time_search.best_fit(correlator, [fit.mapping, *rivals])
        rivals = []
        agreement = time_search.mean_agreement(correlator, correlator.along(fit.mapping), fit.steps)
        if fit.gain < 1.05 * gain_before or not time_search.HOPELESS < agreement < 0.95:
            break
    cells = copy.cells[:, mask]
    ends = (
        _end(correlator, cells, fit.mapping, fit.steps.start, direction=-1),
        _end(correlator, cells, fit.mapping, correlator.later[fit.steps.stop - 1], direction=1),
    )
    return Alignment(
        transform=transform,
        mapping=fit.mapping,
        copy_start=min(ends),
        copy_end=max(ends),
        evidence=weigh(correlator, fit, source, copy, mask, visible),
    )


def _uncovered(source: Floats, copy: Floats, visible: Mask) -> Mask:
    """The visible cells less those under a caption or logo. Those differ all the time; a passer-by does not."""
    mask = visible.copy()
    for _ in range(3):
        ours = source[:, mask]
        theirs = copy[:, mask]
        gain = (ours.std() + 1e-3) / (theirs.std() + 1e-3)
        misfit = np.median(np.abs(source - ours.mean() - gain * (copy - theirs.mean())), axis=0)
        frozen = gain * copy.std(axis=0) < 0.25 * source.std(axis=0) - 0.5
        mask = visible & (misfit < max(_COVERED_LEVELS, np.median(misfit[visible]) * 1.5)) & ~frozen
        if not mask.any():
            break
    return mask


def _end(correlator: Correlator, cells: Floats, mapping: TimeMapping, frame: int, *, direction: int) -> float:
    """Where in the copy a match ends, somewhere between the source's last matching frame and its next."""
    seconds = correlator.source_seconds
    times = correlator.copy_seconds
    if 0 <= frame + direction < len(seconds):
        beyond = seconds[frame + direction]
    else:
        beyond = seconds[frame] + direction * np.median(np.diff(seconds))
    near, far = mapping.in_copy(np.array([seconds[frame], beyond]))
    low, high = sorted(correlator.frame_at(np.array([near, far])).tolist())
    jumps = np.abs(np.diff(standardised(cells, np.ones(cells.shape[1], bool)), axis=0)).mean(axis=1)
    is_cut = high > low and jumps[low:high].max() > max(12, 4 * np.median(jumps))
    if is_cut:
        return float(times[low + jumps[low:high].argmax() + 1])
    start = times[0]
    end = times[-1] + np.median(np.diff(times))
    reaches_an_end = not start + 0.05 < far < end - 0.1
    return float(np.clip(far if reaches_an_end else (near + far) / 2, start, end))
