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


def write_json_lines(cuts: Sequence[Cut], file: Path) -> None:
    file.write_text("".join(json.dumps(_fields(cut)) + "\n" for cut in cuts))


def write_csv(cuts: Sequence[Cut], file: Path) -> None:
    rows = [{name: _cell(value) for name, value in _fields(cut).items() if name not in _NOT_FOR_PEOPLE} for cut in cuts]
    # Excel takes a file for UTF-8 only if it begins with the mark.
    with file.open("w", encoding="utf-8-sig", newline="") as opened:
        writer = csv.DictWriter(opened, list({name: None for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)


def _fields(cut: Cut) -> dict[str, Any]:
    return asdict(cut.given) | {"start": round(cut.start, 3), "end": round(cut.end, 3)}


def _cell(value: object) -> object:
    if not isinstance(value, str | list):
        return value
    text = printable(" ".join(value) if isinstance(value, list) else value)
    # A spreadsheet would run these as formulas. One that parts cells at semicolons would find a start after those too.
    return re.sub(r"(^|;)(?=[\s\"]*[=+@-])", r"\1'", text)
