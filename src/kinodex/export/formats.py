"""The export formats, and the way from a target's name to the files written."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kinodex import extras
from kinodex.errors import KinodexError
from kinodex.export.selection import Cut, Selection, cuts_of
from kinodex.files.storage import PathLike
from kinodex.files.writing import check_free, new_file
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.search.hits import Hit
from kinodex.store import Store


@dataclass(frozen=True)
class ExportFormat:
    name: str
    """The ending of a file's name, but for clips, which go into a folder."""
    kind: Literal["timeline", "clips", "sheet", "transcript", "table", "vectors"]
    title: str
    other_endings: tuple[str, ...] = ()
    has_alternatives: bool = False

    @property
    def endings(self) -> tuple[str, ...]:
        return self.other_endings if self.kind == "clips" else (f".{self.name}", *self.other_endings)


_CLIPS = ExportFormat(name="clips", kind="clips", title="Clips with sound (MP4)", other_endings=(".mp4",))
FORMATS = (
    ExportFormat(name="xml", kind="timeline", title="Timeline for Premiere or Resolve (XML)", has_alternatives=True),
    ExportFormat(name="fcpxml", kind="timeline", title="Timeline for Final Cut Pro (FCPXML)", has_alternatives=True),
    ExportFormat(name="otio", kind="timeline", title="Timeline (OpenTimelineIO)", has_alternatives=True),
    ExportFormat(name="edl", kind="timeline", title="Timeline (EDL)"),
    _CLIPS,
    ExportFormat(name="jpg", kind="sheet", title="Contact sheet", other_endings=(".jpeg", ".png")),
    ExportFormat(name="srt", kind="transcript", title="Transcript (SRT)"),
    ExportFormat(name="vtt", kind="transcript", title="Transcript (WebVTT)"),
    ExportFormat(name="csv", kind="table", title="Table (CSV)"),
    ExportFormat(name="jsonl", kind="table", title="JSON Lines"),
    ExportFormat(name="parquet", kind="vectors", title="Vectors (Parquet)"),
)
_BY_ENDING = {ending: each for each in FORMATS for ending in each.endings}
ENDINGS = ", ".join(_BY_ENDING)


def is_transcript(target: PathLike) -> bool:
    named = _BY_ENDING.get(Path(target).suffix.lower())
    return named is not None and named.kind == "transcript"


def check_target(target: Path, *, force: bool = False, alternatives: bool = False) -> ExportFormat:
    """The format that a name asks for. For callers that would rather fail before they search."""
    into_folder = _is_folder(target)
    chosen = _CLIPS if into_folder else _BY_ENDING.get(target.suffix.lower())
    if chosen is None:
        raise KinodexError(f"Cannot export {target.name}. End its name in {ENDINGS}, or name a folder for clips.")
    if alternatives and not chosen.has_alternatives:
        endings = ", ".join(each.endings[0] for each in FORMATS if each.has_alternatives)
        raise KinodexError(f"Alternatives go on a timeline's higher tracks. End the export's name in {endings}.")
    if into_folder:
        if target.exists() and not target.is_dir():
            raise KinodexError(f"{target} is a file. Name a folder for the clips.")
        return chosen
    check_free(target, force=force, is_clip=chosen is _CLIPS)
    if not target.parent.is_dir():
        raise KinodexError(f"{target.parent} is not a folder. Make it, or export elsewhere.")
    if chosen.kind == "vectors":
        extras.require("parquet", "write Parquet")
    return chosen


def _is_folder(target: Path) -> bool:
    return target.is_dir() or not re.fullmatch(r"\.[A-Za-z]\w*", target.suffix)


def export(
    store: Store,
    decoder: QueryDecoder,
    chosen: Sequence[Hit | Selection],
    target: Path,
    *,
    handles: float,
    force: bool,
    alternatives: bool,
) -> list[str]:
    wanted = check_target(target, force=force, alternatives=alternatives)
    cuts = cuts_of(store, chosen, handles)
    if wanted.kind == "clips":
        from kinodex.export.clips import write_clips

        return write_clips(decoder, cuts, target, into_folder=_is_folder(target), force=force)
    with new_file(target, force=force) as draft:
        _write(store, decoder, cuts, wanted, draft, title=target.stem, alternatives=alternatives)
    return [str(target)]


def _write(
    store: Store,
    decoder: QueryDecoder,
    cuts: Sequence[Cut],
    wanted: ExportFormat,
    file: Path,
    *,
    title: str,
    alternatives: bool,
) -> None:
    """Writers are imported late, since every search on the command line imports this module."""
    if wanted.kind == "timeline":
        from kinodex.export.timelines import write_timeline

        write_timeline(store, cuts, file, title=title, alternatives=alternatives)
    elif wanted.kind == "sheet":
        from kinodex.export.sheet import write_sheet

        write_sheet(store, decoder, cuts, file)
    elif wanted.kind == "transcript":
        from kinodex.export.transcripts import cues_along, write_cues

        write_cues(cues_along(store, cuts), file)
    elif wanted.kind == "vectors":
        from kinodex.export.vectors import write_vectors

        write_vectors(store, [(cut.video, cut.start, cut.end) for cut in cuts], file)
    else:
        from kinodex.export.tables import write_table

        write_table(cuts, file)
