"""Whether two files' pictures are the same but for compression, and if not, what differs and when."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from statistics import median_low

import numpy as np

from kinodex.media.comparing import timing
from kinodex.media.comparing.job import Agreement
from kinodex.media.comparing.pairing import CLOSE_LOOK_SECONDS
from kinodex.media.comparing.pictures import Measurements
from kinodex.media.comparing.planes import FrameReader
from kinodex.media.comparing.spans import Spans

# Encoders round a size to even, which bends a small picture's shape by up to this much.
_SAME_SHAPE = 1.03
# Grey levels by which signatures may differ, beyond twice the usual. Lower would flag the frames after a hard cut.
_UNMATCHED_LEVELS = 5.0
# The same, beyond which two pictures have nothing to do with each other.
_OTHER_PICTURE_LEVELS = 25.0
# Times the limit. A mark this plain is named although it also shifts the colours' mean.
_PLAIN_MARK = 2.0


@dataclass(frozen=True, kw_only=True)
class PictureVerdict:
    agreement: Agreement
    tell: Callable[[float], str] | None
    """Says what differs, on a clock that is so many seconds ahead."""
    evidence: dict[str, float]


def judge_picture(
    measured: Measurements, readers: tuple[FrameReader, FrameReader], shared: tuple[float, float]
) -> PictureVerdict:
    leading = measured.logs[measured.leader]
    following = measured.logs[1 - measured.leader]
    edits = measured.edits
    # The frames that a higher rate adds have no like in the other file, and are no edit.
    logs = [leading] if timing.has_more_frames(following, leading, shared) else [leading, following]
    unmatched, replaced = (
        max((timing.unmatched(log, shared, levels) for log in logs), key=attrgetter("seconds"))
        for levels in (_UNMATCHED_LEVELS, _OTHER_PICTURE_LEVELS)
    )
    graded = Spans.of(np.unique(edits.graded), CLOSE_LOOK_SECONDS)
    marked = Spans.of(np.unique(edits.marked), CLOSE_LOOK_SECONDS)
    lags = timing.lags_by_second(measured)
    narrower, wider = sorted(reader.format.aspect for reader in readers)
    levels = float(np.sqrt(np.median(leading.column("distance"))))
    drift_seconds = float(np.ptp(lags)) if len(lags) else 0.0
    # One pair of frames that is a little out of step looks shifted too.
    shift = median_low(edits.shifts or [0.0])
    is_reframed = wider > _SAME_SHAPE * narrower or (shift > 1 and levels < _OTHER_PICTURE_LEVELS)
    is_plain_mark = edits.peaks.get("mark", 0) > _PLAIN_MARK and marked.seconds >= graded.seconds

    def tell_mark(clock_shift: float) -> str:
        return f"a difference at the {edits.places.most_common(1)[0][0]} of the picture {marked.told(clock_shift)}"

    # Each of these can bring on those after it, so the first is the cause.
    findings: list[tuple[object, Callable[[float], str]]] = [
        (drift_seconds > 2 * readers[measured.leader].frame_seconds + 0.02, lambda _: "another speed, or other cuts"),
        (is_reframed, lambda _: "other frame edges"),
        (replaced, lambda shift: f"another picture {replaced.told(shift)}"),
        (marked and is_plain_mark, tell_mark),
        (graded, lambda shift: f"other colours or brightness {graded.told(shift)}"),
        (marked, tell_mark),
        (unmatched, lambda shift: f"another picture {unmatched.told(shift)}"),
        (not edits.errors, lambda _: "too little shared footage to compare"),
    ]
    tell = next((tell for is_found, tell in findings if is_found), None)
    evidence = {"reframing": shift, "signature levels": levels, "drift seconds": drift_seconds}
    return PictureVerdict(
        agreement="same" if tell is None else "other" if levels > _OTHER_PICTURE_LEVELS else "edited",
        tell=tell,
        evidence=edits.peaks | evidence | {"unmatched seconds": unmatched.seconds},
    )
