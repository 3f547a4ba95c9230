"""When a video was recorded, by its container's tags or its camera's own notes."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta

# As FFmpeg names them, in lower case. The day of the shoot comes before the day on which the file was made.
_SHOOTING_TAGS = ("com.apple.quicktime.creationdate", "date_recorded", "date", "date-eng", "wm/originalreleasetime")
_FILE_TAGS = ("creation_time", "creationdate", "date_digitized", "modification_date")
_YEAR_FIRST = re.compile(r"(\d{4})[:/.-](\d\d?)[:/.-](\d\d?)(?!\d)")
_YEAR_OR_MONTH = re.compile(r"(\d{4})(?:-(0[1-9]|1[0-2]))?")
_MONTH_NAME = re.compile(r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", re.IGNORECASE)
_FIRST_YEAR_OF_FILM = 1888
_FIRST_YEAR_OF_FILES = 1971
# Cameras with no clock write the first day of 1904 or 1970.
_NO_CLOCK = {(1904, 1, 1), (1969, 12, 31), (1970, 1, 1)}
_DAY_SECONDS = 86_400
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_ASF_DATE_OFFSET = 48
_AVCHD_NOTES = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"
_DV_BLOCK_BYTES = 80
_PACK_BYTES = 5


def recording_time(tag_sets: Sequence[Mapping[str, str]], untagged: Callable[[], datetime | None]) -> float | None:
    """Seconds since 1970, from the tags of the container and then of its streams."""
    lowered = [{name.lower(): value.strip() for name, value in tags.items()} for tags in tag_sets]

    def values(names: Sequence[str]) -> list[str]:
        return [tags[name] for name in names for tags in lowered if name in tags]

    def candidates() -> Iterator[tuple[datetime | None, int]]:
        """Each with the earliest year in which it is believed."""
        yield from ((_read_day(text), _FIRST_YEAR_OF_FILM) for text in values(_SHOOTING_TAGS))
        yield untagged(), _FIRST_YEAR_OF_FILES
        yield from ((_read_day(text), _FIRST_YEAR_OF_FILES) for text in values(_FILE_TAGS))
        yield from ((_read_year_or_month(text), _FIRST_YEAR_OF_FILM) for text in values(_SHOOTING_TAGS))

    for when, earliest_year in candidates():
        if when is not None and when.year >= earliest_year and _is_plausible(when):
            return _seconds(when)
    return None


def asf_date(header: bytes) -> datetime | None:
    """Windows Media's, in tenths of a microsecond since 1601."""
    _, found, properties = header.partition(_ASF_FILE_PROPERTIES)
    ticks = int.from_bytes((found + properties)[_ASF_DATE_OFFSET : _ASF_DATE_OFFSET + 8], "little")
    try:
        return datetime(1601, 1, 1, tzinfo=UTC) + timedelta(microseconds=ticks // 10)
    except OverflowError:
        return None


def dv_date(frame: bytes) -> datetime | None:
    """From the packs of a frame's fourth to sixth blocks (IEC 61834). A tape's capture is usually years later."""
    blocks = (frame[number * _DV_BLOCK_BYTES :][3 : _DV_BLOCK_BYTES - 2] for number in (3, 4, 5))
    packs = _packs(b"".join(blocks))
    if 0x62 not in packs:
        return None
    _, day, month, year = packs[0x62]
    _, second, minute, hour = packs.get(0x63, bytes(4))
    century = 0x19 if year >= 0x75 else 0x20
    return _from_decimal_bytes([century, year, month & 0x1F, day & 0x3F, hour & 0x3F, minute & 0x7F, second & 0x7F])


def avchd_date(frame: bytes) -> datetime | None:
    """From the notes that camcorders put before a keyframe's pixels."""
    packs: dict[int, bytes] = {}
    for escaped in frame.split(_AVCHD_NOTES)[1:]:
        notes = escaped[:2048].replace(b"\0\0\3", b"\0\0")
        count = int.from_bytes(notes[:1])
        packs |= _packs(notes[1 : 1 + _PACK_BYTES * count])
    if 0x18 not in packs or 0x19 not in packs:
        return None
    return _from_decimal_bytes([*packs[0x18][1:], *packs[0x19]])


def _packs(content: bytes) -> dict[int, bytes]:
    starts = range(0, len(content) - _PACK_BYTES + 1, _PACK_BYTES)
    return {content[start]: content[start + 1 : start + _PACK_BYTES] for start in starts}


def _from_decimal_bytes(century_to_second: Sequence[int]) -> datetime | None:
    """Binary-coded decimal, in which a clock that was never set writes no digits."""
    digits = bytes(century_to_second).hex()
    return _read_day(f"{digits[:8]}T{digits[8:]}")


def _read_day(text: str) -> datetime | None:
    """A date such as 03/05/2019 could be either of two, and is passed over."""
    try:
        if year_first := _YEAR_FIRST.match(text):
            year, month, day = map(int, year_first.groups())
            return datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}{text[year_first.end() :]}")
        if _MONTH_NAME.search(text) and re.search(r"\d{4}", text):
            from dateutil import parser

            return parser.parse(text, default=datetime(2000, 1, 1), ignoretz=True)
        return datetime.fromisoformat(text)
    except ValueError, OverflowError:
        return None


def _read_year_or_month(text: str) -> datetime | None:
    parts = _YEAR_OR_MONTH.fullmatch(text)
    if parts is None or int(parts[1]) < _FIRST_YEAR_OF_FILM:
        return None
    return datetime(int(parts[1]), int(parts[2] or 1), 1)


def _is_plausible(when: datetime) -> bool:
    if (when.year, when.month, when.day) in _NO_CLOCK:
        return False
    return when.replace(tzinfo=UTC).timestamp() < time.time() + 2 * _DAY_SECONDS


def _seconds(when: datetime) -> float:
    """A tag with an offset tells the time on the camera's clock, and that day is the one that people search by."""
    if when.tzinfo is not None and not when.utcoffset():
        return when.timestamp()
    try:
        return when.replace(tzinfo=None).timestamp()
    except OSError:
        # Windows has no local time before 1970.
        return when.replace(tzinfo=UTC).timestamp()
