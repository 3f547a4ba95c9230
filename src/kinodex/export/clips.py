"""A new MP4 for each hit."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from kinodex.errors import KinodexError
from kinodex.export.selection import Cut, require_online
from kinodex.files import storage
from kinodex.files.writing import footage_in_the_way, free_name, new_file
from kinodex.media.clips import is_others_video
from kinodex.media.workers.errands import ClipErrand
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.text import clock

_LONGEST_STEM = 50


def write_clips(
    decoder: QueryDecoder, cuts: Sequence[Cut], target: Path, *, into_folder: bool, force: bool
) -> list[str]:
    for cut in cuts:
        require_online(cut.video)
    if not into_folder and len(cuts) > 1:
        raise KinodexError(f"{len(cuts)} clips do not go in one file. Name a folder, or ask for one hit with -k 1.")
    files = [target / name for name in _names(cuts)] if into_folder else [target]
    if force:
        for file in files:
            _check_replaceable(file, [cut.video.path for cut in cuts])
    try:
        os.makedirs(storage.native(str(files[0].absolute().parent)), exist_ok=True)
    except OSError as error:
        raise KinodexError(f"Cannot make {target}: {error.strerror}. Export elsewhere.") from error
    written = []
    for cut, wanted in zip(cuts, files, strict=True):
        file = free_name(wanted) if into_folder and not force else wanted
        with new_file(file, force=force, is_clip=True) as draft:
            errand = ClipErrand(path=cut.video.path, start=cut.start, end=cut.end, target=draft, title=cut.given.query)
            decoder.outcome(errand)
        written.append(str(file))
    return written


def _check_replaceable(file: Path, sources: Sequence[str]) -> None:
    """Only an earlier export is ever replaced, and never one that the new export is cut from."""
    path = storage.native(str(file.absolute()))
    if not os.path.isfile(path):
        return
    is_source = any(
        os.path.exists(source) and os.path.samefile(path, source) for source in map(storage.native, sources)
    )
    if is_source or is_others_video(path):
        raise footage_in_the_way(file)


def _names(cuts: Sequence[Cut]) -> list[str]:
    digits = max(len(str(len(cuts))), 2)
    names = []
    for number, cut in enumerate(cuts, 1):
        stem = re.sub(r"[^\w .-]", "_", Path(cut.video.path).stem)[:_LONGEST_STEM]
        start = clock(cut.start).replace(":", ".")
        names.append(f"{number:0{digits}} {stem} {start}.mp4")
    return names
