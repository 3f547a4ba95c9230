"""`kinodex label`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from kinodex.cli.index import index_first
from kinodex.cli.lists import read_list
from kinodex.cli.options import Context, JsonOption, LibraryOption, PathsArgument, begin
from kinodex.cli.output import print_json, progress_bar, say, show
from kinodex.errors import KinodexError
from kinodex.files.storage import absolute
from kinodex.library.labelling import check_table, checked_labels, write_table
from kinodex.search.labels import LabelledFile
from kinodex.text import counted


def label(
    context: Context,
    paths: PathsArgument = None,
    labels: Annotated[str | None, typer.Option(metavar="FILE", description="One label on each line.")] = None,
    export: Annotated[
        str | None, typer.Option(metavar="FILE", description="Write the labels as .csv or .jsonl.")
    ] = None,
    manifest: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", description="Write each file's facts, label and duplicate group as .csv or .jsonl."
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", description="Replace those files if they exist.")] = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give each video the label that suits it, or none of them. With a PATH, index what is new there first.

    Example: kinodex label clips --labels labels.txt --export labelled.csv
    """
    if not labels and (export or not manifest):
        raise KinodexError("Name the labels with --labels FILE, one on each line.")
    # Mistakes are reported before any indexing, which may take hours.
    names = checked_labels(read_list(labels)) if labels else []
    for file in filter(None, (export, manifest)):
        check_table(file, force=force)
    if export and manifest and absolute(export) == absolute(manifest):
        raise KinodexError("--export and --manifest name the same file. Give each its own.")
    opened, as_json = begin(context, library, as_json)
    paths = paths or []
    if paths:
        index_first(opened, paths)
    if names:
        labelled = opened.label(paths, names)
        if as_json:
            print_json(labelled)
        elif not (export or manifest):
            _show_labels(labelled)
        say(_summary(labelled))
        if export:
            write_table(labelled, Path(absolute(export)), force=force)
            say(f"Wrote {absolute(export)}.")
    if manifest:
        with progress_bar() as advance:
            rows = opened.manifest(paths, names, on_progress=lambda done, total: advance("Comparing", done, total))
        write_table(rows, Path(absolute(manifest)), force=force)
        say(f"Wrote {absolute(manifest)}.")


def _show_labels(labelled: list[LabelledFile]) -> None:
    width = max(len(each.label or "(none)") for each in labelled)
    for each in labelled:
        style = "green" if each.label else "dim"
        show((f"{each.score:4.2f}", style), ((each.label or "(none)").ljust(width), style), each.path)


def _summary(labelled: list[LabelledFile]) -> str:
    counts = Counter(each.label for each in labelled)
    return f"Labelled {len(labelled) - counts[None]:,} of {counted(labelled, 'file')}; no label suits {counts[None]:,}."
