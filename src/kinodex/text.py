"""Times, sizes and file names as a person reads them."""

import unicodedata
from collections.abc import Sized

_DIRECTION_OVERRIDES = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str) -> str:
    """With control characters, and bytes that are not text, spelled out."""
    return "".join(ascii(character)[1:-1] if _could_mislead(character) else character for character in text)


def _could_mislead(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") or character in _DIRECTION_OVERRIDES


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{tenths / 10:04.1f}" if hours else f"{minutes}:{tenths / 10:04.1f}"


def size(count_of_bytes: int) -> str:
    from rich.filesize import decimal

    return decimal(count_of_bytes)


def counted(things: int | Sized, noun: str) -> str:
    count = things if isinstance(things, int) else len(things)
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
