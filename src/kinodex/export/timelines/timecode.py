"""SMPTE timecode (ST 12-1): its rates, and labels to frames and back."""

import re
from fractions import Fraction

NTSC = Fraction(1000, 1001)
_RATES = (*map(Fraction, (30, 24, 25, 60, 50, 48)), *(rate * NTSC for rate in (30, 24, 60, 48)))
_DROPPING_RATES = (30 * NTSC, 60 * NTSC)
_LABEL = re.compile(r"(\d+)[:;.](\d\d)[:;.](\d\d)([:;.])(\d+)")


def exact_rate(stated: Fraction) -> Fraction:
    """Some headers round 30000/1001 to 2997/100."""
    return next((rate for rate in _RATES if abs(stated / rate - 1) < 2e-4), stated)


def timecode_rate(rate: Fraction) -> Fraction:
    """Timecode has few rates. For any other, one that is a multiple or a part of it keeps cuts on its frames."""
    if rate in _RATES:
        return rate
    multiples = [offered for offered in _RATES if offered % rate == 0]
    if multiples:
        return multiples[0]
    parts = [offered for offered in _RATES if rate % offered == 0]
    if parts:
        return max(parts)
    return min(_RATES, key=lambda offered: abs(offered - rate))


def can_drop(rate: Fraction) -> bool:
    return rate in _DROPPING_RATES


def read_label(label: str | None, rate: Fraction) -> tuple[int, bool]:
    """The frames from midnight, and whether it is drop-frame."""
    parts = _LABEL.fullmatch(label or "")
    if parts is None:
        return 0, False
    minutes = 60 * int(parts[1]) + int(parts[2])
    frames = (60 * minutes + int(parts[3])) * round(rate) + int(parts[5])
    if parts[4] == ":" or rate % (30 * NTSC):
        return frames, False
    return frames - _dropped_a_minute(rate) * (minutes - minutes // 10), True


def label_count(frames: int, rate: Fraction, *, drop_frame: bool) -> int:
    """How many labels come before a frame's, with those that drop-frame skips in nine minutes of ten."""
    if not drop_frame:
        return frames
    dropped = _dropped_a_minute(rate)
    short_minute = 60 * round(rate) - dropped
    tens, rest = divmod(frames, 10 * short_minute + dropped)
    return frames + dropped * (9 * tens + max(rest - dropped, 0) // short_minute)


def write_label(frames: int, rate: Fraction, *, drop_frame: bool) -> str:
    seconds, frame = divmod(label_count(frames, rate, drop_frame=drop_frame), round(rate))
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours % 24:02}:{minutes:02}:{seconds:02}{';' if drop_frame else ':'}{frame:02}"


def _dropped_a_minute(rate: Fraction) -> int:
    return round(rate) // 15
