"""Dates and durations as people type them."""

import re
from datetime import date, datetime, timedelta

from kinodex.errors import KinodexError
from kinodex.media.types import MAX_DURATION_SECONDS

When = date | datetime | str
_SECONDS_BY_UNIT = {"h": 3600, "m": 60, "s": 1}
_MOST_CHARACTERS = 100
_NUMBER = r"(\d+(?:\.\d+)?|\.\d+)"
_WITH_UNIT = rf"{_NUMBER}\s*(h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?)\s*"
# dateutil takes this for a decimal fraction.
_YEAR_AND_MONTH = re.compile(r"^(\d{4})\.(\d\d?)$|^(\d\d?)\.(\d{4})$")
# dateutil reads UTC+2 as POSIX does, two hours behind. People mean ahead.
_NAMED_OFFSET = re.compile(r"\s*(?:UTC|GMT)\s*(?=[+-]\d)", re.IGNORECASE)
_ZONE_NAME = re.compile(r"\d\s*(?:[AP]M\s*)?(?!(?:UTC|GMT|[AP]M)\b)\b[A-Z]{2,5}\s*(?:[+-][\d:]+)?$", re.IGNORECASE)


def period(when: When) -> tuple[float, float]:
    """The start and the exclusive end of a year, month, day or instant, in seconds since 1970. Days are local."""
    if isinstance(when, str):
        return _parse_period(when.strip())
    if isinstance(when, datetime):
        return _timestamp(when), _timestamp(when) + 1
    if not isinstance(when, date):
        raise KinodexError(f"A date is a string such as '2024-06', a date or a datetime, not {type(when).__name__}.")
    midnight = datetime(when.year, when.month, when.day)
    return _timestamp(midnight), _timestamp(midnight + timedelta(days=1))


def _timestamp(when: datetime) -> float:
    # Windows knows no local time before 1970, and no video's date is that exact.
    if when.tzinfo is None and when.year <= 1970:
        return (when - datetime(1970, 1, 1)).total_seconds()
    return when.timestamp()


def _parse_period(typed: str) -> tuple[float, float]:
    from dateutil.parser import parse
    from dateutil.relativedelta import relativedelta

    unreadable = KinodexError(f"Cannot read {typed!r} as a date. Write it as 2024, 2024-06 or 2024-06-30.")
    if len(typed) > _MOST_CHARACTERS:
        raise unreadable
    if ":" in typed and _ZONE_NAME.search(typed.partition(":")[2]):
        raise KinodexError(f"The time zone in {typed} has several meanings. Write it as UTC or as +02:00.")
    text = _NAMED_OFFSET.sub(" ", _YEAR_AND_MONTH.sub(lambda match: match[0].replace(".", "-"), typed))
    # Whatever the text leaves out comes from the default, so two defaults show what that is.
    early = datetime(4, 1, 1)
    late = datetime(8, 12, 28, 23, 59, 59)
    try:
        first = parse(text, default=early)
        other = parse(text, default=late)
        if first.year != other.year:
            raise unreadable
        if f"{first.year:04}" not in text:
            raise KinodexError(f"The year in {typed} is unclear. Write it with four digits, as in 2024-06-30.")
        if not re.match(r"\d{4}", text) and first != parse(text, default=early, dayfirst=True):
            raise KinodexError(f"In the date {typed} the day and month could be either way round. Write YYYY-MM-DD.")
        given = [getattr(first, part) == getattr(other, part) for part in ("month", "day", "hour", "minute", "second")]
        if given != sorted(given, reverse=True):
            raise unreadable
        unit = ("years", "months", "days", "hours", "minutes", "seconds")[sum(given)]
        return _timestamp(first), _timestamp(first + relativedelta(**{unit: 1}))  # type: ignore[arg-type]
    except (ValueError, ArithmeticError, OSError) as error:
        raise unreadable from error


def seconds(duration: float | str | timedelta) -> float:
    """From 90, `90s`, `1.5 min`, `1h30m` or `1:30`."""
    if isinstance(duration, timedelta):
        duration = duration.total_seconds()
    text = str(duration).strip().lower()
    is_short = len(text) <= _MOST_CHARACTERS
    if is_short and re.fullmatch(rf"(\d+:){{0,2}}{_NUMBER}", text):
        total = sum(float(part) * 60**power for power, part in enumerate(reversed(text.split(":"))))
    elif is_short and re.fullmatch(f"(?:{_WITH_UNIT})+", text):
        total = sum(float(amount) * _SECONDS_BY_UNIT[unit[0]] for amount, unit in re.findall(_WITH_UNIT, text))
    else:
        raise KinodexError(f"Cannot read {duration!r} as a duration. Write it as 90, 90s, 1.5m or 1:30.")
    # Far past any video, so that a generous "at most" is still taken.
    if total > 1000 * MAX_DURATION_SECONDS:
        raise KinodexError(f"The duration {text} is longer than any video can be. Write it as 90, 90s, 1.5m or 1:30.")
    return total
