"""The people, camera moves and shot sizes that a sentence names. Camera words are read in English only."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kinodex.media.camera_moves import Camera
from kinodex.search import phrasing
from kinodex.search.conditions import Conditions
from kinodex.search.hits import ShotSize
from kinodex.search.words import COMMON, QUOTED
from kinodex.text import terms

_FILMED = r"(?:shots?|footage|video|clips?|view|camera|cam)"
_PACE = r"(?:(?:slow|fast|quick|whip|crash|smooth|gentle)(?:ly)?\s+)?"
_THE_CAMERA = rf"(?:(?:as|while)\s+)?(?:the\s+|a\s+)?camera\s+(?:is\s+)?{_PACE}"
# Words such as "pan" and "tilt" have other senses, so most forms count only where a sentence or a clause begins.
_BEGUN = rf"(?:^|(?<=[,;:]))\s*(?:an?\s+(?=\w+\s+\w))?{_PACE}"
_ALONE = r"(?=\s*(?:$|[,;:.]))"
_OF_A_SHOT = rf"(?:\s+{_FILMED}|(?=\s+(?:wide|medium|close))|{_ALONE})"
_SIDEWAYS = r"(?:to\s+the\s+)?(?:left|right)"
_MOVES: dict[Camera, list[str]] = {
    "static": [
        rf"{_BEGUN}(?:static|stationary|fixed|locked[- ]off|tripod){_OF_A_SHOT}",
        r"\b(?:static|locked[- ]off)\s+shots?",
        rf"{_THE_CAMERA}(?:static|still|fixed|stays\s+still|does\s+not\s+move)",
    ],
    "pan": [
        rf"{_THE_CAMERA}pan(?:s|ning)?(?:\s+{_SIDEWAYS})?",
        rf"{_BEGUN}pan(?:s|ning)?(?:\s+(?:{_SIDEWAYS}|{_FILMED})|(?=\s+(?:across|along)\b)|{_ALONE})",
        rf"{_BEGUN}panning(?!\s+for\b)",
        rf"\b(?:slow|fast|quick|whip)\s+pan(?:\s+{_SIDEWAYS})?|\bpanning\s+(?:shots?|{_SIDEWAYS})",
    ],
    "tilt": [
        rf"{_THE_CAMERA}(?:tilt(?:s|ing)?(?:\s+(?:up|down))?|pan(?:s|ning)?\s+(?:up|down))",
        rf"{_BEGUN}tilt(?:s|ing)?(?:[\s-]+(?:up|down|shots?)|{_ALONE})",
        rf"{_BEGUN}pan(?:s|ning)?\s+(?:up|down)",
    ],
    "zoom": [
        rf"{_THE_CAMERA}zoom(?:s|ing)?(?:\s+(?:in|out))?",
        rf"(?:{_BEGUN}|\b)zoom(?:s|ing)?[\s-]+(?:in|out|into|shots?)",
        rf"{_BEGUN}zoom(?:s|ing)?{_ALONE}|\b(?:slow|fast|quick|crash)\s+zoom",
    ],
    "handheld": [
        rf"{_BEGUN}(?:shaky\s+)?(?:hand[- ]?held|shaky){_OF_A_SHOT}",
        r"\b(?:hand[- ]?held|shaky)\s+(?:shots?|footage)",
    ],
}
_MOVE_WORDS = {
    move: re.compile(rf"(?:{'|'.join(forms)})\b(?:\s+(?:of|on|onto|to|from|across|over|along|at)\b)?", re.IGNORECASE)
    for move, forms in _MOVES.items()
}
_SIZE_WORDS: dict[ShotSize, re.Pattern[str]] = {
    "close-up": re.compile(r"\b(?:extreme\s+)?close[- ]?ups?\b", re.IGNORECASE),
    "medium": re.compile(r"\b(?:medium|mid)[- ]shots?\b", re.IGNORECASE),
    "wide": re.compile(
        r"\b(?:wide|establishing)(?:[- ]angle)?[- ]shots?\b|^\s*(?:a\s+)?long\s+shots?\b", re.IGNORECASE
    ),
}
_FILLER = frozenset("a an the and with of in shot shots footage video videos clip clips camera all together".split())
# After these, a name is another word ("a red rose"), or someone who need not be there ("talks about Rose").
_DETERMINERS = frozenset("a an the some my your his her its our their this that".split())
_TOLD_OF = frozenset("about mention mentions mentioning mentioned".split())
_WORD = re.compile(r"[^\s,;:.!?()\-]+")
STAND_IN = "a person"


@dataclass(frozen=True)
class Implied:
    conditions: Conditions
    subject: str | None
    """What is left for the picture to show. None if nothing is."""


def implied_by(text: str, names: Mapping[str, int]) -> Implied:
    """Words in quotes imply nothing."""
    quotes = [match[0] for match in QUOTED.finditer(text)]
    rest = QUOTED.sub(" ", text)
    named = _names_in(rest, names)
    subject = _replaced(rest, named, STAND_IN)
    left = _replaced(rest, named, "")
    camera, words = _move_in(subject)
    if words:
        left = left.replace(words[0].strip(), " ")
        subject = _without(subject, words)
    shot = next((size for size, pattern in _SIZE_WORDS.items() if pattern.search(rest)), None)
    if shot:
        left = _SIZE_WORDS[shot].sub(" ", left)
    unwanted = phrasing.parse(rest).unwanted if named else []
    absent = frozenset(person for each in unwanted for person in _names_in(each, names).values())
    conditions = Conditions(people=frozenset(named.values()) - absent, absent=absent, camera=camera, shot=shot)
    if not conditions:
        return Implied(conditions, text)
    if absent:
        subject = re.sub(rf"(?i),?\s+(?:but\s+)?(?:without|with\s+no|not?|or|nor)\s+{STAND_IN}\b", "", subject)
    has_subject = bool(set(terms(left)) - _FILLER - ({"without", "but", "not"} if absent else set()))
    return Implied(conditions, " ".join([subject, *quotes]).strip() if has_subject or quotes else None)


def people_called(texts: Sequence[str], names: Mapping[str, int]) -> dict[str, int]:
    """Those of the texts that are a name and nothing more."""
    known = {tuple(terms(name)): person for name, person in names.items()}
    return {text: known[tuple(terms(text))] for text in texts if tuple(terms(text)) in known}


def _move_in(text: str) -> tuple[Camera | None, re.Match[str] | None]:
    """The longest wording wins, so that "pans up" is a tilt."""
    found = [(move, match) for move, pattern in _MOVE_WORDS.items() if (match := pattern.search(text))]
    return max(found, key=lambda each: len(each[1][0])) if found else (None, None)


def _without(text: str, words: re.Match[str]) -> str:
    """In the middle of a sentence they stay, since it would not read without them."""
    before = text[: words.start()]
    after = text[words.end() :]
    return text if terms(before) and terms(after) else f"{before}{after}".strip(" ,;:")


def _names_in(text: str, names: Mapping[str, int]) -> dict[tuple[int, int], int]:
    """By where each starts and ends. A first or last name will do if it has its capital and is one person's."""
    if not names:
        return {}
    whole = {"".join(terms(name)): person for name, person in names.items()}
    owners: dict[str, set[int]] = {}
    for name, person in names.items():
        for part in terms(name)[:1] + terms(name)[-1:]:
            owners.setdefault(part, set()).add(person)
    words = list(_WORD.finditer(text))
    plain = ["".join(terms(word[0])) for word in words]
    longest = max(len(terms(name)) for name in names)
    found = {}
    at = 0
    while at < len(words):
        stop = next((stop for stop in range(at + longest, at, -1) if "".join(plain[at:stop]) in whole), 0)
        stop = min(stop, len(words))
        has_capital = not words[at][0][0].islower()
        person_id = whole["".join(plain[at:stop])] if stop else None
        if not stop and has_capital and len(owners.get(plain[at], ())) == 1 and not _in_a_longer_name(words, at):
            (person_id,) = owners[plain[at]]
        stop = stop or at + 1
        may_be_a_word = stop == at + 1 and not has_capital
        is_a_word = may_be_a_word and (plain[at] in COMMON or _DETERMINERS.intersection(plain[max(at - 2, 0) : at]))
        if person_id is not None and plain[at] and not is_a_word and not _TOLD_OF.intersection(plain[at - 1 : at]):
            found[words[at].start(), words[stop - 1].end()] = person_id
        at = stop
    return found


def _in_a_longer_name(words: Sequence[re.Match[str]], at: int) -> bool:
    """Ada Lovelace is not the Ada of "Ada Yonath", nor Brad Pitt the Pitt of "the Pitt Rivers Museum"."""
    beside = [*words[max(at - 1, 1) : at], *words[at + 1 : at + 2]]
    text = words[at].string
    pairs = [sorted([word, words[at]], key=re.Match.start) for word in beside if word[0][0].isupper()]
    return any(text[one.end() : other.start()].isspace() for one, other in pairs)


def _replaced(text: str, places: Mapping[tuple[int, int], int], stand_in: str) -> str:
    for start, end in sorted(places, reverse=True):
        text = f"{text[:start]}{stand_in}{text[end:]}"
    return text
