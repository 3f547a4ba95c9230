"""Options that every command takes, before its name or after it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from kinodex.cli.output import keep_stdout_for_json
from kinodex.errors import KinodexError
from kinodex.library import Library
from kinodex.text import read_text

Context = typer.Context
LibraryOption = Annotated[
    str | None, typer.Option("--library", metavar="DIR", help="The library's folder. Or set KINODEX_LIBRARY.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON Lines, and nothing else, on standard output.")]
PathsArgument = Annotated[list[str] | None, typer.Argument(metavar="PATH", help="Files and folders.")]


@dataclass(frozen=True)
class GlobalOptions:
    library: str | None
    as_json: bool


def begin(context: Context, library: str | None, as_json: bool) -> tuple[Library, bool]:
    """The library, open until the command ends, and whether to print JSON."""
    return context.with_resource(Library(library or context.obj.library)), wants_json(context, as_json)


def wants_json(context: Context, as_json: bool) -> bool:
    if wanted := as_json or context.obj.as_json:
        keep_stdout_for_json()
    return wanted


def read_lines(file: str) -> list[str]:
    if lines := [line.strip() for line in read_text(Path(file)).splitlines() if line.strip()]:
        return lines
    raise KinodexError(f"{file} holds no text. Write a sentence on each line.")
