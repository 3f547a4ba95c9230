"""Whether a speech model, or a reader of text on screen, might have taken some words for others."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

# English spelling to rough sounds, in turn. Sounds that are made in the same part of the mouth share a letter.
_SOUNDS = [
    (re.compile(spelling), sound)
    for spelling, sound in (
        (r"(?<=\w\w)(s|ing)\b", ""),
        (r"\b(kn|gn)", "n"),
        (r"\bwr", "r"),
        (r"igh", "i"),
        (r"ee|ea|ie|(?<=\w\w)y\b|(?<=\b\w)e\b", "E"),
        (r"e\b|gh", ""),
        (r"oo|ou|ew|ue", "u"),
        (r"ai|ay|ei|ey", "a"),
        (r"oa|ow|aw|au", "o"),
        (r"ph|th|v", "f"),
        (r"sh|ch|j|z|c(?=[eiyE])", "s"),
        (r"[cgq]", "k"),
        (r"[bm]", "p"),
        (r"[dn]", "t"),
        (r"[h ]", ""),
        (r"(\w)\1", r"\1"),
    )
]
_LEAST_RESEMBLANCE = 0.7


def resemblance(typed: Sequence[str], found: Sequence[str]) -> float:
    """By sound or by spelling, up to 1. It is 0 for words that are plainly others, and for another number."""
    texts = " ".join(typed), " ".join(found)
    if any(term.isdecimal() for term in typed):
        return 0.0
    best = max(_ratio(*map(_sounds, texts)), _ratio(*(text.replace(" ", "") for text in texts)))
    return best if best >= _LEAST_RESEMBLANCE else 0.0


def _sounds(text: str) -> str:
    for spelling, sound in _SOUNDS:
        text = spelling.sub(sound, text)
    return text


def _ratio(one: str, other: str) -> float:
    return SequenceMatcher(None, one, other, autojunk=False).ratio() if one and other else 0.0
