"""Writing hits and vectors out of a library."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kinodex.errors import KinodexError
from kinodex.export.formats import check_target, export
from kinodex.export.selection import Selection
from kinodex.files.storage import PathLike, absolute
from kinodex.files.writing import new_file
from kinodex.library.base import LibraryBase, Paths
from kinodex.search.hits import Hit
from kinodex.store.videos import Scope

if TYPE_CHECKING:
    pass


class Exporting(LibraryBase):
    def export(self, hits: Sequence[Hit | Selection], to: PathLike, *, handles: float = 0.0) -> list[str]:
        """Write a timeline, contact sheet or table, by the ending of `to`; or clips, if it is a folder or has none.

        `handles` are seconds to add at each end of a clip. Nothing is overwritten. Returns the files written.
        """
        given = [replace(hit, path=absolute(hit.path)) for hit in hits]
        with self.store.database.snapshot():
            return export(self.store, given, Path(absolute(to)), handles)

    def export_vectors(self, to: PathLike, *paths: Paths) -> str:
        """Write every sample of the library, or of the videos below `paths`, to a Parquet file."""
        if check_target(target := Path(absolute(to))) != ".parquet":
            raise KinodexError(f"Vectors are written as Parquet. End the name {to} in .parquet.")
        from kinodex.export.vectors import write_vectors

        with self.store.database.snapshot():
            scope = Scope(tuple(self._existing(paths, or_known=True)))
            if not (videos := self.store.videos.passes_in(scope, self.store.encoder)):
                raise KinodexError("No indexed video is there to export. `kinodex status` lists what is indexed.")
            with new_file(target) as file:
                write_vectors(self.store, ((self.video(video_id), 0, math.inf) for video_id in sorted(videos)), file)
        return str(target)
