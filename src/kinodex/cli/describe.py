"""`kinodex describe`."""

from typing import Annotated

import typer

from kinodex.cli.lists import read_list
from kinodex.cli.options import Context, JsonOption, LibraryOption, begin
from kinodex.cli.output import print_json, show
from kinodex.search.describe import Passage, RankedCaption
from kinodex.text import clock

_VERBS = {"picture": "shows", "screen_text": "reads", "speech": "says", "subtitles": "says"}


def describe(
    context: Context,
    file: Annotated[str, typer.Argument(metavar="FILE", description="A video, whether or not it is indexed.")],
    captions: Annotated[
        str | None, typer.Option(metavar="FILE", description="Rank this file's lines for it instead.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", description="Only name things: no captions, no transcript.")
    ] = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give a timeline of what a video shows and says.

    Example: kinodex describe interview.mp4 --quick
    """
    opened, as_json = begin(context, library, as_json)
    if captions:
        ranked = opened.rank_captions(file, dict.fromkeys(read_list(captions)))
        if as_json:
            print_json(ranked)
        else:
            _show_captions(ranked)
    elif as_json:
        print_json(opened.describe(file, quick=quick))
    else:
        _show_passages(opened.describe(file, quick=quick))


def _show_captions(ranked: list[RankedCaption]) -> None:
    for each in ranked:
        show((f"{each.score:6.3f}", "green"), (f"{clock(each.time):>8}", "cyan"), each.caption)


def _show_passages(passages: list[Passage]) -> None:
    for passage in passages:
        span = f"{clock(passage.start)} - {clock(passage.end)}"
        show((f"{span:>17}", "cyan"), (f"{_VERBS.get(passage.kind, passage.kind):5}", "dim"), passage.text)
