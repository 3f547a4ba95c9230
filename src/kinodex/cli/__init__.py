"""The command line: a thin layer over `Library`."""

import logging
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from kinodex.cli import copies, describe, doctor, index, research, search, serve, upkeep
from kinodex.cli.options import Context, GlobalOptions, JsonOption, LibraryOption
from kinodex.cli.output import say
from kinodex.errors import KinodexError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    search.search,
    index.index,
    copies.copies,
    copies.duplicates,
    describe.describe,
    serve.serve,
    research.train,
    upkeep.status,
    upkeep.prune,
    upkeep.merge,
    upkeep.export,
    doctor.doctor,
):
    app.command()(command)
app.command("eval")(research.evaluate)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"kinodex {version('kinodex')}")
        raise typer.Exit


@app.callback()
def before_any_command(
    context: Context,
    library: LibraryOption = None,
    as_json: JsonOption = False,
    _version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Search your videos by sentence, picture or clip, on your own machine."""
    context.obj = GlobalOptions(library, as_json)


def main() -> None:
    notices = logging.getLogger("kinodex")
    notices.setLevel(logging.INFO)
    notices.addHandler(logging.StreamHandler())
    try:
        app(prog_name="kinodex")
    except KinodexError as error:
        say(str(error), "red")
        sys.exit(1)
