"""Routes that answer with a download."""

import zipfile
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Literal

from pydantic import Field
from starlette.responses import Response

from kinodex.export.formats import FORMATS, ExportFormat
from kinodex.library.collecting import MAX_MOMENTS
from kinodex.server.file_replies import download
from kinodex.server.moments import ChosenMoment, selections
from kinodex.server.parameters import Id, Parameters, Seconds, strict_router
from kinodex.server.replies import Reply
from kinodex.server.requests import TheLibrary

router = strict_router()
_FormatName = StrEnum("_FormatName", [each.name for each in FORMATS])  # type: ignore[misc]


class ExportRequest(Parameters):
    hits: list[ChosenMoment] = Field([], max_length=MAX_MOMENTS)
    collection: Id | None = Field(None, description="In place of `hits`.")
    format: _FormatName
    handles: Seconds = 0
    alternatives: bool = False


@router.get("/videos/{video_id}/transcript", response_class=Response)
def transcript(library: TheLibrary, video_id: Id, format: Literal["srt", "vtt"] = "vtt") -> Response:
    """What is said in the video, as a download."""
    return download(lambda folder: Path(library.export_transcript(folder / f"kinodex.{format}", video_id)))


@router.get("/export/formats", response_model=list[ExportFormat])
def export_formats() -> Reply:
    return Reply(FORMATS)


@router.post("/export", response_class=Response)
def export(library: TheLibrary, asked: ExportRequest) -> Response:
    """The moments as one file to download, which is a ZIP for clips."""
    chosen = selections(library, asked.hits, asked.collection)
    if asked.format == "clips":
        for video_id in filter(None, {each.video_id for each in chosen}):
            # This says why, where a file cannot be opened.
            library.online_path(video_id)

    def write(folder: Path) -> Path:
        target = folder / ("clips" if asked.format == "clips" else f"kinodex.{asked.format}")
        files = library.export(chosen, target, handles=asked.handles, alternatives=asked.alternatives)
        return _zipped(files, folder / "kinodex.zip") if target.is_dir() else target

    return download(write)


def _zipped(files: Sequence[str], target: Path) -> Path:
    with zipfile.ZipFile(target, "w") as archive:
        for file in files:
            archive.write(file, Path(file).name)
    return target
