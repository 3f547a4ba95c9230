"""Long GOPs of large frames, which cost too much to decode whole: how far each must be decoded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from kinodex.media.sampling import gaps
from kinodex.media.sampling.chunks import DecodedFrame
from kinodex.media.sampling.hidden_cuts import HiddenCut
from kinodex.media.sampling.steps import Step
from kinodex.media.signatures import is_faint, same_scene
from kinodex.media.types import LONG_SHOT_SECONDS, Effort

# What may stay undecoded of a take, in its usual times between samples; and where cuts are unknown, in shots.
_UNSEEN_SAMPLES = 1.2
_UNSEEN_SHOTS = 2.0


@dataclass(frozen=True)
class Survey:
    """What is known of one GOP before its inside is decoded."""

    step: Step
    opening: DecodedFrame
    closing: DecodedFrame | None
    cuts: list[HiddenCut] | None
    """None where no packet of the codec decodes alone."""
    is_skipped: bool
    """Whether it is too short or too calm to hide anything."""
    has_dissolve: bool

    def ends_on_cut(self, rhythm_seconds: float) -> bool:
        """Brisk movement brings on a keyframe too."""
        if self.closing is None or not self.step.ends_early(rhythm_seconds):
            return False
        latest = self.cuts[-1].frame if self.cuts else self.opening
        return latest is None or not same_scene(latest.signature, self.closing.signature)


@dataclass(frozen=True)
class _Part:
    """What one GOP holds of one shot."""

    survey: int
    shot: int
    start_seconds: float
    end_seconds: float
    opens_with_picture: bool
    closes_with_picture: bool


def seconds_needed(surveys: Sequence[Survey], ends_on_cut: Sequence[bool], effort: Effort) -> list[float]:
    """For each of some consecutive GOPs, the time up to which it must be decoded, or zero."""
    # No packet shows the shot after a dissolve. Footage that has several has others that were missed.
    is_dissolving = sum(survey.has_dissolve for survey in surveys) > 1
    is_whole = [survey.has_dissolve or (is_dissolving and not survey.is_skipped) for survey in surveys]
    needed = [survey.step.gop.end_seconds if whole else 0.0 for survey, whole in zip(surveys, is_whole, strict=True)]
    shots = [list(parts) for _, parts in groupby(_parts(surveys, ends_on_cut), lambda part: part.shot)]
    for shot in shots:
        length_seconds = shot[-1].end_seconds - shot[0].start_seconds
        is_take = length_seconds >= LONG_SHOT_SECONDS or len(shots) == 1
        is_unseen = not any(part.opens_with_picture or part.closes_with_picture for part in shot)
        for part in shot:
            survey = surveys[part.survey]
            if survey.is_skipped:
                continue
            until = 0.0
            if survey.cuts is None and not ends_on_cut[part.survey]:
                until = _last_needed(part, survey, _UNSEEN_SHOTS * effort.shortest_shot_seconds)
            elif is_take:
                until = _last_needed(part, survey, _UNSEEN_SAMPLES * effort.take_sample_seconds)
            if is_unseen and length_seconds >= effort.shortest_shot_seconds:
                # Past a fade from black or white.
                until = max(until, min(part.start_seconds + effort.shortest_shot_seconds, part.end_seconds))
            needed[part.survey] = max(needed[part.survey], until)
    return needed


def _parts(surveys: Sequence[Survey], ends_on_cut: Sequence[bool]) -> Iterator[_Part]:
    shot = 0
    for number, survey in enumerate(surveys):
        gop = survey.step.gop
        openings = [HiddenCut(gop.start_seconds, survey.opening), *(survey.cuts or [])]
        for opening, following in zip(openings, [*openings[1:], None], strict=True):
            is_shot_over = following is not None or ends_on_cut[number]
            yield _Part(
                survey=number,
                shot=shot,
                start_seconds=opening.seconds,
                end_seconds=following.seconds if following else gop.end_seconds,
                opens_with_picture=_shows_something(opening.frame),
                closes_with_picture=not is_shot_over and _shows_something(survey.closing),
            )
            shot += is_shot_over


def _shows_something(frame: DecodedFrame | None) -> bool:
    return frame is not None and not is_faint(frame.signature)


def _last_needed(part: _Part, survey: Survey, unseen_seconds: float) -> float:
    if not part.closes_with_picture:
        unseen_seconds /= 3
    until = 0.0
    if part.end_seconds - part.start_seconds > unseen_seconds:
        until = max((part.start_seconds + part.end_seconds) / 2, part.end_seconds - unseen_seconds)
    surge_seconds = gaps.last_surge(survey.step.gop) or 0.0
    return max(until, surge_seconds) if part.start_seconds < surge_seconds <= part.end_seconds + 1 else until
