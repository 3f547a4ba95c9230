"""`kinodex copies` and `kinodex duplicates`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from kinodex.cli.index import index_first
from kinodex.cli.options import Context, JsonOption, LibraryOption, PathsArgument, begin
from kinodex.cli.output import print_json, progress_bar, say, show, show_other_files
from kinodex.copies.drop_list import drop_lines
from kinodex.copies.results import Copy, Duplicates, Findings
from kinodex.errors import KinodexError, UnreadableError
from kinodex.files.writing import check_free, new_file
from kinodex.text import clock, counted, size

ReportOption = Annotated[
    str | None, typer.Option(metavar="FILE.html", description="Write a page that shows the matches.")
]
ForceOption = Annotated[bool, typer.Option("--force", description="Replace a report or list that exists.")]
_MOST_UNCHECKED_NAMED = 10


def copies(
    context: Context,
    paths: Annotated[list[str], typer.Argument(metavar="FILE_OR_FOLDER", description="Videos to trace.")],
    rejected: Annotated[bool, typer.Option("--all", description="List the rejected candidates too.")] = False,
    shortlist: Annotated[str | None, typer.Option(metavar="FOLDER", description="A model from `train dml`.")] = None,
    report: ReportOption = None,
    force: ForceOption = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find which segments of these videos come from where in the library.

    Example: kinodex copies reupload.mp4 --report sources.html
    """
    report_file = _output_file(report, ".html", force=force)
    opened, as_json = begin(context, library, as_json)
    queries = opened.videos_in(paths)
    if not queries:
        raise KinodexError("There is no video in those folders. Name a video, or a folder that holds some.")
    found = []
    unread = 0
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
        _write(report_file, opened.report(found).encode(), force=force)
    raise typer.Exit(1 if unread == len(queries) else 0)


def duplicates(
    context: Context,
    paths: PathsArgument = None,
    prefer: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", description="Keep the files here in preference, and never drop them."),
    ] = None,
    versions: Annotated[
        bool, typer.Option("--versions", description="Drop edits too, to leave one version of each.")
    ] = False,
    against: Annotated[
        list[str] | None, typer.Option(metavar="PATH", description="List leaks instead: footage that is also in here.")
    ] = None,
    same_recording: Annotated[
        bool,
        typer.Option("--same-recording", description="With --against, add what is probably of the same recording."),
    ] = False,
    not_duplicates: Annotated[
        bool,
        typer.Option(
            "--not-duplicates", description="Remember that the files named are not duplicates of one another."
        ),
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", description="With --not-duplicates, take that back.")] = False,
    drop_list: Annotated[str | None, typer.Option(metavar="FILE.txt", description="Write the paths to drop.")] = None,
    report: ReportOption = None,
    force: ForceOption = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Group the library's copies, or those below each PATH, and prove which are spare. Nothing is deleted.

    Example: kinodex duplicates ~/Videos --prefer ~/Videos/Masters --drop-list drop.txt
    """
    if undo and not not_duplicates:
        raise KinodexError("--undo goes with --not-duplicates.")
    if same_recording and not against:
        raise KinodexError("--same-recording goes with --against.")
    if against and (prefer or versions):
        raise KinodexError("--prefer and --versions choose among duplicates, and do not go with --against.")
    if not_duplicates and (against or prefer or versions or drop_list or report):
        raise KinodexError("--not-duplicates takes only the files. Run `kinodex duplicates` again afterwards.")
    report_file = _output_file(report, ".html", force=force)
    drop_file = _output_file(drop_list, ".txt", force=force)
    opened, as_json = begin(context, library, as_json)
    if paths or against:
        index_first(opened, [*(paths or []), *(against or []), *(prefer or [])])
    if not_duplicates:
        opened.not_duplicates(*paths or [], undo=undo)
        say(f"These {len(paths or [])} files {'may' if undo else 'will not'} be grouped again.")
        return
    found: Findings[Copy] | Findings[Duplicates]
    with progress_bar() as advance:
        on_progress = partial(advance, "Comparing")
        if against:
            found = opened.leaks(paths or [], against, same_recording=same_recording, on_progress=on_progress)
            drop = list(dict.fromkeys(leak.query for leak in found))
            summary = f"{counted(drop, 'file')} with leaked footage."
        else:
            found = opened.duplicates(paths or [], prefer=prefer or [], versions=versions, on_progress=on_progress)
            drop = [path for group in found for path in group.drop]
            freed = size(sum(group.spare_bytes for group in found))
            summary = f"{counted(found, 'group')}; dropping {counted(drop, 'file')} would free {freed}."
    if as_json:
        print_json(found)
    else:
        for result in found:
            _show_result(result)
    _tell_unchecked(found.unchecked)
    say(f"{summary} Nothing was deleted.")
    if drop_file:
        listed, left_off = drop_lines(drop)
        for path, reason in left_off.items():
            say(f"{path} is left off the list, because {reason}.", "yellow")
        _write(drop_file, listed, force=force)
    if report_file:
        _write(report_file, opened.report(found).encode(), force=force)


def _show_result(result: Copy | Duplicates) -> None:
    if isinstance(result, Copy):
        _show_copies(result.query, [result])
        return
    show((result.kind, "bold"), (f"dropping would free {size(result.spare_bytes)}" if result.drop else "", "dim"))
    show(("  keep", "green"), result.keep, (f"({result.reason})", "dim"))
    for path, reason in result.drop_reasons.items():
        show(("  drop", "red"), path, (f"({reason})", "dim"))
    for path, differences in result.differences.items():
        show(("  also", "yellow"), path, (f"(stays: {'; '.join(differences)})", "dim"))


def _show_copies(query: str, matches: list[Copy]) -> None:
    is_found = any(match.is_copy or match.same_recording for match in matches)
    show((query, "bold"), ("" if is_found else "no copy found", "dim"))
    for match in matches:
        if match.same_recording:
            show(("  is probably from the same recording as", "yellow"), match.path)
            continue
        notes = [f"score {match.score:.2f}", *match.edits]
        if abs(match.speed - 1) >= 0.05:
            notes.append(f"speed {match.speed}")
        show(
            (f"  {clock(match.query_start)} - {clock(match.query_end)}", "cyan"),
            ("is" if match.is_copy else "is not", "green" if match.is_copy else "dim"),
            (f"{clock(match.start)} - {clock(match.end)}", "cyan"),
            f"of {match.path}",
            (f"({', '.join(notes)})", "dim"),
        )
        show_other_files(match.also_in)


def _tell_unchecked(unchecked: dict[str, str]) -> None:
    if not unchecked:
        return
    rest = " The first are below, and --report lists all." if len(unchecked) > _MOST_UNCHECKED_NAMED else ""
    say(f"{counted(unchecked, 'file')} could not be checked.{rest}", "yellow")
    for path, reason in list(unchecked.items())[:_MOST_UNCHECKED_NAMED]:
        say(f"  {path}: {reason}", "yellow")


def _output_file(name: str | None, suffix: str, *, force: bool) -> Path | None:
    """Checked before the work starts. The suffix keeps even --force from overwriting a video."""
    if name is None:
        return None
    file = Path(name).expanduser()
    if file.suffix.lower() != suffix or not file.absolute().parent.is_dir():
        raise KinodexError(f"Cannot write {name}. Give a name that ends in {suffix}, in a folder that exists.")
    check_free(file, force=force)
    return file


def _write(file: Path, content: bytes, *, force: bool) -> None:
    with new_file(file, force=force) as draft:
        draft.write_bytes(content)
    say(f"Wrote {file}.")
