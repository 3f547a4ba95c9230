"""Dates and durations as people type them."""

import re
from datetime import date, datetime, timedelta

from kinodex.errors import KinodexError

When = date | datetime | str
_SECONDS_BY_UNIT = {"h": 3600, "m": 60, "s": 1}


def period(when: When) -> tuple[float, float]:
    """The start and the exclusive end of a year, month, day or instant, in seconds since 1970. Days are local."""
    if isinstance(when, str):
        return _parse_period(when)
    if isinstance(when, datetime):
        return when.timestamp(), when.timestamp() + 1
    midnight = datetime(when.year, when.month, when.day)
    return midnight.timestamp(), (midnight + timedelta(days=1)).timestamp()


def _parse_period(text: str) -> tuple[float, float]:
    from dateutil.parser import parse
    from dateutil.relativedelta import relativedelta

    # Whatever the text leaves out comes from the default, so two defaults show what that is.
    early, late = datetime(1, 1, 1), datetime(2, 12, 28, 23)
    try:
        first, other = parse(text, default=early), parse(text, default=late)
        if first.year != other.year:
            raise ValueError("no year")
        if not re.match(r"\s*\d{4}", text) and first != parse(text, default=early, dayfirst=True):
            raise KinodexError(f"In the date {text} the day and month could be either way round. Write YYYY-MM-DD.")
        missing = (("years", "month"), ("months", "day"), ("days", "hour"))
        unit = next((unit for unit, part in missing if getattr(first, part) != getattr(other, part)), "seconds")
        return first.timestamp(), (first + relativedelta(**{unit: 1})).timestamp()  # type: ignore[arg-type]
    except (ValueError, OverflowError) as error:
        raise KinodexError(f"Cannot read {text!r} as a date. Write it as 2024, 2024-06 or 2024-06-30.") from error


def seconds(duration: float | str) -> float:
    """From 90, `90s`, `1.5 min`, `1h30m` or `1:30`."""
    text = str(duration).strip().lower()
    number = r"(\d+(?:\.\d+)?)"
    with_unit = rf"{number}\s*(h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?)\s*"
    if re.fullmatch(rf"(\d+:){{0,2}}{number}", text):
        return sum(float(part) * 60**power for power, part in enumerate(reversed(text.split(":"))))
    if re.fullmatch(f"(?:{with_unit})+", text):
        return sum(float(amount) * _SECONDS_BY_UNIT[unit[0]] for amount, unit in re.findall(with_unit, text))
    raise KinodexError(f"Cannot read {duration!r} as a duration. Write it as 90, 90s, 1.5m or 1:30.")
