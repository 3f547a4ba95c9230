"""Rows of a CSV file as a spreadsheet saves it, or of JSON Lines."""

import csv
import io
import json
import os
import re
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
    """By each column's name in lower case, with underscores between its words."""
    separator: str = ""

    def text(self, column: str) -> str:
        value = self.cells.get(column)
        if isinstance(value, list | dict):
            raise KinodexError(f"{self.place} has several values for {column}. Give one.")
        return "" if value is None else str(value).strip()


def read_rows(table: Path, required: Sequence[Sequence[str]]) -> list[Row]:
    """`required` gives each column that must be there by its names. Case and punctuation in them do not count."""
    text = read_text(table)
    read = _json_rows if text.lstrip().startswith("{") else _csv_rows
    return list(read(table, text, required))


def path_beside(folder: Path, name: str) -> str:
    """The absolute path that a cell names, whichever way its slashes lean. The file may be missing."""
    paths = [os.path.abspath(folder / os.path.expanduser(spelling)) for spelling in (name, name.replace("\\", "/"))]
    return next(filter(os.path.isfile, paths), paths[-1])


def _column(name: str) -> str:
    """`startTime`, `Start time` and `START-TIME:` are all `start_time`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return "_".join(re.findall(r"[^\W_]+", spaced.lower()))


def _absent(names: Sequence[str], required: Sequence[Sequence[str]]) -> list[str]:
    return [spellings[0] for spellings in required if not set(spellings) & set(names)]


def _json_rows(table: Path, text: str, required: Sequence[Sequence[str]]) -> Iterator[Row]:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        place = f"Line {number} of {table}"
        try:
            cells = {_column(name): value for name, value in json.loads(line).items()}
        except (ValueError, AttributeError, RecursionError) as error:
            raise KinodexError(f"{place} is not a JSON object. Write one on each line.") from error
        absent = _absent(list(cells), required)
        if absent:
            raise KinodexError(f"{place} has no {' and no '.join(absent)}. Add it.")
        yield Row(place, cells)


def _csv_rows(table: Path, text: str, required: Sequence[Sequence[str]]) -> Iterator[Row]:
    lines = io.StringIO(text)
    header_line, separator, names = _header(table, lines, required)
    repeated = [name for name in names if name and names.count(name) > 1]
    if repeated:
        raise KinodexError(f"Line {header_line} of {table} has two columns named {repeated[0]}. Remove one.")
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = header_line
    try:
        for row in rows:
            place = f"Line {line + 1} of {table}"
            line = header_line + rows.line_num
            if any(map(str.strip, row[len(names) :])):
                raise KinodexError(
                    f"{place} has more cells than the header. Put quotes round values with {separator!r}."
                )
            repeats_header = list(map(_column, row)) == names
            if any(map(str.strip, row)) and not repeats_header:
                cells = dict(zip(names, map(str.strip, row), strict=False))
                yield Row(place=place, cells=cells, separator=separator)
    except csv.Error as error:
        raise KinodexError(f"Line {line + 1} of {table} has a quote that is not closed, or a stray one.") from error


def _header(table: Path, lines: io.StringIO, required: Sequence[Sequence[str]]) -> tuple[int, str, list[str]]:
    """It may lie below a title."""
    nearest_line = 1
    fewest_absent = _absent([], required)
    for number, line in enumerate(islice(iter(lines.readline, ""), _HEADER_WITHIN_LINES), 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])
            names = list(map(_column, cells))
            absent = _absent(names, required)
            if not absent:
                return number, separator, names
            if len(absent) < len(fewest_absent):
                nearest_line = number
                fewest_absent = absent
    raise KinodexError(
        f"Line {nearest_line} of {table} has no column named {' or '.join(fewest_absent)}. Add it to the header."
    )
