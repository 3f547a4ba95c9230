"""Files that list queries, labels or captions: one on each line, or a column of a spreadsheet."""

import csv
import io
from pathlib import Path

from kinodex.errors import KinodexError
from kinodex.text import read_text

_HEADINGS = frozenset("query queries label labels class classes caption captions sentence sentences text".split())
_DELIMITERS_BY_SUFFIX = {".csv": ",;\t", ".tsv": "\t"}
# A title may stand above the heading.
_ROWS_ABOVE_HEADING = 3


def read_list(file: str) -> list[str]:
    text = read_text(Path(file))
    delimiters = _DELIMITERS_BY_SUFFIX.get(Path(file).suffix.lower())
    try:
        lines = _column(file, text, delimiters) if delimiters else text.splitlines()
    except csv.Error as error:
        raise KinodexError(f"Cannot read {file} as a table: {error}. Name it .txt to have its lines read.") from error
    entries = [" ".join(line.split()) for line in lines if line.strip()]
    if not entries:
        raise KinodexError(f"{file} holds no text. Write one entry on each line.")
    return entries


def _column(file: str, text: str, delimiters: str) -> list[str]:
    tables = {delimiter: _rows(text, delimiter) for delimiter in delimiters}
    for delimiter, rows in tables.items():
        for number, row in enumerate(rows[: _ROWS_ABOVE_HEADING + 1]):
            at = next((at for at, cell in enumerate(row) if cell.strip().lower() in _HEADINGS), None)
            # Further down a single column, "text" is an entry like any other.
            if at is None or (number and len(row) == 1):
                continue
            if len(row) == 1:
                return _column_of_one(file, {each: table[1:] for each, table in tables.items()}, has_heading=True)
            if any(len(_filled(later[len(row) :])) for later in rows[number + 1 :]):
                raise KinodexError(f"A row of {file} is longer than its heading. Quote text that holds {delimiter!r}.")
            return [later[at] for later in rows[number + 1 :] if at < len(later)]
    return _column_of_one(file, tables, has_heading=False)


def _column_of_one(file: str, tables: dict[str, list[list[str]]], *, has_heading: bool) -> list[str]:
    for rows in tables.values():
        widths = {len(_filled(row)) for row in rows}
        if widths == {1} and all(len(row) > 1 for row in rows):
            return [_filled(row)[0] for row in rows]
        if not has_heading and len(rows) > 1 and len(widths) == 1 and widths != {1}:
            raise KinodexError(f"{file} has several columns. Head the one to read with `query` or `label`.")
    # A program that parts cells at semicolons leaves commas unquoted.
    delimiter, rows = next(iter(tables.items()))
    return [delimiter.join(_filled(row)) for row in rows]


def _rows(text: str, delimiter: str) -> list[list[str]]:
    return [row for row in csv.reader(io.StringIO(text), delimiter=delimiter) if "".join(row).strip(" ,;\t")]


def _filled(row: list[str]) -> list[str]:
    return [cell for cell in row if cell.strip()]
