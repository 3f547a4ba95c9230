"""English numbers as digits and as words, so that "nineteen seventy" finds 1970, and 1970 finds it."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, product

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen".split()
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_SCALES = {"billion": 10**9, "million": 10**6, "thousand": 1000, "hundred": 100}
_VALUES = dict(zip(_SMALL, range(20), strict=True)) | dict(zip(_TENS, range(20, 100, 10), strict=True))
_ODD_ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth"}
_ODD_ORDINALS |= {"nine": "ninth", "twelve": "twelfth"}
_ORDINALS = {word: _ODD_ORDINALS.get(word, re.sub("y$", "ie", word) + "th") for word in [*_VALUES, *_SCALES]}
_DECADES = {word: f"{word[:-1]}ies" for word in _TENS}
_PLAIN_WORDS = {changed: word for forms in (_ORDINALS, _DECADES) for word, changed in forms.items()}
# "Ten thirty" is more likely a time of day, which is written as two numbers.
_CENTURIES = range(13, 21)
_DIGITS = re.compile("([1-9][0-9]{0,11}|0)(st|nd|rd|th|s)?")
_MOST_SPELLINGS = 32


def in_digits(words: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    """Each term, or each number as one term of digits, with the first and last of the words that it came from."""
    first = 0
    while first < len(words):
        value, stop = _year(words, first) or _cardinal(words, first) or (None, first + 1)
        yield words[first] if value is None else f"{value}{_ending(words[stop - 1], value)}", first, stop - 1
        first = stop


def with_digits(words: Sequence[str]) -> list[str]:
    return [term for term, _, _ in in_digits(words)]


def spellings(words: Sequence[str]) -> list[list[str]]:
    """As given, and with its numbers written in each of the usual ways."""
    mixed = islice(product(*map(_ways_to_write, with_digits(words))), _MOST_SPELLINGS)
    return [phrase.split() for phrase in dict.fromkeys([" ".join(words), *map(" ".join, mixed)])]


def _ending(last_word: str, value: int) -> str:
    if last_word not in _PLAIN_WORDS:
        return ""
    if last_word.endswith("ies"):
        return "s"
    return "th" if value % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(value % 10, "th")


def _year(words: Sequence[str], first: int) -> tuple[int, int] | None:
    century = _VALUES.get(words[first], 0)
    if century not in _CENTURIES:
        return None
    has_oh = list(words[first + 1 : first + 2]) in (["oh"], ["o"])
    rest = _below_hundred(words, first + 1 + has_oh)
    if rest is None or (rest[0] < 10) != has_oh:
        return None
    return 100 * century + rest[0], rest[1]


def _below_hundred(words: Sequence[str], first: int) -> tuple[int, int] | None:
    """Its value, and where it stops."""
    values = [_VALUES.get(_PLAIN_WORDS.get(word, word)) for word in words[first : first + 2]]
    if not values or values[0] is None:
        return None
    if words[first] in _TENS and len(values) > 1 and values[1] and values[1] < 10:
        return values[0] + values[1], first + 2
    return values[0], first + 1


def _cardinal(words: Sequence[str], first: int, below: int = 10**12) -> tuple[int, int] | None:
    """With no scale as large as `below`."""
    found = _below_hundred(words, first) or _multiplier(words, first)
    if found is None:
        return None
    value, stop = found
    while stop < len(words) and words[stop - 1] not in _PLAIN_WORDS:
        scale = _SCALES.get(_PLAIN_WORDS.get(words[stop], words[stop]), 0)
        if not value < scale < below:
            break
        value *= scale
        stop += 1
        following = stop + (list(words[stop : stop + 1]) == ["and"])
        rest = None if words[stop - 1] in _PLAIN_WORDS else _cardinal(words, following, scale)
        if rest and rest[0] < scale:
            value += rest[0]
            stop = rest[1]
    return value, stop


def _multiplier(words: Sequence[str], first: int) -> tuple[int, int] | None:
    """The start of "a hundred" or "3 million"."""
    if first + 1 >= len(words) or words[first + 1] not in _SCALES:
        return None
    if words[first] == "a":
        return 1, first + 1
    return (int(words[first]), first + 1) if re.fullmatch("[0-9]{1,3}", words[first]) else None


def _ways_to_write(term: str) -> list[str]:
    digits = _DIGITS.fullmatch(term)
    if digits is None:
        return [term]
    value = int(digits[1])
    ways = [_spelled(value, " "), _spelled(value, " and ")]
    ways += [re.sub(f"^one (?=({'|'.join(_SCALES)}))", "a ", way) for way in ways]
    century, rest = divmod(value, 100)
    if century in _CENTURIES:
        ways.append(f"{_spelled(century)} {'oh ' * (0 < rest < 10)}{_spelled(rest) if rest else 'hundred'}")
    ways += [f"{value // size} {word}" for word, size in _SCALES.items() if size >= 1000 and value % size == 0 < value]
    forms = {None: {}, "s": _DECADES}.get(digits[2], _ORDINALS)
    ended = [re.sub(r"\w+$", lambda last: forms.get(last[0], last[0]), way) for way in ways]
    return list(dict.fromkeys([term, *ended]))


def _spelled(value: int, joint: str = " ") -> str:
    """`joint` goes before a last part of less than a hundred."""
    if value < 20:
        return _SMALL[value]
    if value < 100:
        return _TENS[value // 10 - 2] + (f" {_SMALL[value % 10]}" if value % 10 else "")
    word, size = next((word, size) for word, size in _SCALES.items() if size <= value)
    count, rest = divmod(value, size)
    ending = f"{joint if rest < 100 else ' '}{_spelled(rest, joint)}" if rest else ""
    return f"{_spelled(count, joint)} {word}{ending}"
