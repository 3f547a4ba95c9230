"""Where else footage appears."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kinodex import extras
from kinodex.copies.results import Copy, Duplicates
from kinodex.files.storage import PathLike, absolute
from kinodex.library.base import LibraryBase, Paths

if TYPE_CHECKING:
    from kinodex.copies.candidates.shortlist import Shortlist


class Comparing(LibraryBase):
    def copies(self, path: PathLike, *, all: bool = False, shortlist: PathLike | None = None) -> list[Copy]:
        """Which stretches of a video come from which stretches of the library, best first.

        `all` adds the candidates that were rejected. `shortlist` is a model from `train dml` to find them with.
        """
        from kinodex.copies.finder import copies_of

        (query,) = self._existing([path])
        with self.store.database.snapshot():
            return copies_of(query, self.store, self._decoder, self._shortlist(shortlist), rejected=all)

    def duplicates(self, *paths: Paths, on_progress: Callable[[int, int], None] = lambda *_: None) -> list[Duplicates]:
        """Groups of copies among the indexed videos, or among those below `paths`. Nothing is deleted."""
        from kinodex.copies.finder import Comparer

        with self.store.database.snapshot():
            self._require_videos()
            return Comparer(self.store, self._decoder, on_progress).duplicates(self._existing(paths, or_known=True))

    def leaks(
        self, paths: Paths, against: Paths, *, on_progress: Callable[[int, int], None] = lambda *_: None
    ) -> list[Copy]:
        """Footage that indexed videos below `paths`, each a `query`, share with those below `against`."""
        from kinodex.copies.finder import Comparer

        ours, theirs = (self._existing([side], or_known=True) for side in (paths, against))
        with self.store.database.snapshot():
            self._require_videos()
            return Comparer(self.store, self._decoder, on_progress).leaks(ours, theirs)

    def report(self, results: Sequence[Copy | Duplicates]) -> str:
        """A self-contained HTML page of what `copies`, `duplicates` or `leaks` found."""
        from kinodex.copies.previews import Previews
        from kinodex.copies.report import render

        with self.store.database.snapshot():
            return render(results, Previews(self.store, self._decoder))

    def _shortlist(self, trained: PathLike | None) -> "Shortlist":
        """Kept until the library changes."""
        from kinodex.copies.candidates.shortlist import SearchShortlist

        self._require_videos()
        key = (trained, self.store.database.setting("revision"))
        if (kept := self._kept_shortlist) is None or kept[0] != key:
            if trained is None:
                kept = key, SearchShortlist(*self._searchable(), self.store.samples)
            else:
                extras.require("torch", "run a trained shortlist")
                from kinodex.copies.candidates.trained_shortlist import TrainedShortlist

                kept = key, TrainedShortlist(Path(absolute(trained)), self.store)
            self._kept_shortlist = kept
        return kept[1]
