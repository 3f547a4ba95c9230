"""Rows of a CSV file as a spreadsheet saves it, or of JSON Lines."""

import csv
import io
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from kinodex.errors import KinodexError
from kinodex.text import read_text

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50


@dataclass(frozen=True)
class Row:
    place: str
    """Its line and file, to begin a message with."""
    cells: dict[str, Any]
    separator: str = ""


def read_rows(table: Path, required: Sequence[Sequence[str]]) -> list[Row]:
    """`required` gives each column that must be there by its names. Case, spaces and hyphens in them do not count."""
    text = read_text(table)
    return list(
        _json_rows(table, text, required) if text.lstrip().startswith("{") else _csv_rows(table, text, required)
    )


def path_beside(folder: Path, name: str) -> str:
    """The absolute path that a cell names, whichever way its slashes lean. The file may be missing."""
    paths = [os.path.abspath(folder / os.path.expanduser(spelling)) for spelling in (name, name.replace("\\", "/"))]
    return next(filter(os.path.isfile, paths), paths[-1])


def _column(name: str) -> str:
    return "_".join(name.lower().replace("-", " ").split()).strip("*:#_")


def _absent(names: Sequence[str], required: Sequence[Sequence[str]]) -> list[str]:
    return [spellings[0] for spellings in required if not set(spellings) & set(names)]


def _json_rows(table: Path, text: str, required: Sequence[Sequence[str]]) -> Iterator[Row]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            place = f"Line {number} of {table}"
            try:
                cells = {_column(name): value for name, value in json.loads(line).items()}
            except (ValueError, AttributeError, RecursionError) as error:
                raise KinodexError(f"{place} is not a JSON object. Write one on each line.") from error
            if absent := _absent(list(cells), required):
                raise KinodexError(f"{place} has no {' and no '.join(absent)}. Add it.")
            yield Row(place, cells)


def _csv_rows(table: Path, text: str, required: Sequence[Sequence[str]]) -> Iterator[Row]:
    lines = io.StringIO(text)
    line, separator, names = _header(table, lines, required)
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise KinodexError(f"Line {line} of {table} has two columns named {twice}. Remove one.")
    rows, header_line = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), line
    try:
        for row in rows:
            place, line = f"Line {line + 1} of {table}", header_line + rows.line_num
            if any(map(str.strip, row[len(names) :])):
                raise KinodexError(
                    f"{place} has more cells than the header. Put quotes round values with {separator!r}."
                )
            if any(map(str.strip, row)) and list(map(_column, row)) != names:
                yield Row(place, dict(zip(names, map(str.strip, row), strict=False)), separator)
    except csv.Error as error:
        raise KinodexError(f"Line {line + 1} of {table} has a quote that is not closed, or a stray one.") from error


def _header(table: Path, lines: io.StringIO, required: Sequence[Sequence[str]]) -> tuple[int, str, list[str]]:
    """It may lie below a title."""
    nearest = 1, [spellings[0] for spellings in required]
    for number, line in enumerate(islice(iter(lines.readline, ""), _HEADER_WITHIN_LINES), 1):
        for separator in _SEPARATORS:
            names = list(
                map(_column, next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), []))
            )
            if not (absent := _absent(names, required)):
                return number, separator, names
            nearest = min(nearest, (number, absent), key=lambda found: len(found[1]))
    raise KinodexError(
        f"Line {nearest[0]} of {table} has no column named {' or '.join(nearest[1])}. Add it to the header."
    )
