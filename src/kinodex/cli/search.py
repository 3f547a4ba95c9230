"""`kinodex search`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from kinodex.cli.index import index_first
from kinodex.cli.options import Context, JsonOption, LibraryOption, PathsArgument, begin, read_lines
from kinodex.cli.output import print_json, say, show
from kinodex.errors import KinodexError
from kinodex.export.formats import check_target
from kinodex.files import storage
from kinodex.files.storage import absolute
from kinodex.library.searching import MAX_HITS
from kinodex.search import filters
from kinodex.search.hits import Explanation, Hit
from kinodex.search.query import check_text
from kinodex.search.words import quoted_in
from kinodex.text import clock

_EXPLAINED = 3


def _file(description: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="FILE", help=description)


def search(
    context: Context,
    text: Annotated[str | None, typer.Argument(metavar="TEXT", help="What to find, in any language.")] = None,
    paths: PathsArgument = None,
    image: Annotated[str | None, _file("Find what looks like this picture.")] = None,
    clip: Annotated[str | None, _file("Find what looks like this video.")] = None,
    queries: Annotated[str | None, _file("Search for each line of this file.")] = None,
    by: Annotated[Literal["moment", "video"], typer.Option(help="What to rank.")] = "moment",
    k: Annotated[int, typer.Option("-k", metavar="N", min=1, max=MAX_HITS, help="How many hits.")] = 10,
    without: Annotated[list[str] | None, typer.Option("--not", metavar="TEXT", help="What hits must not show.")] = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="Recorded then or later.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="Recorded then or earlier.")] = None,
    min_duration: Annotated[str | None, typer.Option(metavar="TIME", help="Videos this long or longer.")] = None,
    max_duration: Annotated[str | None, typer.Option(metavar="TIME", help="Videos this long or shorter.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show what carried each hit.")] = False,
    export: Annotated[
        str | None,
        typer.Option(
            metavar="FILE_OR_FOLDER", help="Clips into a folder; or .otio, .xml, .edl, .jpg, .csv, .jsonl or .parquet."
        ),
    ] = None,
    handles: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="Added at each end of what is exported.")
    ] = 0,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the moments that match a sentence, picture or clip. With a PATH, index what is new there, and search it."""
    paths = paths or []
    if text and (queries or ((image or clip) and _is_a_path(text))):
        paths = [text, *paths]
        text = None
    alone = text if image or clip else text or ""
    texts: Sequence[str | None] = read_lines(queries) if queries else [alone]
    # Mistakes are reported before any indexing, which may take hours.
    for given in [words for words in texts if words is not None] + (without or []):
        check_text(given)
    for file in filter(None, (image, clip)):
        if not storage.is_file(absolute(file)):
            raise KinodexError(f"{file} is not a file. Check its spelling.")
    for when in filter(None, (since, until)):
        filters.period(when)
    for duration in filter(None, (min_duration, max_duration)):
        filters.seconds(duration)
    if export:
        check_target(Path(absolute(export)))

    opened, as_json = begin(context, library, as_json)
    if paths:
        index_first(opened, paths)
    found: list[Hit] = []
    for words in texts:
        hits = opened.search(
            words,
            paths,
            image=image,
            clip=clip,
            k=k,
            by=by,
            without=without or [],
            since=since,
            until=until,
            min_duration=min_duration,
            max_duration=max_duration,
            explain=explain,
        )
        found += hits if export else []
        if not hits and quoted_in(words or ""):
            say("The quoted words are in no speech, subtitle or name. Without quotes, pictures are searched too.")
        elif not hits:
            say("No indexed video is within these paths and filters. `kinodex status` lists what is indexed.")
        elif as_json:
            print_json(hits)
        else:
            _show_hits(hits, titled=len(texts) > 1)
    for file in opened.export(found, export, handles=handles) if export else []:
        say(f"Wrote {file}.")


def _is_a_path(text: str) -> bool:
    return os.path.exists(os.path.expanduser(text)) or storage.is_url(text) or text.startswith((os.sep, "~", "."))


def _show_hits(hits: list[Hit], *, titled: bool) -> None:
    if titled:
        show((hits[0].query, "bold"))
    if not any(hit.confident for hit in hits):
        show(("Nothing matches well. These are the nearest:", "yellow"))
    spans = [f"{clock(hit.start)} - {clock(hit.end)}" for hit in hits]
    for hit, span in zip(hits, spans, strict=True):
        notes = [note for note, true in (("weak", not hit.confident), ("offline", not hit.online)) if true]
        show(
            (f"{hit.rank:>3}", "dim"),
            (f"{hit.score:6.3f}", "green" if hit.confident else "dim"),
            (span.rjust(max(map(len, spans))), "cyan"),
            hit.path,
            (f"({', '.join(notes)})" if notes else "", "dim"),
        )
        if hit.words:
            show("    ", (f"{' and '.join(hit.matched)}:", "dim"), hit.words)
        if hit.explanation:
            _show_explanation(hit.explanation)


def _show_explanation(explanation: Explanation) -> None:
    for frame in sorted(explanation.frames, key=lambda frame: -frame.weight)[:_EXPLAINED]:
        show("    ", ("frame   ", "dim"), (clock(frame.time), "cyan"), f"{frame.weight:4.0%}", frame.caption or "")
    for title, shares in (("words   ", explanation.words), ("concepts", explanation.concepts)):
        if shares:
            best = sorted(shares, key=lambda share: -share.weight)[:5]
            show("    ", (title, "dim"), ", ".join(f"{share.term} {share.weight:+.3f}" for share in best))
    if explanation.rescored_by:
        show("    ", ("rescorer", "dim"), f"{explanation.rescored_by:+.3f}")
