"""Options that every command takes, before its name or after it."""

from dataclasses import dataclass
from typing import Annotated

import typer

from kinodex.cli.output import keep_stdout_for_json
from kinodex.library import Library

Context = typer.Context
LibraryOption = Annotated[
    str | None, typer.Option("--library", metavar="DIR", description="The library's folder. Or set KINODEX_LIBRARY.")
]
JsonOption = Annotated[
    bool, typer.Option("--json", description="Print JSON Lines, and nothing else, on standard output.")
]
PathsArgument = Annotated[list[str] | None, typer.Argument(metavar="PATH", description="Files and folders.")]


@dataclass(frozen=True)
class GlobalOptions:
    library: str | None
    as_json: bool


def begin(context: Context, library: str | None, as_json: bool) -> tuple[Library, bool]:
    """The library, open until the command ends, and whether to print JSON."""
    opened = context.with_resource(Library(library or context.obj.library))
    return opened, wants_json(context, as_json)


def wants_json(context: Context, as_json: bool) -> bool:
    wanted = as_json or context.obj.as_json
    if wanted:
        keep_stdout_for_json()
    return wanted
