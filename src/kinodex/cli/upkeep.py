"""`kinodex status`, `prune`, `merge` and `export`."""

import shlex
import sys
from collections import Counter
from typing import Annotated

import typer

from kinodex.cli.options import Context, JsonOption, LibraryOption, PathsArgument, begin
from kinodex.cli.output import print_json, say, show
from kinodex.export.formats import is_transcript
from kinodex.indexing.report import FileStatus
from kinodex.indexing.status import DELETED
from kinodex.text import clock, counted

_STYLES = {"indexed": "green", "partial": "yellow", "skipped": "dim", "failed": "red", "offline": "blue"}


def status(
    context: Context, paths: PathsArgument = None, library: LibraryOption = None, as_json: JsonOption = False
) -> None:
    """List each file that the library knows, with its state, and the reason if it is not indexed.

    Example: kinodex status ~/Videos
    """
    opened, as_json = begin(context, library, as_json)
    files = opened.status(*paths or [])
    if as_json:
        print_json(files)
        return
    for file in files:
        duration = f"{clock(file.duration) if file.duration else '':>10}"
        show((f"{file.state:7}", _STYLES[file.state]), duration, file.path, (file.reason or "", "dim"))
    if not files:
        say("Nothing here yet. Run `kinodex index FOLDER`.")
        return
    states = ", ".join(f"{count:,} {state}" for state, count in Counter(file.state for file in files).most_common())
    footage = clock(sum(file.duration or 0 for file in files))
    say(f"{states}; {footage} of footage, in the library {opened.folder}")
    overview = opened.overview()
    for folder, patterns in overview.excluded.items():
        verb = "Let in" if all(pattern.startswith("!") for pattern in patterns) else "Excluded"
        say(f"{verb} below {folder}: {shlex.join(patterns)}")
    for folder, stages in overview.stages.items():
        say(f"New footage in {folder} gets: {', '.join(stages).replace('_', '-') or 'no more stages'}")


def prune(
    context: Context,
    paths: PathsArgument = None,
    unplugged: Annotated[
        bool, typer.Option("--unplugged", description="Forget drives that are not connected, too.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", description="Do not ask.")] = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Forget deleted files, or a drive that PATH names. It asks first, and touches no video.

    Example: kinodex prune /Volumes/OldDrive
    """
    opened, as_json = begin(context, library, as_json)

    def confirm(files: list[FileStatus]) -> bool:
        deleted = [file for file in files if file.reason == DELETED]
        away = [file for file in files if file.reason != DELETED]
        _list(f"This forgets {counted(deleted, 'deleted file')}:", deleted)
        _list(f"This forgets {counted(away, 'file')} whose drive is not connected, and that may still exist:", away)
        say("The space of changed or excluded videos and of earlier models is freed.")
        confirm_or_exit(yes=yes)
        return True

    forgotten = opened.prune(*paths or [], unplugged=unplugged, confirm=confirm)
    say(f"Forgot {counted(forgotten, 'file')}.")
    if kept := [file for file in opened.status() if file.state == "offline"]:
        say(f"Kept {counted(kept, 'offline file')}. To forget an unplugged drive, name it or add --unplugged.")
    if as_json:
        print_json(forgotten)


def confirm_or_exit(*, yes: bool) -> None:
    if not (yes or (sys.stdin.isatty() and typer.confirm("Go ahead?", err=True))):
        say("Nothing was removed. Answer yes, or run again with --yes.")
        raise typer.Exit(1)


def _list(heading: str, files: list[FileStatus]) -> None:
    if files:
        say(heading)
    for file in files:
        say(f"  {file.path}")


def merge(
    context: Context,
    others: Annotated[list[str], typer.Argument(metavar="LIBRARY", description="Libraries of the same model.")],
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add what other libraries hold to this one. They are left as they are.

    Example: kinodex merge laptop.kinodex --library whole.kinodex
    """
    opened, as_json = begin(context, library, as_json)
    report = opened.merge(*others)
    say(f"Added {counted(report.added, 'video')} to {opened.folder}; {report.already_there:,} were there already.")
    if as_json:
        print_json([report])


def export(
    context: Context,
    file: Annotated[str, typer.Argument(metavar="FILE", description="A .parquet, .srt or .vtt file to write.")],
    paths: PathsArgument = None,
    force: Annotated[bool, typer.Option("--force", description="Replace FILE if it exists.")] = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write one video's transcript as .srt or .vtt, or the vectors of the library or of each PATH as .parquet.

    Example: kinodex export interview.srt ~/Videos/interview.mp4
    """
    opened, _ = begin(context, library, as_json)
    write = opened.export_transcript if is_transcript(file) else opened.export_vectors
    say(f"Wrote {write(file, *paths or [], force=force)}.")
