"""Printing. File names and queries stay text, whatever they hold."""

import json
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import cache
from typing import Any

from rich.console import Console
from rich.text import Text

_DIRECTION_OVERRIDES = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


@cache
def console(*, stderr: bool) -> Console:
    return Console(stderr=stderr, soft_wrap=True, highlight=False)


def printable(text: str) -> str:
    """With control characters, and bytes that are not text, spelled out."""
    spelled = "".join(ascii(c)[1:-1] if _could_mislead(c) else c for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return spelled.encode(encoding, "backslashreplace").decode(encoding)


def _could_mislead(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") or character in _DIRECTION_OVERRIDES


def say(message: str, style: str = "") -> None:
    """A line for the person at the terminal, kept apart from results."""
    console(stderr=True).print(Text(printable(message), style))


def show(*cells: str | tuple[str, str]) -> None:
    """A line of results. A cell is a text, or a text and its style."""
    styled = [(cell, "") if isinstance(cell, str) else cell for cell in cells]
    out = console(stderr=False)
    if out.is_terminal:
        out.print(Text("  ").join(Text(printable(text), style) for text, style in styled))
    else:
        print("  ".join(printable(text) for text, _ in styled).rstrip())


def print_json(records: Iterable[Any]) -> None:
    for record in records:
        print(json.dumps(record if isinstance(record, dict) else asdict(record)))
    sys.stdout.flush()


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{tenths / 10:04.1f}" if hours else f"{minutes}:{tenths / 10:04.1f}"


def counted(things: int | Sequence[object], noun: str) -> str:
    count = things if isinstance(things, int) else len(things)
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
