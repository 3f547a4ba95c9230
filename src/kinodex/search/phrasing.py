"""What a query's wording says and a sentence's vector cannot: order, and what to leave out. English only."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from kinodex.text import terms

_THEN = re.compile(
    r"([,;.]\s*|\s+and\s+|\s+)(?:and\s+)?(?:then|followed\s+by|after\s+that|afterwards)\b,?\s*", re.IGNORECASE
)
_WITHOUT = re.compile(r"(?:,?\s+(?:but\s+)?(?:without|with\s+no)|,?\s+but\s+not?|,\s+no)\s+", re.IGNORECASE)
_END_OF_UNWANTED = re.compile(
    r"[.;]|,(?![^.;]*\b(?:or|nor)\b)|\s(?=(?:in|on|at|near|while|who|that|is|are|then|and\s+then|without)\b)",
    re.IGNORECASE,
)
_ALTERNATIVES = re.compile(r",?\s+(?:or|nor|and)\s+(?:no\s+)?|,\s*", re.IGNORECASE)
# In "a man without a hat riding a horse", it is the man who rides.
_THING_THEN_ACTION = re.compile(r"(an?\s+\w+)(\s+\w+ing\s+\w.*)", re.IGNORECASE | re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|(?<=[\u3002\uff01\uff1f])|\n\s*\n")
_PEOPLE = frozenset(
    "a an the another same one person people man men woman women boy girl child he she they it someone".split()
)
# A full stop after fewer words than this is more likely that of "Dr." or "St.".
_LEAST_SENTENCE_TERMS = 3


@dataclass(frozen=True)
class Phrasing:
    steps: list[str]
    """What is to be seen, in order."""
    unwanted: list[str]


def parse(text: str) -> Phrasing:
    wanted, unwanted = _take_unwanted(text)
    return Phrasing(_steps(wanted), unwanted)


def sentences(text: str) -> list[str]:
    found = [""]
    for part in _SENTENCE_END.split(text):
        if min(len(terms(found[-1])), len(terms(part))) >= _LEAST_SENTENCE_TERMS and not _is_abbreviated(found[-1]):
            found.append(part)
        else:
            found[-1] = f"{found[-1]} {part}".strip()
    return found


def fitting(text: str, fits: Callable[[str], bool]) -> list[str]:
    """The text in pieces that each fit, parted at spaces where it has any."""
    if len(text) < 2 or fits(text):
        return [text]
    spaces = [match.start() for match in re.finditer(r"(?<=\S)\s+\S", text)] or [len(text) // 2]
    middle = min(spaces, key=lambda at: abs(at - len(text) / 2))
    return fitting(text[:middle], fits) + fitting(text[middle:].strip(), fits)


def _is_abbreviated(sentence: str) -> bool:
    return bool(re.search(r"\b(?:\w|mrs?|ms|dr|st|vs)\.$", sentence, re.IGNORECASE))


def _take_unwanted(text: str) -> tuple[str, list[str]]:
    unwanted = []
    while opening := _WITHOUT.search(text):
        before = text[: opening.start()]
        rest = text[opening.end() :]
        ending = _END_OF_UNWANTED.search(rest)
        thing = rest[: ending.start()] if ending else rest
        action = _THING_THEN_ACTION.fullmatch(thing)
        if action and not _is_only_a_subject(action[1]):
            thing = action[1]
        if not (terms(before) and terms(thing)):
            break
        unwanted += [each for each in _ALTERNATIVES.split(thing) if terms(each)]
        text = before + rest[len(thing) :]
    return text, unwanted


def _steps(text: str) -> list[str]:
    first, *rest = _THEN.split(text)
    steps = [first]
    for joint, step in zip(rest[::2], rest[1::2], strict=True):
        # "The person then opens a door" is one step, and "a man then a dog" is two.
        is_adverb = joint.isspace() and _is_only_a_subject(steps[-1]) and not _PEOPLE.intersection(terms(step)[:1])
        if is_adverb or not terms(steps[-1]) or not terms(step):
            steps[-1] = f"{steps[-1]} {step}".strip()
        else:
            steps.append(step)
    return steps


def _is_only_a_subject(text: str) -> bool:
    return _PEOPLE.issuperset(terms(text))
