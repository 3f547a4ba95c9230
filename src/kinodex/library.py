"""The facade: everything that Kinodex does, as methods of one object."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import platformdirs
from PIL import Image

from kinodex.copies.results import Copy, Duplicates
from kinodex.encoders.checkpoints import canonical_name
from kinodex.encoders.model import Model
from kinodex.errors import KinodexError, LibraryBusyError
from kinodex.indexing import prune, run
from kinodex.indexing.pool import QueryDecoder
from kinodex.indexing.report import FileStatus, IndexReport
from kinodex.indexing.scan import scan
from kinodex.indexing.status import statuses
from kinodex.indexing.writer import BEING_WRITTEN
from kinodex.media.types import EFFORTS, EffortName
from kinodex.search import filters
from kinodex.search.hits import Hit, find_hits
from kinodex.search.query import check_text, encode_query
from kinodex.store import Store
from kinodex.store.vectors import VectorIndex
from kinodex.store.videos import Scope

if TYPE_CHECKING:
    from kinodex.copies.shortlist import Shortlist

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
MAX_HITS = 10_000


class Library:
    """A folder that holds what is known of some videos. It is made by the first `index`, and is thread-safe."""

    def __init__(self, folder: PathLike | None = None) -> None:
        chosen = folder or os.environ.get("KINODEX_LIBRARY") or platformdirs.user_data_path("kinodex") / "library"
        self.folder = Path(_absolute(chosen))
        self._store = Store(self.folder)
        self._decoder = QueryDecoder()
        self._lock = threading.Lock()
        self._model: Model | None = None
        self._index: VectorIndex | None = None
        self._kept_shortlist: tuple[object, Shortlist] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._decoder.close()
        self._store.database.close()
        self._model = self._index = self._kept_shortlist = None

    @property
    def model_name(self) -> str | None:
        """The model that the library is searched with. None until something is indexed."""
        return self._store.model_name

    def index(
        self,
        *paths: Paths,
        effort: EffortName | None = None,
        model: PathLike | None = None,
        on_progress: Callable[[IndexReport], None] = lambda _: None,
    ) -> IndexReport:
        """Index what is new or changed in these files and folders; with none, in all that were indexed before.

        New videos get `effort`, or `balanced`; videos indexed with less are done again only if it is given.
        Another `model` re-encodes the whole library. Files that cannot be read are listed in the report.
        """
        if effort is not None and effort not in EFFORTS:
            raise KinodexError(f"There is no effort {effort!r}. Choose {', '.join(EFFORTS)}.")
        roots = self._existing(paths)
        if not paths and not self._store.files.roots():
            raise KinodexError("There is nothing to index. Name a file or folder.")
        return run.index(
            self._store,
            roots if paths else None,
            model_name=None if model is None else canonical_name(model),
            effort=EFFORTS[effort] if effort else None,
            load_model=self._load_model,
            on_progress=on_progress,
        )

    def watch(
        self,
        *paths: Paths,
        effort: EffortName | None = None,
        stop: threading.Event | None = None,
        on_progress: Callable[[IndexReport], None] = lambda _: None,
    ) -> Iterator[IndexReport]:
        """Index these folders again whenever they change, until `stop` is set. Yields a report each time."""
        from kinodex.indexing.watch import changes

        roots = self._existing(paths) or self._store.files.roots()
        unfinished = False
        for _ in changes(roots, lambda: unfinished, stop or threading.Event()):  # noqa: B023
            try:
                report = self.index(filter(os.path.exists, roots), effort=effort, on_progress=on_progress)
            except LibraryBusyError:
                unfinished = True
                continue
            unfinished = any(problem.reason == BEING_WRITTEN for problem in report.problems)
            yield report

    def search(
        self,
        text: str | None = None,
        paths: Paths = (),
        *,
        image: PathLike | Image.Image | None = None,
        clip: PathLike | None = None,
        k: int = 10,
        by: Literal["moment", "video"] = "moment",
        without: str | Iterable[str] = (),
        since: filters.When | None = None,
        until: filters.When | None = None,
        min_duration: float | str | None = None,
        max_duration: float | str | None = None,
    ) -> list[Hit]:
        """The `k` moments or videos that best match a sentence, a picture, a clip, or several of them together.

        `paths` keeps to some files and folders, and `without` pushes down what shows something else as well.
        Dates, both inclusive, are those of recording, or else of the file's last change. Durations are the video's.
        """
        unwanted = [without] if isinstance(without, str) else list(without)
        wanted = [] if text is None and (image is not None or clip is not None) else [text or ""]
        for words in wanted + unwanted:
            check_text(words)
        if not 1 <= k <= MAX_HITS:
            raise KinodexError(f"Cannot give {k} hits. Ask for 1 to {MAX_HITS:,}.")
        if by not in ("moment", "video"):
            raise KinodexError(f"Cannot rank by {by!r}. Choose moment or video.")
        scope = Scope(
            tuple(self._existing([paths], or_known=True)),
            None if since is None else filters.period(since)[0],
            None if until is None else filters.period(until)[1],
            None if min_duration is None else filters.seconds(min_duration),
            None if max_duration is None else filters.seconds(max_duration),
        )
        with self._store.database.snapshot():
            model, index = self._searchable()
            picture = image if image is None or isinstance(image, Image.Image) else _absolute(image)
            query = encode_query(
                model, self._decoder, text, picture, None if clip is None else _absolute(clip), unwanted
            )
            return find_hits(self._store, index, model, query, scope, k, by_video=by == "video")

    def copies(self, path: PathLike, *, all: bool = False, shortlist: PathLike | None = None) -> list[Copy]:
        """Which stretches of a video come from which stretches of the library, best first.

        `all` adds the candidates that were rejected. `shortlist` is a model from `train dml` to find them with.
        """
        from kinodex.copies.finder import copies_of

        (query,) = self._existing([path])
        with self._store.database.snapshot():
            return copies_of(query, self._store, self._decoder, self._shortlist(shortlist), rejected=all)

    def duplicates(self, *paths: Paths, on_progress: Callable[[int, int], None] = lambda *_: None) -> list[Duplicates]:
        """Groups of copies among the indexed videos, or among those below `paths`. Nothing is deleted."""
        from kinodex.copies.finder import Comparer

        with self._store.database.snapshot():
            self._require_videos()
            return Comparer(self._store, self._decoder, on_progress).duplicates(self._existing(paths, or_known=True))

    def leaks(
        self, paths: Paths, against: Paths, *, on_progress: Callable[[int, int], None] = lambda *_: None
    ) -> list[Copy]:
        """Footage that indexed videos below `paths`, each a `query`, share with those below `against`."""
        from kinodex.copies.finder import Comparer

        ours, theirs = (self._existing([side], or_known=True) for side in (paths, against))
        with self._store.database.snapshot():
            self._require_videos()
            return Comparer(self._store, self._decoder, on_progress).leaks(ours, theirs)

    def report(self, results: Sequence[Copy | Duplicates]) -> str:
        """A self-contained HTML page of what `copies`, `duplicates` or `leaks` found."""
        from kinodex.copies.glimpses import Glimpses
        from kinodex.copies.report import render

        with self._store.database.snapshot():
            return render(results, Glimpses(self._store, self._decoder))

    def videos_in(self, *paths: Paths) -> list[str]:
        """The files that `index` would open, whether or not they are in the library."""
        return [record.path for record in scan(self._existing(paths)) if record.state is None]

    def thumbnail(self, hit: Hit) -> bytes:
        """A square JPEG of the hit's best frame. It needs no access to the video."""
        return self._store.samples.thumbnail(hit.thumbnail_id).jpeg

    def status(self, *paths: Paths) -> list[FileStatus]:
        """The state of every file that the library knows, or of those below `paths`."""
        return statuses(self._store, self._existing(paths, or_known=True))

    def prune(
        self, *paths: Paths, unplugged: bool = False, confirm: Callable[[list[FileStatus]], bool] = lambda _: True
    ) -> list[FileStatus]:
        """Forget deleted files, and free the space of whatever no search can reach. Returns the files forgotten.

        Files on a drive that is not connected are kept, unless `unplugged` is set or `paths` names them.
        `confirm` is shown the list first, and nothing is removed unless it answers True.
        """
        folders = self._existing(paths, or_known=True)
        if paths and not folders:
            return []
        gone = prune.forgettable(self._store, folders, unplugged=unplugged or bool(folders))
        if not (gone or self._store.videos.leftovers(self._store.encoder)) or not confirm(list(gone.values())):
            return []
        with self._store.database.writing():
            # A drive may have come back while the question stood.
            still = prune.forgettable(self._store, folders, unplugged=unplugged or bool(folders))
            gone = {record: status for record, status in gone.items() if record in still}
            prune.forget(self._store, list(gone))
        return list(gone.values())

    def check(self) -> list[str]:
        """Read the whole library and list what is wrong with it. If nothing is, rebuild its caches."""
        problems = self._store.database.problems()
        if not problems and self._store.encoder:
            with self._store.database.writing():
                self._store.update_caches(rebuild=True)
        return problems

    def _shortlist(self, trained: PathLike | None) -> "Shortlist":
        """Kept until the library changes."""
        from kinodex.copies.shortlist import SearchShortlist

        self._require_videos()
        key = (trained, self._store.database.setting("revision"))
        if (kept := self._kept_shortlist) is None or kept[0] != key:
            if trained is None:
                kept = key, SearchShortlist(*self._searchable(), self._store.samples)
            else:
                from kinodex.copies.trained_shortlist import TrainedShortlist

                kept = key, TrainedShortlist(Path(_absolute(trained)), self._store)
            self._kept_shortlist = kept
        return kept[1]

    def _require_videos(self) -> None:
        if not self._store.videos.any_searchable():
            raise KinodexError(f"The library {self.folder} has no videos. Add some with `kinodex index FOLDER`.")

    def _searchable(self) -> tuple[Model, VectorIndex]:
        self._require_videos()
        name, encoder = self._store.model_name or "", self._store.encoder
        model = self._load_model(name, encoder)
        if model.card.fingerprint != encoder:
            raise KinodexError(f"The weights of {name} have changed. Run `kinodex index` to encode the library again.")
        with self._lock:
            if self._index is None or self._index.encoder != encoder:
                self._index = VectorIndex(self._store.database, encoder)
            return model, self._index

    def _load_model(self, name: str, encoder: str | None = None) -> Model:
        """The one in hand serves if it is the `encoder` wanted, or if its files have not changed."""
        with self._lock:
            model = self._model
            if not (model and model.name == name and (model.card.fingerprint == encoder or model.is_current())):
                model = self._model = Model(name)
            return model

    def _existing(self, groups: Iterable[Paths], *, or_known: bool = False) -> list[str]:
        """Absolute paths. With `or_known`, a path that is offline serves too."""
        paths = [path for group in groups for path in ([group] if isinstance(group, str | os.PathLike) else group)]
        for path in paths:
            if not os.fspath(path):
                raise KinodexError("A path is empty. Name a file or folder.")
            if not os.path.exists(_absolute(path)) and not (or_known and self._store.files.below([_absolute(path)])):
                raise KinodexError(f"{path} does not exist. Check its spelling, and that its drive is connected.")
        return [_absolute(path) for path in paths]


def _absolute(path: PathLike) -> str:
    """Folders are known by their real paths. A link to a file keeps its own name."""
    expanded = os.path.expanduser(path)
    if os.path.isdir(expanded):
        return os.path.realpath(expanded)
    folder, name = os.path.split(expanded.rstrip(os.sep) or os.sep)
    return os.path.join(os.path.realpath(folder), name)
