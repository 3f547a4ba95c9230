"""SAMI, which is HTML with a SYNC tag at each change, and a class of paragraph for each language."""

import html
import re
from collections import defaultdict
from itertools import chain, pairwise

from kinodex.media.types import Cue

_SYNC = re.compile(r"<sync\b[^<>]{0,80}?\bstart\s*=\s*[\"']?(\d{1,12})[^<>]*>", re.IGNORECASE)
_PARAGRAPH = re.compile(r"(<p\b[^<>]*>)", re.IGNORECASE)
_CLASS = re.compile(r"\bclass\s*=\s*[\"']?([\w-]+)", re.IGNORECASE)
_SPEAKERS_NAME = re.compile(r"\bid\s*=\s*[\"']?source\b", re.IGNORECASE)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_BREAK = re.compile(r"<br\b[^<>]*>", re.IGNORECASE)
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
# A cue has no end of its own, and some files never clear one.
_LONGEST_SECONDS = 15.0
_LAST_SECONDS = 4.0


def read_sami(text: str) -> list[Cue] | None:
    _, *parts = _SYNC.split(_COMMENT.sub("", text))
    changes: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for milliseconds, body in zip(parts[::2], parts[1::2], strict=True):
        for language, words in _paragraphs(body, known=list(changes)).items():
            changes[language].append((int(milliseconds) / 1000, words))
    cues = []
    for shown in changes.values():
        for change, following in pairwise(chain(sorted(shown), [None])):
            assert change
            start, words = change
            end = min(following[0], start + _LONGEST_SECONDS) if following else start + _LAST_SECONDS
            cues.append(Cue(start_seconds=start, end_seconds=end, text=words))
    return cues if parts else None


def _paragraphs(body: str, known: list[str]) -> dict[str, str]:
    """By language. Text with no class goes with the latest that the file began."""
    unnamed = known[-1] if known else ""
    outside, *parts = _PARAGRAPH.split(body)
    texts: dict[str, str] = defaultdict(str)
    if _plain(outside).strip() or not parts:
        texts[unnamed] = _plain(outside)
    for tag, words in zip(parts[::2], parts[1::2], strict=True):
        if not _SPEAKERS_NAME.search(tag):
            named = _CLASS.search(tag)
            texts[named[1].lower() if named else unnamed] += "\n" + _plain(words)
    return texts


def _plain(markup: str) -> str:
    return html.unescape(_TAG.sub("", _BREAK.sub("\n", markup)))
