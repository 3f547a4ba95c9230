"""CSV and JSON Lines."""

import csv
import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kinodex.export.selection import Cut
from kinodex.text import printable

_NOT_FOR_PEOPLE = ("explanation", "thumbnail_id", "video_id")
_WITH_SPACES = ("also_in", "people")
"""Lists whose items may hold spaces themselves."""


def write_table(cuts: Sequence[Cut], file: Path) -> None:
    write_rows([_fields(cut) for cut in cuts], file)


def write_rows(rows: Sequence[dict[str, Any]], file: Path) -> None:
    """As CSV or JSON Lines, by the file's ending."""
    if file.suffix.lower() == ".csv":
        _write_csv(rows, file)
    else:
        file.write_text("".join(json.dumps(row) + "\n" for row in rows), newline="\n")


def _write_csv(rows: Sequence[dict[str, Any]], file: Path) -> None:
    columns = dict.fromkeys(name for row in rows for name in row if name not in _NOT_FOR_PEOPLE)
    # Excel takes a file for UTF-8 only if it begins with the mark.
    with file.open("w", encoding="utf-8-sig", newline="") as opened:
        writer = csv.writer(opened)
        writer.writerow(columns)
        for row in rows:
            writer.writerow(_cell(row.get(name), " | " if name in _WITH_SPACES else " ") for name in columns)


def _fields(cut: Cut) -> dict[str, Any]:
    return asdict(cut.given) | {"start": round(cut.start, 3), "end": round(cut.end, 3), "video_id": cut.video.id}


def _cell(value: object, separator: str) -> object:
    if not isinstance(value, str | list):
        return value
    text = printable(separator.join(value) if isinstance(value, list) else value)
    # A spreadsheet would run these as formulas. One that parts cells at semicolons would find a start after those too.
    return re.sub(r"(^|;)(?=[\s\"]*[=+@-])", r"\1'", text)
