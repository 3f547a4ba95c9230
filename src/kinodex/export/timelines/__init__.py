"""Timelines for editing programs: one sequence, and a writer for each format."""

from collections.abc import Sequence
from pathlib import Path

from kinodex.export.selection import Cut
from kinodex.export.timelines import edl, fcpxml, otio, xmeml
from kinodex.export.timelines.sequence import sequence_of
from kinodex.store import Store

_WRITERS = {".edl": edl.write, ".fcpxml": fcpxml.write, ".otio": otio.write, ".xml": xmeml.write}


def write_timeline(store: Store, cuts: Sequence[Cut], file: Path, *, title: str, alternatives: bool) -> None:
    sequence = sequence_of(store, cuts, title=title, alternatives=alternatives)
    file.write_text(_WRITERS[file.suffix.lower()](sequence), encoding="utf-8")
