"""`kinodex copies` and `kinodex duplicates`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from kinodex.cli.index import index_first
from kinodex.cli.options import Context, JsonOption, LibraryOption, PathsArgument, begin
from kinodex.cli.output import print_json, progress_bar, say, show
from kinodex.copies.results import Copy, Duplicates
from kinodex.errors import KinodexError, UnreadableError
from kinodex.text import clock, counted, size

ReportOption = Annotated[str | None, typer.Option(metavar="FILE.html", help="Write a page that shows the matches.")]


def copies(
    context: Context,
    paths: Annotated[list[str], typer.Argument(metavar="FILE_OR_FOLDER", help="Videos to trace.")],
    rejected: Annotated[bool, typer.Option("--all", help="List the rejected candidates too.")] = False,
    shortlist: Annotated[str | None, typer.Option(metavar="FOLDER", help="A model from `train dml`.")] = None,
    report: ReportOption = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find which stretches of these videos come from which stretches of the library."""
    report_file = _output_file(report, ".html")
    opened, as_json = begin(context, library, as_json)
    queries, found, unread = opened.videos_in(paths), [], 0
    if not queries:
        raise KinodexError("There is no video in those folders. Name a video, or a folder that holds some.")
    for query in queries:
        try:
            matches = opened.copies(query, all=rejected, shortlist=shortlist)
        except UnreadableError as error:
            say(str(error), "yellow")
            unread += 1
            continue
        found += matches
        if as_json:
            print_json(matches)
        else:
            _show_copies(query, matches)
    if report_file:
        _write(report_file, opened.report(found).encode())
    raise typer.Exit(1 if unread == len(queries) else 0)


def duplicates(
    context: Context,
    paths: PathsArgument = None,
    against: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="List leaks instead: footage that is also in here.")
    ] = None,
    drop_list: Annotated[str | None, typer.Option(metavar="FILE.txt", help="Write the paths to drop.")] = None,
    report: ReportOption = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Group the library's identical, near and partial copies, or those below each PATH. Nothing is deleted."""
    report_file, drop_file = _output_file(report, ".html"), _output_file(drop_list, ".txt")
    opened, as_json = begin(context, library, as_json)
    if paths or against:
        index_first(opened, [*(paths or []), *(against or [])])
    found: list[Copy] | list[Duplicates]
    with progress_bar() as advance:

        def on_progress(done: int, total: int) -> None:
            advance("Checking candidates", done, total)

        if against:
            found = leaks = opened.leaks(paths or [], against, on_progress=on_progress)
            drop = list(dict.fromkeys(leak.query for leak in leaks))
            summary = f"{counted(drop, 'file')} with leaked footage."
        else:
            found = groups = opened.duplicates(paths or [], on_progress=on_progress)
            drop = [path for group in groups for path in group.drop]
            spare = size(sum(group.spare_bytes for group in groups))
            summary = f"{counted(groups, 'group')}; dropping {counted(drop, 'file')} would free {spare}."
    if as_json:
        print_json(found)
    else:
        for result in found:
            _show_group(result) if isinstance(result, Duplicates) else _show_copies(result.query, [result])
    say(f"{summary} Nothing was deleted.")
    if drop_file:
        _write(drop_file, b"".join(_listable(drop)))
    if report_file:
        _write(report_file, opened.report(found).encode())


def _show_copies(query: str, matches: list[Copy]) -> None:
    show((query, "bold"), ("" if any(match.is_copy for match in matches) else "no copy found", "dim"))
    for match in matches:
        show(
            (f"  {clock(match.query_start)} - {clock(match.query_end)}", "cyan"),
            ("is" if match.is_copy else "is not", "green" if match.is_copy else "dim"),
            (f"{clock(match.start)} - {clock(match.end)}", "cyan"),
            f"of {match.path}",
            (f"(score {match.score:.2f}{'' if abs(match.speed - 1) < 0.05 else f', speed {match.speed}'})", "dim"),
        )


def _show_group(group: Duplicates) -> None:
    show((group.kind, "bold"), (f"{size(group.spare_bytes)} to spare", "dim"))
    show(("  keep", "green"), group.keep, (f"({group.reason})", "dim"))
    for path in group.paths[1:]:
        show(("  drop", "red") if path in group.drop else ("  also", "yellow"), path)


def _listable(paths: list[str]) -> Iterable[bytes]:
    for path in paths:
        if "\n" in path or "\r" in path:
            # As two lines, it would name some other file to whatever deletes from the list.
            say(f"{path} is left off the list, because its name holds a line break.", "yellow")
        else:
            yield os.fsencode(path) + b"\n"


def _output_file(name: str | None, suffix: str) -> Path | None:
    """Checked before the work starts. The suffix keeps a slip of the hand from overwriting a video."""
    if name is None:
        return None
    file = Path(name).expanduser()
    if file.suffix.lower() != suffix or not file.absolute().parent.is_dir():
        raise KinodexError(f"Cannot write {name}. Give a name that ends in {suffix}, in a folder that exists.")
    return file


def _write(file: Path, content: bytes) -> None:
    try:
        file.write_bytes(content)
    except OSError as error:
        raise KinodexError(f"Cannot write {file}: {error.strerror}. Choose another place.") from error
    say(f"Wrote {file}.")
