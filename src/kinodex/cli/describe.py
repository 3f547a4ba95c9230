"""`kinodex describe`."""

from typing import Annotated

import typer

from kinodex.cli.options import Context, JsonOption, LibraryOption, begin, read_lines
from kinodex.cli.output import print_json, show
from kinodex.text import clock


def describe(
    context: Context,
    file: Annotated[str, typer.Argument(help="A video, whether or not it is indexed.")],
    captions: Annotated[str | None, typer.Option(metavar="FILE", help="Rank this file's lines for it instead.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Give labels, and neither caption nor transcribe.")] = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give a timeline of what a video shows and says."""
    opened, as_json = begin(context, library, as_json)
    if captions:
        ranked = opened.rank_captions(file, dict.fromkeys(read_lines(captions)))
        for each in [] if as_json else ranked:
            show((f"{each.score:6.3f}", "green"), (f"{clock(each.time):>8}", "cyan"), each.caption)
        print_json(ranked if as_json else [])
        return
    passages = opened.describe(file, quick=quick)
    for passage in [] if as_json else passages:
        span = f"{clock(passage.start)} - {clock(passage.end)}"
        show((f"{span:>17}", "cyan"), ("shows" if passage.kind == "picture" else "says ", "dim"), passage.text)
    print_json(passages if as_json else [])
