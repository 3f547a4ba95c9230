"""The span of a video that each row of a table describes, however its columns are named and its times written."""

import logging
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from kinodex.errors import KinodexError
from kinodex.evaluation.datasets import Span
from kinodex.evaluation.tables import Row
from kinodex.search import filters

_EDGES = {
    **dict.fromkeys(("start", "starts", "begin", "begins", "beginning", "onset"), "start"),
    **dict.fromkeys(("end", "ends", "stop", "finish"), "end"),
}
# These mean a time only beside their partner: `from` alone may be a source, and `duration` that of the whole video.
_PAIRED = {"from": "to", "in": "out", "onset": "offset"}
_LENGTHS = ("duration", "length")
_UNIT_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
}
_FILLERS = set("time timestamp timecode t ts tc at in of point clip segment moment h m hh mm ss".split())
_OTHER_NAMES_OF_TIMES = set("time times timestamp timestamps timecode span spans".split())
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_log = logging.getLogger(__name__)


class _Column(NamedTuple):
    name: str
    unit_seconds: float


def read_spans(rows: Sequence[Row]) -> list[Span | None]:
    """None for a row with no times, which describes its whole video."""
    # The rows of JSON Lines may each name their own.
    columns_for: dict[tuple[str, ...], dict[str, _Column]] = {}
    for row in rows:
        if tuple(row.cells) not in columns_for:
            columns_for[tuple(row.cells)] = _time_columns(row)
    columns = [columns_for[tuple(row.cells)] for row in rows]
    times = [row.text(column.name) for row, its in zip(rows, columns, strict=True) for column in its.values()]
    mark = _decimal_mark(times)
    return [_span(row, its, mark) for row, its in zip(rows, columns, strict=True)]


def _time_columns(row: Row) -> dict[str, _Column]:
    """By `start`, `end` and `length`. Whatever else looks like a time is named, and never passed over."""
    plain = {name: _plain_name(name) for name in row.cells}
    subjects = {subject for subject, _ in plain.values()}
    roles = _EDGES | dict.fromkeys(_LENGTHS, "length")
    for start, end in _PAIRED.items():
        if {start, end} <= subjects:
            roles |= {start: "start", end: "end"}
    columns: dict[str, _Column] = {}
    for role in ("start", "end", "length"):
        names = [role] if role in plain else [name for name in plain if roles.get(plain[name][0]) == role]
        if len(names) > 1 and role != "length":
            raise KinodexError(f"{row.place} has both {names[0]} and {names[1]}. Name the one to use {role}.")
        if names:
            columns[role] = _Column(names[0], plain[names[0]][1])
    if "start" in columns:
        return columns
    for name in plain.keys() - {column.name for column in columns.values()}:
        words = set(name.split("_"))
        if words & _EDGES.keys() and words & {"frame", "frames"}:
            raise KinodexError(f"{row.place} counts frames in {name}. Give start and end columns in seconds.")
        if words & (_EDGES.keys() | _OTHER_NAMES_OF_TIMES):
            _log.warning("%s has %s, which is not read. To describe a span, give start and end.", row.place, name)
    return {role: column for role, column in columns.items() if role != "length"}


def _plain_name(name: str) -> tuple[str, float]:
    """What a column such as `clip_start_time_ms` is about, and the seconds in its unit."""
    words = re.sub(r"(?<=[a-z])(?=time)|^t(?=start|end)", r"\g<0>_", name).split("_")
    units = [_UNIT_SECONDS[word] for word in words if word in _UNIT_SECONDS]
    subject = [word for word in words if word not in _UNIT_SECONDS and word not in _FILLERS]
    if not subject and "in" in words:
        subject = ["in"]
    return "_".join(subject), units[-1] if units else 1.0


def _decimal_mark(times: Sequence[str]) -> str | None:
    """As the times that can be read one way only show it."""
    telling = (re.search(r"([.,])\d+\D*$", time) for time in times if not _EITHER_WAY.fullmatch(time))
    marks = {found[1] for found in telling if found}
    return marks.pop() if len(marks) == 1 else None


def _span(row: Row, columns: dict[str, _Column], mark: str | None) -> Span | None:
    filled = {role: column for role, column in columns.items() if row.text(column.name)}
    if not filled.keys() & {"start", "end"}:
        return None
    if "start" not in filled or not filled.keys() & {"end", "length"}:
        raise KinodexError(
            f"{row.place} has no {'end' if 'start' in filled else 'start'}. Give both times, or neither."
        )
    start = _seconds(row, filled["start"], mark)
    end = _seconds(row, filled["end"], mark) if "end" in filled else start + _seconds(row, filled["length"], mark)
    if not start < end < math.inf:
        raise KinodexError(f"{row.place} ends at {end:g} s, which is not after its start at {start:g} s.")
    return start, end


def _seconds(row: Row, column: _Column, mark: str | None) -> float:
    written = row.text(column.name)
    plain = written
    doubtful = _EITHER_WAY.fullmatch(written)
    if doubtful:
        # With nothing else to go by, the separator tells: where semicolons part the cells, commas are decimal.
        looks_decimal = (doubtful[1] == ",") == (row.separator == ";")
        if mark is None and (not looks_decimal or column.unit_seconds < 1):
            raise KinodexError(
                f"{row.place} has the {column.name} {written}, which may mean thousands. Write it as 1:30.5."
            )
        if mark not in (None, doubtful[1]):
            plain = written.replace(doubtful[1], "")
    plain = re.sub(r"[,.](?=\d{3}[.,])|(?<=\d)[\s'](?=\d{3})", "", plain).replace(",", ".")
    if re.fullmatch(r"\d*\.?\d+([eE][+-]?\d+)?", plain):
        return float(plain) * column.unit_seconds
    try:
        return filters.seconds(plain)
    except KinodexError:
        raise KinodexError(f"{row.place} has the {column.name} {written!r}. Write it as 90.5 or 1:30.5.") from None
