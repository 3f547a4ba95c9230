"""MicroDVD, which counts frames: `{25}{100}One line|and another`."""

import re
from itertools import chain, pairwise

from kinodex.media.types import Cue

_LINE = re.compile(r"^[ \t]*\{ ?(\d{1,9}) ?\}\{ ?(\d{0,9}) ?\}(.*)$", re.MULTILINE)
_STATED_RATE = re.compile(r"[1-9]\d{0,2}([.,]\d+)?")
# A style in braces, or the slash that makes a line italic.
_STYLE = re.compile(r"\{[A-Za-z]:[^{}]*\}|^/", re.MULTILINE)
_USUAL_RATE = 24000 / 1001
_LAST_SECONDS = 4.0


def read_microdvd(text: str, frame_rate: float | None) -> list[Cue] | None:
    """A rate that the first line states comes before the video's own."""
    lines = _LINE.findall(text)
    if not lines:
        return None
    rate = frame_rate or _USUAL_RATE
    first, stop, words = lines[0]
    if int(first) <= 1 and int(stop or 0) <= 1 and _STATED_RATE.fullmatch(words.strip()):
        rate = float(words.replace(",", "."))
        lines = lines[1:]
    cues = []
    for line, following in pairwise(chain(lines, [None])):
        assert line
        first, stop, words = line
        if not stop and following:
            stop = following[0]
        start = int(first) / rate
        end = int(stop) / rate if stop else start + _LAST_SECONDS
        cues.append(Cue(start_seconds=start, end_seconds=end, text=_STYLE.sub("", words.replace("|", "\n"))))
    return cues
