"""The list of commands, and what they all have in common."""

import logging
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from kinodex.cli import copies, describe, doctor, index, label, people, research, search, serve, upkeep
from kinodex.cli.help import PlainCommand, PlainGroup
from kinodex.cli.options import Context, GlobalOptions, JsonOption, LibraryOption
from kinodex.cli.output import say
from kinodex.errors import KinodexError

app = typer.Typer(
    cls=PlainGroup,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    search.search,
    index.index,
    copies.copies,
    copies.duplicates,
    describe.describe,
    label.label,
    serve.serve,
    serve.mcp,
    research.train,
    upkeep.status,
    upkeep.prune,
    upkeep.merge,
    upkeep.export,
    doctor.doctor,
):
    app.command(cls=PlainCommand)(command)
app.command("eval", cls=PlainCommand)(research.evaluate)
app.add_typer(people.app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"kinodex {version('kinodex')}")
        raise typer.Exit


@app.callback()
def before_any_command(
    context: Context,
    library: LibraryOption = None,
    as_json: JsonOption = False,
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, description="Show the version.")
    ] = False,
) -> None:
    """Search your videos by sentence, picture or clip, on your own machine.

    Example: kinodex search "a dog catches a frisbee" ~/Videos
    """
    context.obj = GlobalOptions(library, as_json)


def run(arguments: list[str] | None = None) -> None:
    notices = logging.getLogger("kinodex")
    notices.setLevel(logging.INFO)
    notices.addHandler(logging.StreamHandler())
    try:
        app(arguments, prog_name="kinodex")
    except KinodexError as error:
        say(str(error), "red")
        sys.exit(1)
