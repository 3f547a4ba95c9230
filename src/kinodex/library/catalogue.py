"""What a library says of itself, and of the files that it knows or could be given."""

import os
import string
import sys
from dataclasses import dataclass

from kinodex.errors import KinodexError
from kinodex.files.kinds import looks_like_video
from kinodex.files.scan import videos_below
from kinodex.files.storage import PathLike, absolute
from kinodex.files.volumes import is_current
from kinodex.indexing.report import FileStatus
from kinodex.indexing.stages.remembered import stages_by_folder
from kinodex.indexing.status import statuses
from kinodex.library.base import LibraryBase, Paths, check_type


@dataclass(frozen=True)
class Overview:
    folder: str
    model: str | None
    videos: int
    seconds: float
    roots: list[str]
    """The files and folders that were named to `index`."""
    excluded: dict[str, list[str]]
    """The patterns that were given to `index`, by folder."""
    stages: dict[str, list[str]]
    """What new footage gets, by folder: `speech`, `narrate`, `screen_text` and `faces`."""


@dataclass(frozen=True)
class FolderListing:
    path: str
    parent: str | None
    folders: list[str]
    videos: int
    """How many of its own files are named like videos."""


class Catalogue(LibraryBase):
    def overview(self) -> Overview:
        """Totals that are quick at any size."""
        with self.store.database.snapshot():
            videos, seconds = self.store.videos.totals()
            return Overview(
                folder=str(self.folder),
                model=self.model_name,
                videos=videos,
                seconds=seconds,
                roots=self.store.roots.all(),
                excluded=self.store.roots.exclusions(),
                stages=stages_by_folder(self.store),
            )

    def knows(self, path: PathLike) -> bool:
        """Whether the library has a file at or below this path, online or not."""
        return self.store.files.any_below(self._as_stored(path))

    def status(self, *paths: Paths) -> list[FileStatus]:
        """The state of every file that the library knows, or of those below `paths`."""
        return statuses(self.store, self._existing(paths, or_known=True))

    def proxy_of(self, video_id: int) -> str | None:
        """A small file with the same footage that is online, if the video has one. It is far quicker to preview."""
        check_type("video_id", video_id, int, "a video's id")
        return next((proxy.path for proxy in self.store.files.proxies_of(video_id) if is_current(proxy)), None)

    def videos_in(self, *paths: Paths) -> list[str]:
        """The files that `index` would open, whether or not they are in the library."""
        return videos_below(*self._existing(paths), excluded=self.store.roots.exclusions())

    def folders(self, path: PathLike = "~") -> FolderListing:
        """The folders in a folder of this machine, to choose one to index."""
        folder = absolute(path)
        try:
            with os.scandir(folder) as listing:
                entries = [entry for entry in listing if not entry.name.startswith(".")]
        except OSError as error:
            raise KinodexError(f"Cannot list {path}: {error.strerror}.") from error
        parent = os.path.dirname(folder)
        folders = sorted((entry.path for entry in entries if os.path.isdir(entry)), key=str.casefold)
        if sys.platform == "win32" and parent == folder:
            # Nothing lies above a drive, so the others are offered here.
            drives = (f"{letter}:\\" for letter in string.ascii_uppercase)
            folders = [drive for drive in drives if drive != folder.upper() and os.path.isdir(drive)] + folders
        return FolderListing(
            path=folder,
            parent=parent if parent != folder else None,
            folders=folders,
            videos=sum(looks_like_video(entry.name) for entry in entries),
        )
