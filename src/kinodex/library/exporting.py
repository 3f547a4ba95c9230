"""Writing hits, transcripts and vectors out of a library."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from kinodex.errors import KinodexError
from kinodex.export.formats import check_target, export, is_transcript
from kinodex.export.selection import Selection
from kinodex.export.transcripts import cues_of, write_cues
from kinodex.files.storage import PathLike, absolute
from kinodex.files.writing import new_file
from kinodex.library.base import Paths
from kinodex.library.viewing import Viewing
from kinodex.search.hits import Hit
from kinodex.store.videos import Scope


class Exporting(Viewing):
    def export(
        self,
        hits: Sequence[Hit | Selection],
        to: PathLike,
        *,
        handles: float = 0.0,
        force: bool = False,
        alternatives: bool = False,
    ) -> list[str]:
        """Write a timeline, contact sheet, transcript or table, by the ending of `to`; or clips, if it is a folder.

        `handles` are seconds to add at each end of a clip. `force` replaces an earlier export. With `alternatives`,
        each query's first hit goes on a timeline's first track, and the rest above it. Returns the files written.
        """
        chosen = list(hits) if isinstance(hits, Iterable) else [hits]
        for hit in chosen:
            if not isinstance(hit, Hit | Selection):
                raise KinodexError(f"Cannot export a {type(hit).__name__}. Give a list of hits or of Selections.")
        given = [replace(hit, path=self._as_stored(hit.path)) for hit in chosen]
        target = Path(absolute(to))
        with self.store.database.snapshot():
            return export(
                self.store, self._decoder, given, target, handles=handles, force=force, alternatives=alternatives
            )

    def export_transcript(self, to: PathLike, *videos: int | PathLike, force: bool = False) -> str:
        """Write what is said in one video, given by its path or id, as SRT or WebVTT."""
        target = Path(absolute(to))
        if not is_transcript(target):
            raise KinodexError(f"A transcript is written as SRT or WebVTT. End the name {to} in .srt or .vtt.")
        if len(videos) != 1 or (not isinstance(videos[0], int) and os.path.isdir(videos[0])):
            raise KinodexError("A transcript is of one video. Name its file after the transcript's.")
        check_target(target, force=force)
        with self.store.database.snapshot():
            cues = cues_of(self.store, self._video_meant(videos[0]))
        with new_file(target, force=force) as draft:
            write_cues(cues, draft)
        return str(target)

    def export_vectors(self, to: PathLike, *paths: Paths, force: bool = False) -> str:
        """Write every sample of the library, or of the videos below `paths`, to a Parquet file."""
        target = Path(absolute(to))
        if target.suffix.lower() != ".parquet":
            raise KinodexError(f"Vectors are written as Parquet. End the name {to} in .parquet.")
        check_target(target, force=force)
        from kinodex.export.vectors import write_vectors

        with self.store.database.snapshot():
            scope = Scope(tuple(self._existing(paths, or_known=True)))
            videos = self.store.videos.passes_in(scope, self.store.encoder)
            if not videos:
                raise KinodexError("No indexed video is there to export. `kinodex status` lists what is indexed.")
            spans = ((self.video(video_id), 0, math.inf) for video_id in sorted(videos))
            with new_file(target, force=force) as draft:
                write_vectors(self.store, spans, draft)
        return str(target)
