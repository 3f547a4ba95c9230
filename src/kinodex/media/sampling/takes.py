"""More samples inside a long shot, wherever something moves.

One person in a still room changes too little of the picture to be worth a sample by `selection`'s measure. Yet what
they do is all that such footage is searched for.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from kinodex.media.sampling.selection import Choice, FrameSeries
from kinodex.media.signatures import has_moved
from kinodex.media.types import LONG_SHOT_SECONDS, Effort

# The usual cell strays no further from its usual level. Otherwise a short take has its samples already.
_FIXED_CAMERA_LEVELS = 2


def subdivide(frames: FrameSeries, choices: list[Choice], effort: Effort) -> list[Choice]:
    """The same choices, with those of long shots split into pieces of about `take_sample_seconds`."""
    shots = list(_by_shot(choices))
    shortest_seconds = effort.shortest_take_seconds
    if len(shots) > 1:
        shortest_seconds = max(shortest_seconds, LONG_SHOT_SECONDS)
    result = []
    for shot in shots:
        seconds = frames.since_seconds[shot[-1].stop] - frames.since_seconds[shot[0].first]
        is_long = seconds >= shortest_seconds and (seconds >= LONG_SHOT_SECONDS or _is_camera_fixed(frames))
        for choice in shot:
            result += _pieces(frames, choice, effort.take_sample_seconds) if is_long else [choice]
    return result


def _by_shot(choices: list[Choice]) -> Iterator[list[Choice]]:
    stops = [at + 1 for at, choice in enumerate(choices) if choice.cut or at == len(choices) - 1]
    return (choices[first:stop] for first, stop in pairwise([0, *stops]))


def _is_camera_fixed(frames: FrameSeries) -> bool:
    signatures = frames.signatures[frames.candidate]
    return bool(np.median(np.abs(signatures - np.median(signatures, axis=0))) <= _FIXED_CAMERA_LEVELS)


def _pieces(frames: FrameSeries, choice: Choice, piece_seconds: float) -> list[Choice]:
    start, end = frames.since_seconds[[choice.first, choice.stop]]
    count = round((end - start) / piece_seconds)
    if count < 2:
        return [choice]
    inside = slice(choice.first, choice.stop)
    offered = choice.first + np.flatnonzero(frames.candidate[inside] & ~frames.blank[inside])
    middles = start + (np.arange(count) + 0.5) * (end - start) / count
    nearest = offered[np.abs(frames.seconds[offered] - middles[:, None]).argmin(axis=1)]
    picked = np.unique(nearest).tolist()
    pieces = [replace(choice, chosen=picked[0])]
    for earlier, later in pairwise(picked):
        if has_moved(frames.signatures[pieces[-1].chosen], frames.signatures[later]):
            edge = (earlier + later + 1) // 2
            pieces[-1] = replace(pieces[-1], stop=edge, cut=0.0)
            pieces.append(replace(choice, first=edge, chosen=later))
    return pieces if len(pieces) > 1 else [choice]
