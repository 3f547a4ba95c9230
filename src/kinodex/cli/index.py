"""`kinodex index`."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from kinodex.cli.options import Context, JsonOption, LibraryOption, PathsArgument, begin
from kinodex.cli.output import print_json, progress_bar, say
from kinodex.errors import LibraryBusyError
from kinodex.indexing.report import IndexReport
from kinodex.library import Library
from kinodex.media.types import EffortName
from kinodex.text import clock, counted


def index(
    context: Context,
    paths: PathsArgument = None,
    effort: Annotated[EffortName | None, typer.Option(help="Speed against recall; balanced unless given.")] = None,
    model: Annotated[str | None, typer.Option(metavar="ID_OR_FOLDER", help="A SigLIP or CLIP checkpoint.")] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep running, and index footage as it arrives.")] = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Index what is new or changed. With no PATH, look again at everything indexed before."""
    opened, as_json = begin(context, library, as_json)
    with _indexing_bar() as on_progress:
        report = opened.index(*paths or [], effort=effort, model=model, on_progress=on_progress)
    summarise(report, as_json=as_json)
    if watch:
        say("Watching for new footage. Press Ctrl-C to stop.")
        told = set(report.problems)
        for report in opened.watch(*paths or [], effort=effort):
            report.problems = [problem for problem in report.problems if problem not in told]
            told.update(report.problems)
            if report.has_news:
                summarise(report, as_json=as_json)


def index_first(library: Library, paths: list[str]) -> None:
    """For commands that index what is new below their paths before they answer."""
    present = [path for path in paths if os.path.exists(os.path.expanduser(path))]
    if absent := [path for path in paths if path not in present]:
        # This refuses a path that the library does not know. One that is offline is used as it stands.
        library.status(absent)
    try:
        with _indexing_bar() as on_progress:
            report = library.index(present, on_progress=on_progress)
    except LibraryBusyError:
        say("Another process is indexing. Using what is ready.", "yellow")
    else:
        if report.has_news:
            summarise(report)


@contextmanager
def _indexing_bar() -> Iterator[Callable[[IndexReport], None]]:
    with progress_bar() as advance:
        yield lambda report: advance(
            f"Indexing: {counted(report.indexed, 'file')}, {clock(report.footage_seconds)} of footage",
            report.bytes_done,
            report.bytes_total,
        )


def summarise(report: IndexReport, *, as_json: bool = False) -> None:
    for problem in report.problems:
        say(f"{problem.state}: {problem.path}: {problem.reason}", "yellow")
    parts = [f"Indexed {counted(report.indexed, 'file')} in {report.elapsed_seconds:.1f} s"]
    if report.footage_seconds:
        parts[0] += f" ({clock(report.footage_seconds)} of footage, {counted(report.frames_encoded, 'frame')} encoded)"
    left_out = sum(problem.state != "partial" for problem in report.problems)
    others = {"moved or copied": report.recognised, "unchanged": report.unchanged, "left out": left_out}
    say("; ".join(parts + [f"{count:,} {what}" for what, count in others.items() if count]) + ".")
    if as_json:
        print_json([report])
