"""From the name of a target to the files written."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from kinodex import extras
from kinodex.errors import KinodexError
from kinodex.export import sheet, tables
from kinodex.export.selection import Cut, Selection, cuts_of
from kinodex.files.writing import free_name, new_file, taken
from kinodex.search.hits import Hit
from kinodex.store import Store
from kinodex.text import clock

_TIMELINES, _SHEETS = (".otio", ".xml", ".edl"), (".jpg", ".jpeg", ".png")
_FILES = (*_TIMELINES, *_SHEETS, ".csv", ".jsonl", ".parquet", ".mp4")
_LONGEST_STEM = 50


def check_target(target: Path) -> str:
    """Its ending, or nothing for a folder of clips. For callers that would rather fail before they search."""
    suffix = "" if target.is_dir() or not re.fullmatch(r"\.[A-Za-z]\w*", target.suffix) else target.suffix.lower()
    if suffix and suffix not in _FILES:
        raise KinodexError(
            f"Cannot export {target.name}. End its name in {', '.join(_FILES)}, or name a folder for clips."
        )
    if os.path.lexists(target) and not target.is_dir():
        raise taken(target)
    if suffix and not target.parent.is_dir():
        raise KinodexError(f"{target.parent} is not a folder. Make it, or export elsewhere.")
    if suffix == ".parquet":
        extras.require("parquet", "write Parquet")
    return suffix


def export(store: Store, chosen: Sequence[Hit | Selection], target: Path, handles: float) -> list[str]:
    suffix, cuts = check_target(target), cuts_of(store, chosen, handles)
    if suffix in ("", ".mp4"):
        return _write_clips(cuts, target, into_folder=not suffix)
    if suffix in _TIMELINES:
        from kinodex.export.timelines import write_timeline

        return write_timeline(store, cuts, target)
    with new_file(target) as file:
        if suffix in _SHEETS:
            sheet.write_sheet(store, cuts, file)
        elif suffix == ".parquet":
            from kinodex.export.vectors import write_vectors

            write_vectors(store, [(cut.video, cut.start, cut.end) for cut in cuts], file)
        else:
            (tables.write_csv if suffix == ".csv" else tables.write_json_lines)(cuts, file)
    return [str(target)]


def _write_clips(cuts: Sequence[Cut], target: Path, *, into_folder: bool) -> list[str]:
    from kinodex.media.clips import write_clip

    if offline := next((cut.video for cut in cuts if not cut.video.online), None):
        raise KinodexError(f"{offline.path} is offline or has changed. Connect {offline.drive}, or export a timeline.")
    if not into_folder and len(cuts) > 1:
        raise KinodexError(f"{len(cuts)} clips do not go in one file. Name a folder, or ask for one hit with -k 1.")
    try:
        (target if into_folder else target.parent).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise KinodexError(f"Cannot make {target}: {error.strerror}. Export elsewhere.") from error
    written = []
    for number, cut in enumerate(cuts, 1):
        stem = re.sub(r"[^\w .-]", "_", Path(cut.video.path).stem)[:_LONGEST_STEM]
        name = f"{number:0{max(len(str(len(cuts))), 2)}} {stem} {clock(cut.start).replace(':', '.')}.mp4"
        file = free_name(target / name) if into_folder else target
        with new_file(file) as draft:
            write_clip(cut.video.path, cut.start, cut.end, draft)
        written.append(str(file))
    return written
