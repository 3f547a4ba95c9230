"""Where else footage appears."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kinodex import extras
from kinodex.copies.results import Copy, Duplicates, Findings
from kinodex.errors import KinodexError
from kinodex.export.selection import require_online
from kinodex.files.storage import PathLike, absolute
from kinodex.library.base import Paths, as_list
from kinodex.library.viewing import Viewing
from kinodex.store.comparisons import Comparisons

if TYPE_CHECKING:
    from kinodex.copies.candidates.shortlist import Shortlist

OnProgress = Callable[[int, int], None]
"""Is given how much is done, and of how much. It starts again from nothing for each step."""
_MOST_MARKED = 200


class Comparing(Viewing):
    def copies(self, path: PathLike | int, *, all: bool = False, shortlist: PathLike | None = None) -> list[Copy]:
        """Which segments of a video, given by its path or its id, come from which of the library's, best first.

        `all` adds the candidates that were rejected. `shortlist` is a model from `train dml` to find them with.
        """
        from kinodex.copies.tracing import Tracer

        query = self.online_path(path) if isinstance(path, int) else self._existing([path])[0]
        with self.store.database.snapshot():
            return Tracer(query, self.store, self._decoder, self._shortlist(shortlist)).copies(rejected=all)

    def duplicates(
        self, *paths: Paths, prefer: Paths = (), versions: bool = False, on_progress: OnProgress = lambda *_: None
    ) -> Findings[Duplicates]:
        """Groups of copies among the indexed videos, or among those below `paths`. Nothing is deleted.

        Files below `prefer` are compared too, kept in preference, and never dropped. `versions` drops edits too.
        The files that were given to `keep` are preferred as well.
        """
        from kinodex.copies.duplicates.finder import find_duplicates

        folders = self._existing(paths, or_known=True)
        preferred = self._existing([prefer], or_known=True)
        self._require_videos()
        scope = [*folders, *preferred] if folders else []
        preferred += self.keepers()
        return find_duplicates(
            self.store, self._decoder, scope, prefer=preferred, versions=versions, on_progress=on_progress
        )

    def leaks(
        self, paths: Paths, against: Paths, *, same_recording: bool = False, on_progress: OnProgress = lambda *_: None
    ) -> Findings[Copy]:
        """Footage that indexed videos below `paths`, each a `query`, share with those below `against`.

        `same_recording` adds those that share none, but are probably other parts of one recording.
        """
        from kinodex.copies.duplicates.leaks import find_leaks

        ours = self._existing([paths], or_known=True)
        theirs = self._existing([against], or_known=True)
        self._require_videos()
        return find_leaks(
            self.store, self._decoder, ours, theirs, same_recording=same_recording, on_progress=on_progress
        )

    def not_duplicates(self, *videos: PathLike | int, undo: bool = False) -> None:
        """Never group these videos, given by path or id, with one another again, whatever their files are called."""
        if not 2 <= len(videos) <= _MOST_MARKED:
            raise KinodexError(f"Name 2 to {_MOST_MARKED} files that are not duplicates of one another.")
        digests = []
        for given in videos:
            video = self.video(given)
            if not isinstance(given, int):
                require_online(video)
            digest = self.store.videos.get(video.id).digest
            if digest is None:
                raise KinodexError(f"{video.path} has not been read to its end. Run `kinodex index` first.")
            digests.append(digest)
        Comparisons(self.store.database).set_not_duplicates(digests, marked=not undo)

    def keep(self, path: PathLike, *, instead_of: Paths = (), undo: bool = False) -> None:
        """From now on, `duplicates` keeps this file in preference and never drops it. `instead_of` lose that mark."""
        file = absolute(path)
        if not undo:
            self.video(file)
        comparisons = Comparisons(self.store.database)
        comparisons.set_keeper(file, marked=not undo)
        for other in {absolute(each) for each in as_list(instead_of)} - {file}:
            comparisons.set_keeper(other, marked=False)

    def keepers(self) -> list[str]:
        """The files that were given to `keep`."""
        return Comparisons(self.store.database).keepers()

    def report(self, results: Sequence[Copy | Duplicates]) -> str:
        """A self-contained HTML page of what `copies`, `duplicates` or `leaks` found."""
        from kinodex.copies.previews import Previews
        from kinodex.copies.report import render

        with self.store.database.snapshot():
            return render(results, Previews(self.store, self._decoder))

    def _shortlist(self, trained: PathLike | None) -> Shortlist:
        """Kept until the library changes."""
        self._require_videos()
        key = (trained, self.store.database.setting("revision"))
        kept = self._kept_shortlist
        if kept is None or kept[0] != key:
            kept = (key, self._new_shortlist(trained))
            self._kept_shortlist = kept
        return kept[1]

    def _new_shortlist(self, trained: PathLike | None) -> Shortlist:
        if trained is None:
            from kinodex.copies.candidates.shortlist import SearchShortlist

            return SearchShortlist(*self._searchable(), self.store.samples)
        extras.require("torch", "run a trained shortlist")
        from kinodex.copies.candidates.trained_shortlist import TrainedShortlist

        return TrainedShortlist(Path(absolute(trained)), self.store)
