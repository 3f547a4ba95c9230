"""From the lines that were read in single frames to one cue for each line, for as long as it stays."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cache
from itertools import pairwise

from kinodex.media.frames_at import SWEEP_SECONDS
from kinodex.media.types import Cue
from kinodex.store.sightings import Sighting, overlap
from kinodex.store.text_tracks import STANDING_SHARE
from kinodex.text import terms

# A faint logo is missed in many frames, but a name that is shown at the start and at the end is no logo.
_LEAST_SEEN_SHARE = 0.4
_LONGEST_GAP_SHARE = 0.3
_LEAST_STANDING_FRAMES = 4
# It is often read only in part. Its whole readings must still be this frequent, and spread this far.
_LEAST_WHOLE_SHARE = 0.1
_LEAST_WHOLE_EXTENT = 0.5
_IN_ITS_PLACE = 0.15
_MISREADING = 0.55
_LESS_SURE = 0.05
# A line that is missed in one frame has most likely stayed.
_GAP_SECONDS = SWEEP_SECONDS + 0.1

Run = list[Sighting]
"""Sightings of one line, in order of time."""


def lines_of(sightings: Sequence[Sighting], seconds: float) -> list[Cue]:
    """In the order of their starts, and then of reading."""
    by_letters: dict[str, Run] = defaultdict(list)
    for sighting in sightings:
        by_letters[_letters(sighting.text)].append(sighting)
    cues: dict[int, Cue] = {}
    taken: set[int] = set()
    # The longest first, since the parts of a logo recur too.
    for letters in sorted(by_letters, key=len, reverse=True):
        whole = [sighting for sighting in by_letters[letters] if sighting.id not in taken]
        if len(whole) > 1 and _may_stand(whole, seconds):
            run = _in_place_of(whole, [sighting for sighting in sightings if sighting.id not in taken])
            if _is_standing(run, seconds):
                cues[run[0].id] = _cue(run, whole)
                taken.update(sighting.id for sighting in run)
    for seen in by_letters.values():
        for run in _runs([sighting for sighting in seen if sighting.id not in taken]):
            cues[run[0].id] = _cue(run, run)
    return [cues[first] for first in sorted(cues)]


def _letters(text: str) -> str:
    """Spaces, case and punctuation are what most often differs between two readings of one line."""
    return "".join(terms(text))


def _extent(run: Run) -> float:
    return run[-1].end_seconds - run[0].start_seconds


def _spans(run: Run) -> list[tuple[float, float]]:
    return sorted({(sighting.start_seconds, sighting.end_seconds) for sighting in run})


def _seen_seconds(run: Run) -> float:
    return sum(end - start for start, end in _spans(run))


def _may_stand(whole: Run, seconds: float) -> bool:
    return _extent(whole) >= _LEAST_WHOLE_EXTENT * seconds and _seen_seconds(whole) >= _LEAST_WHOLE_SHARE * seconds


def _is_standing(run: Run, seconds: float) -> bool:
    spans = _spans(run)
    if len(spans) < _LEAST_STANDING_FRAMES or _extent(run) < STANDING_SHARE * seconds:
        return False
    longest_gap = max(later[0] - earlier[1] for earlier, later in pairwise(spans))
    return longest_gap <= _LONGEST_GAP_SHARE * _extent(run) and _seen_seconds(run) >= _LEAST_SEEN_SHARE * _extent(run)


def _in_place_of(whole: Run, sightings: Sequence[Sighting]) -> Run:
    """What was read where a line usually is: the line, a part of it, or something like it that is less sure."""
    usual = sorted(whole, key=lambda sighting: sighting.quality)[len(whole) // 2]
    letters = _letters(usual.text)

    @cache
    def is_reading(text: str, *, is_less_sure: bool) -> bool:
        is_alike = is_less_sure and SequenceMatcher(None, _letters(text), letters).ratio() >= _MISREADING
        is_part = _letters(text) in letters
        return _letters(text) == letters or ((is_alike or is_part) and _digits(text) in ("", _digits(usual.text)))

    return [
        sighting
        for sighting in sightings
        if overlap(sighting.box, usual.box) >= _IN_ITS_PLACE
        and is_reading(sighting.text, is_less_sure=sighting.quality < usual.quality - _LESS_SURE)
    ]


def _digits(text: str) -> str:
    """Its numbers, which tell take 3 from take 4. A digit inside a word is more likely a misread letter."""
    return " ".join(term for term in terms(text) if term.isdecimal())


def _runs(seen: Run) -> list[Run]:
    runs: list[Run] = []
    for sighting in seen:
        if runs and sighting.start_seconds - runs[-1][-1].end_seconds < _GAP_SECONDS:
            runs[-1].append(sighting)
        else:
            runs.append([sighting])
    return runs


def _cue(run: Run, readings: Run) -> Cue:
    """With the text that the readings, together, are surest of."""
    votes: dict[str, float] = defaultdict(float)
    for sighting in readings:
        votes[sighting.text] += sighting.quality
    text = max(votes, key=votes.__getitem__)
    return Cue(start_seconds=run[0].start_seconds, end_seconds=run[-1].end_seconds, text=text)
