"""From the lines that were read in single frames to one cue for each line, for as long as it stays."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from kinodex.media.frames_at import SWEEP_SECONDS
from kinodex.media.types import Cue
from kinodex.store.sightings import Sighting, overlap
from kinodex.store.text_tracks import STANDING_SHARE
from kinodex.text import terms

# A faint logo is missed in many frames, but a name that is shown at the start and at the end is no logo.
_LEAST_SEEN_SHARE = 0.4
_LEAST_STANDING_SIGHTINGS = 5
_SAME_PLACE = 0.5
_IN_ITS_PLACE = 0.15
_MISREADING = 0.6
# A line that is missed in one frame has most likely stayed.
_GAP_SECONDS = SWEEP_SECONDS + 0.1

Run = list[Sighting]


def lines_of(sightings: Sequence[Sighting], seconds: float) -> list[Cue]:
    """In the order of their starts, and then of reading."""
    by_letters: dict[str, Run] = defaultdict(list)
    for sighting in sightings:
        by_letters[_letters(sighting)].append(sighting)
    standing = [seen for seen in by_letters.values() if _is_standing(seen, seconds)]
    misread = {other.id for run in standing for other in _misreadings_of(run, sightings)}
    standing_ids = {run[0].id for run in standing}
    runs = []
    for seen in by_letters.values():
        if seen[0].id in standing_ids:
            runs.append(seen)
        else:
            runs += _runs([sighting for sighting in seen if sighting.id not in misread])
    return [_cue(run) for run in sorted(runs, key=lambda run: run[0].id)]


def _letters(sighting: Sighting) -> str:
    """Spaces, case and punctuation are what most often differs between two readings of one line."""
    return "".join(terms(sighting.text))


def _is_standing(seen: Run, seconds: float) -> bool:
    spans = {(sighting.start_seconds, sighting.end_seconds) for sighting in seen}
    extent = seen[-1].end_seconds - seen[0].start_seconds
    shown = sum(end - start for start, end in spans)
    is_often_seen = len(spans) >= _LEAST_STANDING_SIGHTINGS and shown >= _LEAST_SEEN_SHARE * extent
    return is_often_seen and extent >= STANDING_SHARE * seconds and _is_in_one_place(seen)


def _is_in_one_place(seen: Run) -> bool:
    usual = seen[len(seen) // 2].box
    return 2 * sum(overlap(sighting.box, usual) > _SAME_PLACE for sighting in seen) > len(seen)


def _misreadings_of(run: Run, sightings: Sequence[Sighting]) -> Iterator[Sighting]:
    """What was read in a standing line's place while it stood: a part of it, or something like it and less sure."""
    best = max(run, key=lambda sighting: sighting.quality)
    usual_quality = sorted(sighting.quality for sighting in run)[len(run) // 2]
    read_at = {sighting.time_seconds for sighting in run}
    for other in sightings:
        is_meanwhile = run[0].time_seconds < other.time_seconds < run[-1].time_seconds
        if not is_meanwhile or other.time_seconds in read_at or overlap(other.box, best.box) < _IN_ITS_PLACE:
            continue
        is_alike = SequenceMatcher(None, _letters(other), _letters(best)).ratio() >= _MISREADING
        is_misread = _letters(other) in _letters(best) or (is_alike and other.quality < usual_quality)
        if is_misread and _digits(other) in ("", _digits(best)):
            yield other


def _digits(sighting: Sighting) -> str:
    """Its numbers, which tell take 3 from take 4. A digit inside a word is more likely a misread letter."""
    return " ".join(term for term in terms(sighting.text) if term.isdecimal())


def _runs(seen: Run) -> list[Run]:
    runs: list[Run] = []
    for sighting in seen:
        if runs and sighting.start_seconds - runs[-1][-1].end_seconds < _GAP_SECONDS:
            runs[-1].append(sighting)
        else:
            runs.append([sighting])
    return runs


def _cue(run: Run) -> Cue:
    """The reading that the frames, together, are surest of."""
    votes: dict[str, float] = defaultdict(float)
    for sighting in run:
        votes[sighting.text] += sighting.quality
    text = max(votes, key=votes.__getitem__)
    return Cue(start_seconds=run[0].start_seconds, end_seconds=run[-1].end_seconds, text=text)
