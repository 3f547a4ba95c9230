"""The measures of an alignment that say whether it shows a copy."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from kinodex.copies.verify.motion import Correlator, TimeMapping, Track
from kinodex.copies.verify.projection import Mask, standardised
from kinodex.copies.verify.time_search import SAME_PICTURE, Fit, mean_agreement

# A clock or a logo fills about this many cells, within three of the edge. More would discount real movement there.
_BADGE_CELLS = 10
_MARGIN = np.pad(np.zeros((10, 10), bool), 3, constant_values=True).ravel()
# Grey levels within which a cell is the ground's own tone. More would take a dim scene for a title.
_FLAT_LEVELS = 2
# Movement that agrees less than this is of no copy, and is neither carried on nor looked at further.
_AGREEING = 0.5
# Poses are compared only at instants that both show, and only if there are a few. Else timing would pass for misfit.
_SAME_INSTANT_SECONDS = 0.04
_LEAST_POSES = 5


@dataclass(frozen=True, kw_only=True)
class Evidence:
    moving_seconds: float
    """For how long something moves."""
    agreement: float
    """How well that movement agrees, up to 1."""
    contrary_seconds: float
    """For how long, next to this segment, the scene is the same but moves differently."""
    covered_share: float
    """How much of the source's movement is hidden by something laid over the copy."""
    badge_share: float
    """How much of it lies in a few cells near the edge, as with a burnt-in clock or a channel's logo."""
    plain_share: float
    """How much of the source's picture is one flat tone, as behind a title."""
    pose_misfit: float
    """How much worse what moves fits than what stays still, weighted by how large that is beside the movement."""

    @property
    def may_carry_on(self) -> bool:
        """Whether the movement agrees, or there is too little of it to tell."""
        return self.agreement > _AGREEING or self.moving_seconds < 0.5

    def joined(self, later: Self) -> Self:
        """Times add up, and the rest is averaged over the movement."""
        weights = [self.moving_seconds + 1e-6, later.moving_seconds + 1e-6]
        both = {name: (ours, getattr(later, name)) for name, ours in asdict(self).items()}
        return type(self)(
            **{
                name: sum(values) if name.endswith("_seconds") else float(np.average(values, weights=weights))
                for name, values in both.items()
            }
        )


def weigh(correlator: Correlator, fit: Fit, source: Track, copy: Track, mask: Mask, visible: Mask) -> Evidence:
    """`mask` is those of the `visible` cells that nothing covers."""
    steps = correlator.along(fit.mapping)
    moving = steps.activity * correlator.seconds_each * steps.inside
    contrary = moving * (steps.likeness > SAME_PICTURE)
    frames = slice(fit.steps.start, correlator.later[fit.steps.stop - 1] + 1)
    cells = source.cells[frames]
    restlessness = np.square(np.diff(cells, axis=0)).sum(axis=0)
    seen = restlessness[mask].sum()
    flat = np.abs(cells - np.median(cells, axis=1, keepdims=True)) <= _FLAT_LEVELS
    agreement = mean_agreement(correlator, steps, fit.steps)
    shown = Track(source.seconds[frames], cells)
    return Evidence(
        moving_seconds=float(moving[fit.steps].sum()),
        agreement=agreement,
        contrary_seconds=float(contrary.sum() - contrary[fit.steps].sum()),
        covered_share=1 - float(seen / (restlessness[visible].sum() + 1e-6)),
        badge_share=float(np.sort(restlessness[mask & _MARGIN])[-_BADGE_CELLS:].sum() / (seen + 1e-6)),
        plain_share=float(flat.mean()),
        pose_misfit=_pose_misfit(correlator, fit.mapping, shown, copy, mask) if agreement > _AGREEING else 0.0,
    )


def _pose_misfit(correlator: Correlator, mapping: TimeMapping, source: Track, copy: Track, mask: Mask) -> float:
    """Compression spoils all of a picture. Another take of a repeated movement has a perfect ground and other poses."""
    wanted = mapping.in_copy(source.seconds)
    nearest = correlator.frame_at(wanted)
    is_shown = np.abs(copy.seconds[nearest] - wanted) <= _SAME_INSTANT_SECONDS
    if is_shown.sum() < _LEAST_POSES:
        return 0.0
    ours = standardised(source.cells[is_shown], mask)
    around = (nearest[is_shown, None] + np.arange(-1, 2)).clip(0, len(copy.cells) - 1)
    errors = ours[:, None] - standardised(copy.cells, mask)[around]
    errors -= errors[:, 1].mean(axis=0)
    # A copy's frames may be one early or late.
    likest = np.square(errors).sum(axis=2).argmin(axis=1)
    misfit = errors[np.arange(len(ours)), likest].var(axis=0)
    movement = ours.var(axis=0)
    by_movement = np.argsort(movement)
    moving = by_movement[-len(by_movement) // 8 :]
    still = by_movement[: len(by_movement) // 2]
    ground = np.sqrt(np.median(misfit[still])) + 0.1
    return float(misfit[moving].mean() / (ground * np.sqrt(movement[moving].mean()) + 1e-6))
