"""The date of recording that phones, cameras, screen recorders and people put in a file's name."""

import os
import re
import time
from contextlib import suppress
from datetime import datetime

_MONTHS = "january february march april may june july august september october november december".split()
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_MONTH_NAME = rf"(?P<month>{'|'.join([*_MONTHS, 'sept', *(name[:3] for name in _MONTHS)])})"
_DAY = r"(?P<day>\d\d?)"
_GAP = r"[-_., ]{0,2}"
_TIME = (
    r"(?:(?:[-_. t]{0,3}| at )(?P<hour>\d\d|\d(?=\D))[-_.:h ]?(?P<minute>\d\d)[-_.:m ]?(?P<second>\d\d)(?:\d{3})?"
    r"(?:\s?(?P<half>[ap])m(?![a-z]))?)?"
)
_SPELLINGS = [
    re.compile(rf"(?<!\d){spelling}{_TIME}(?!\d)")
    for spelling in (
        rf"{_YEAR}(?P<gap>[-_. ])(?P<month>\d\d?)(?P=gap){_DAY}",
        rf"{_YEAR}年(?P<month>\d\d?)月{_DAY}日",
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
        rf"{_DAY}(?:st|nd|rd|th)?{_GAP}{_MONTH_NAME}{_GAP}{_YEAR}",
        rf"(?<![a-z]){_MONTH_NAME}{_GAP}{_DAY}(?:st|nd|rd|th)?[-_., ]{{1,2}}{_YEAR}",
        rf"{_YEAR}{_GAP}{_MONTH_NAME}{_GAP}{_DAY}",
        rf"(?P<one>\d\d?)(?P<gap>[-_. ])(?P<other>\d\d?)(?P=gap){_YEAR}",
    )
]
# Eight digits of a hash or a UUID may look like a date.
_HASH = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?=\d*[a-f]+\d+[a-f])[\da-f]{16,}")
_LEEWAY_SECONDS = 2 * 24 * 3600


def date_in_name(path: str | bytes) -> float | None:
    """In seconds since 1970, by the local clock. A day with no time is taken at noon, which other time zones share."""
    name = _HASH.sub(" ", os.path.basename(os.fsdecode(path)).casefold())
    for spelling in _SPELLINGS:
        for match in spelling.finditer(name):
            with suppress(ValueError):
                seconds = _seconds_of(match.groupdict())
                if seconds < time.time() + _LEEWAY_SECONDS:
                    return seconds
    return None


def _seconds_of(parts: dict[str, str]) -> float:
    month, day = _month_and_day(parts)
    when = datetime(int(parts["year"]), month, day, 12)
    if parts["hour"]:
        hour = int(parts["hour"])
        if parts["half"]:
            hour = hour % 12 + (12 if parts["half"] == "p" else 0)
        # Six digits after a date may be a counter instead.
        with suppress(ValueError):
            when = when.replace(hour=hour, minute=int(parts["minute"]), second=int(parts["second"]))
    if when.year > 1970:
        return when.timestamp()
    # Windows has no local time that early.
    return (when - datetime(1970, 1, 1)).total_seconds() + time.timezone


def _month_and_day(parts: dict[str, str]) -> tuple[int, int]:
    if "month" in parts:
        month = parts["month"]
        number = int(month) if month.isdecimal() else [name[:3] for name in _MONTHS].index(month[:3]) + 1
        return number, int(parts["day"])
    one = int(parts["one"])
    other = int(parts["other"])
    if one != other and max(one, other) <= 12:
        raise ValueError("the day and month could be either way round")
    return min(one, other), max(one, other)
