"""From cues as they are shown to words as they are said: once each, and without a camera's readings."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from kinodex.media.types import Cue

# What drones, dashboard cameras and video links write, such as `[iso: 100]`, `F/2.8, SS 320` or `GPS(9.1,38.7,16)`.
_READING = re.compile(
    r"\b[A-Za-z][\w.]{0,20} ?[:=(] ?[-+]?\d"
    r"|\b(?:ISO|SS|EV|DZOOM|[DH]|[HV]\.S|[NSEW]) ?[-+]?\d"
    r"|\bF/\d|\d ?(?i:m/s|km/h|mph|mbps)\b|\$G[NP][A-Z]{3},"
)
_FEWEST_READINGS = 3
_MOST_ROLLING_LINES = 4
_ROLLING_SHARE = 0.4
_LONGEST_BREAK_SECONDS = 1.0


def dialogue(cues: Iterable[Cue]) -> list[Cue]:
    """In order of time, each on one line."""
    # Styled subtitles draw one line several times over, for its outline and shadow.
    tidy = dict.fromkeys(_tidied(cue) for cue in cues if cue.text.strip())
    shown = sorted(tidy, key=lambda cue: cue.start_seconds)
    if not shown or _is_telemetry(shown):
        return []
    return [cue._replace(text=" ".join(cue.text.split())) for cue in _unrolled(shown)]


def _tidied(cue: Cue) -> Cue:
    lines = (" ".join(line.split()) for line in cue.text.split("\n"))
    return cue._replace(end_seconds=max(cue.start_seconds, cue.end_seconds), text="\n".join(filter(None, lines)))


def _unrolled(cues: Sequence[Cue]) -> Sequence[Cue]:
    """Where few cues repeat the one before, someone really did say it twice."""
    repeated = [_repeated_length(before, cue) for before, cue in pairwise(cues)]
    if sum(map(bool, repeated)) < max(2, _ROLLING_SHARE * len(repeated)):
        return cues
    said = [cues[0]]
    for cue, length in zip(cues[1:], repeated, strict=True):
        if length < len(cue.text):
            said.append(cue._replace(text=cue.text[length:]))
        else:
            said[-1] = said[-1]._replace(end_seconds=max(said[-1].end_seconds, cue.end_seconds))
    return said


def _repeated_length(before: Cue, cue: Cue) -> int:
    """Rolling captions keep the last lines on screen above a new one, or let the last grow by a word."""
    if cue.start_seconds - before.end_seconds > _LONGEST_BREAK_SECONDS:
        return 0
    lines = before.text.split("\n")[-_MOST_ROLLING_LINES:]
    for first in range(len(lines)):
        kept = "\n".join(lines[first:])
        if cue.text == kept or cue.text.startswith((f"{kept}\n", f"{kept} ")):
            return len(kept)
    return 0


def _is_telemetry(cues: Sequence[Cue]) -> bool:
    """Nearly every cue is a row of readings, with a number to most of its words."""
    looked_at = cues[:: len(cues) // 50 + 1]
    rows = 0
    for cue in looked_at:
        words = cue.text[:1000].split()
        numbers = sum(any(map(str.isdigit, word)) for word in words)
        if len(_READING.findall(cue.text[:1000])) >= _FEWEST_READINGS and numbers >= 0.3 * len(words):
            rows += 1
    return rows > 0.8 * len(looked_at)
