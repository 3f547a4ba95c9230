"""Formats in which a line of two times stands above each cue: WebVTT, SubRip and SubViewer."""

import html
import re
from collections.abc import Iterator
from itertools import chain, pairwise

from kinodex.media.types import Cue

_TIME = r"(?:(\d{1,4}):)?(\d{1,3}): ?(\d{1,2})(?:[.,:](\d{1,9}))?"
_ARROW_TIMES = re.compile(rf"^[ \t\ufeff]*{_TIME}[ \t]*-{{1,2}} ?>[ \t]*{_TIME}.*$", re.MULTILINE)
_COMMA_TIMES = re.compile(rf"^{_TIME},{_TIME}[ \t]*$", re.MULTILINE)
_WEBVTT_SIGNATURE = re.compile(r"\s*WEBVTT\b")
_WEBVTT_TAG = re.compile(r"<[^<>]*>")
# A reading aid above Japanese, which would say each word twice.
_RUBY_TEXT = re.compile(r"<rt\b[^<>]*>[^<]*")
# SubRip has no escapes, so only what looks like a tag is one.
_SUBRIP_TAG = re.compile(r"</?[A-Za-z][^<>]*>|<[\d:.]{5,}>|\{\\[^{}]*\}")
_LINE_BREAK = re.compile(r"<br ?/?>|\[br\]|\\N", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w+;")


def read_webvtt(text: str) -> list[Cue] | None:
    """A cue ends at an empty line. What lies between that and the next times is an id, a note or a style."""
    if not _WEBVTT_SIGNATURE.match(text):
        return None
    cues = []
    for times, below, _ in _blocks(text, _ARROW_TIMES):
        payload = below.partition("\n\n")[0]
        cues.append(_cue(times, html.unescape(_WEBVTT_TAG.sub("", _RUBY_TEXT.sub("", payload)))))
    return cues


def read_subrip(text: str) -> list[Cue] | None:
    """A cue may hold an empty line, and runs up to the next one's number."""
    cues = []
    numbered = None
    for times, below, is_last in _blocks(text, _ARROW_TIMES):
        if numbered is None:
            numbered = text[: times.start()].rstrip()[-1:].isdigit()
        above, _, last_line = below.rstrip().rpartition("\n")
        # A year or a score is the cue's own if an empty line follows it, or nothing does.
        touches_the_next = below[len(below.rstrip()) :].count("\n") == 1
        stands_apart = above.rstrip(" \t").endswith("\n")
        if not is_last and last_line.strip("\ufeff \t").isdigit() and (stands_apart or (numbered and touches_the_next)):
            below = above
        cues.append(_cue(times, _plain(below)))
    return cues or None


def read_subviewer(text: str) -> list[Cue] | None:
    """YouTube's .sbv is the same."""
    return [_cue(times, _plain(below)) for times, below, _ in _blocks(text, _COMMA_TIMES)] or None


def _blocks(text: str, pattern: re.Pattern[str]) -> Iterator[tuple[re.Match[str], str, bool]]:
    """Each line of times, all from there to the next, and whether it is the last."""
    for times, following in pairwise(chain(pattern.finditer(text), [None])):
        assert times
        yield times, text[times.end() : following.start() if following else None], following is None


def _plain(text: str) -> str:
    untagged = _SUBRIP_TAG.sub("", _LINE_BREAK.sub("\n", text))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), untagged)


def _cue(times: re.Match[str], text: str) -> Cue:
    parts = times.groups("0")
    return Cue(start_seconds=_seconds(*parts[:4]), end_seconds=_seconds(*parts[4:]), text=text)


def _seconds(hours: str, minutes: str, seconds: str, fraction: str) -> float:
    return 3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}")
