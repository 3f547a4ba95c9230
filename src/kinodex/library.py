"""The facade: everything that Kinodex does, as methods of one object."""

import logging
import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal, Self

import platformdirs
from PIL import Image

from kinodex import extras
from kinodex.copies.results import Copy, Duplicates
from kinodex.encoders import DEFAULT_CAPTIONER, DEFAULT_MODEL, DEFAULT_PROMPT, DEFAULT_SPEECH_MODEL
from kinodex.encoders.checkpoints import canonical_name
from kinodex.encoders.model import Model
from kinodex.errors import KinodexError, LibraryBusyError, UnreadableError
from kinodex.export.files import new_file
from kinodex.export.formats import check_target, export
from kinodex.export.selection import Selection
from kinodex.indexing import prune, run
from kinodex.indexing.pool import QueryDecoder
from kinodex.indexing.report import FileStatus, IndexReport
from kinodex.indexing.scan import videos_below
from kinodex.indexing.status import statuses
from kinodex.indexing.writer import BEING_WRITTEN
from kinodex.media import places
from kinodex.media.places import PathLike, absolute
from kinodex.media.types import EFFORTS, EffortName
from kinodex.search import filters
from kinodex.search.describe import Passage, RankedCaption, Step, profile, rank_captions, stored_video, timeline
from kinodex.search.hits import Hit, IndexedVideo, indexed_video
from kinodex.search.query import check_text, encode_query
from kinodex.search.searcher import Searcher
from kinodex.store import Store
from kinodex.store.merging import MergeReport, merge
from kinodex.store.samples import SampleRows
from kinodex.store.vectors import VectorIndex
from kinodex.store.videos import Scope

if TYPE_CHECKING:
    from kinodex.copies.shortlist import Shortlist

Paths = PathLike | Iterable[PathLike]
MAX_HITS = 10_000
_log = logging.getLogger(__name__)


class Library:
    """A folder that holds what is known of some videos. It is made by the first `index`, and is thread-safe."""

    def __init__(self, folder: PathLike | None = None) -> None:
        chosen = folder or os.environ.get("KINODEX_LIBRARY") or platformdirs.user_data_path("kinodex") / "library"
        self.folder = Path(absolute(chosen))
        self.store = Store(self.folder)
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
        self.store.database.close()
        self._model = self._index = self._kept_shortlist = None

    @property
    def model_name(self) -> str | None:
        """The model that the library is searched with. None until something is indexed."""
        return self.store.model_name

    def index(
        self,
        *paths: Paths,
        effort: EffortName | None = None,
        model: PathLike | None = None,
        speech: bool | PathLike = False,
        narrate: bool | PathLike = False,
        prompt: str | None = None,
        narration: PathLike | None = None,
        ray: str | None = None,
        on_progress: Callable[[IndexReport], None] = lambda _: None,
    ) -> IndexReport:
        """Index what is new or changed in these files and folders; with none, in all that were indexed before.

        New videos get `effort`, or `balanced`; videos indexed with less are done again only if it is given.
        Another `model` re-encodes the whole library. Files that cannot be read are listed in the report.
        `speech` and `narrate` are True, or the model to use. `narration` is a file of captions in NarVid's format,
        and `ray` a cluster's address.
        """
        if effort is not None and effort not in EFFORTS:
            raise KinodexError(f"There is no effort {effort!r}. Choose {', '.join(EFFORTS)}.")
        roots = self._existing(paths)
        if not paths and not self.store.files.roots():
            raise KinodexError("There is nothing to index. Name a file or folder.")
        options = run.Options(
            EFFORTS[effort] if effort else None,
            None if model is None else canonical_name(model),
            _model_for(speech, DEFAULT_SPEECH_MODEL),
            _model_for(narrate, DEFAULT_CAPTIONER),
            prompt or DEFAULT_PROMPT,
            None if narration is None else Path(absolute(narration)),
            ray,
        )
        return run.index(self.store, roots if paths else None, options, self._load_model, on_progress)

    def watch(self, *paths: Paths, stop: threading.Event | None = None, **options: Any) -> Iterator[IndexReport]:
        """Index these folders again whenever they change, until `stop` is set. `options` are `index`'s."""
        from kinodex.indexing.watch import changes

        roots = self._existing(paths) or self.store.files.roots()
        if url := next(filter(places.is_url, roots), None):
            raise KinodexError(
                f"Cannot watch {url}. Name folders on this machine, and run `index` on URLs now and then."
            )
        unfinished = False
        for _ in changes(roots, lambda: unfinished, stop or threading.Event()):  # noqa: B023
            try:
                report = self.index(filter(os.path.exists, roots), **options)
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
        like: Hit | int | None = None,
        k: int = 10,
        by: Literal["moment", "video"] = "moment",
        without: str | Iterable[str] = (),
        since: filters.When | None = None,
        until: filters.When | None = None,
        min_duration: float | str | None = None,
        max_duration: float | str | None = None,
        explain: bool = False,
    ) -> list[Hit]:
        """The `k` moments or videos that best match a sentence, a picture, a clip, or several of them together.

        `like` is a hit, or its `thumbnail_id`, to find more of. Words in quotes must be said, subtitled or in a name.
        `paths` keeps to some files and folders, and `without` pushes down what shows something else as well.
        Dates, both inclusive, are those of recording, or else of the file's last change. Durations are the video's.
        """
        unwanted = [without] if isinstance(without, str) else list(without)
        wanted = [] if text is None and (image, clip, like) != (None, None, None) else [text or ""]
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
        with self.store.database.snapshot():
            model, index = self._searchable()
            picture = image if image is None or isinstance(image, Image.Image) else absolute(image)
            look = None if like is None else self.store.samples.vector(_thumbnail_id(like), index.encoder)
            query = encode_query(
                model, self._decoder, text, picture, None if clip is None else absolute(clip), look, unwanted
            )
            return Searcher(self.store, index, model).hits(query, scope, k, by_video=by == "video", explain=explain)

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

    def describe(self, path: PathLike, *, quick: bool = False) -> list[Passage]:
        """A timeline of what a video shows and says. The library is left as it is.

        `quick` runs no captioner and no speech model, and gives labels and whatever words are already known.
        """
        speech, narrate = (not quick and extras.is_installed(extra) for extra in ("speech", "torch"))
        if not (quick or speech):
            lacking = "Speech is left out" if narrate else "Speech is left out, and labels stand in for captions"
            _log.warning("%s. %s", lacking, extras.advice("speech"))
        with self._holding(path, speech=speech, narrate=narrate) as (store, model, video_id, rows):
            return timeline(store, model, video_id, rows)

    def rank_captions(self, path: PathLike, captions: Iterable[str]) -> list[RankedCaption]:
        """Sentences or labels by how well they suit a video, best first."""
        texts = [captions] if isinstance(captions, str) else list(captions)
        for text in texts or [""]:
            check_text(text)
        with self._holding(path, speech=False, narrate=False) as (store, model, _, rows):
            return rank_captions(store, model, rows, texts)

    def profile(self, video_id: int, text: str | None = None, *, like: Hit | int | None = None) -> list[Step]:
        """How well each sample of an indexed video matches a sentence or a hit, from its start to its end."""
        if text is not None:
            check_text(text)
        with self.store.database.snapshot():
            model, index = self._searchable()
            look = None if like is None else self.store.samples.vector(_thumbnail_id(like), index.encoder)
            asked = text is not None or look is not None
            query = encode_query(model, self._decoder, text, None, None, look, []) if asked else None
            return profile(self.store, self.video(video_id).id, query)

    def video(self, video: int | PathLike) -> IndexedVideo:
        """By its id, or by one of its paths."""
        with self.store.database.snapshot():
            return indexed_video(self.store, video if isinstance(video, int) else absolute(video))

    def merge(self, *others: PathLike) -> MergeReport:
        """Add what other libraries of the same encoder hold. They are only read."""
        return merge(self.store, [Path(absolute(other)) for other in others])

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
        from kinodex.copies.glimpses import Glimpses
        from kinodex.copies.report import render

        with self.store.database.snapshot():
            return render(results, Glimpses(self.store, self._decoder))

    def videos_in(self, *paths: Paths) -> list[str]:
        """The files that `index` would open, whether or not they are in the library."""
        return videos_below(*self._existing(paths))

    def thumbnail(self, hit: Hit | int) -> bytes:
        """A square JPEG of a hit's best frame, or of a `thumbnail_id`. It needs no access to the video."""
        return self.store.samples.thumbnail(_thumbnail_id(hit)).jpeg

    def status(self, *paths: Paths) -> list[FileStatus]:
        """The state of every file that the library knows, or of those below `paths`."""
        return statuses(self.store, self._existing(paths, or_known=True))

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
        gone = prune.forgettable(self.store, folders, unplugged=unplugged or bool(folders))
        if not (gone or self.store.videos.leftovers(self.store.encoder)) or not confirm(list(gone.values())):
            return []
        with self.store.database.writing():
            # A drive may have come back while the question stood.
            still = prune.forgettable(self.store, folders, unplugged=unplugged or bool(folders))
            gone = {record: status for record, status in gone.items() if record in still}
            prune.forget(self.store, list(gone))
        return list(gone.values())

    def check(self) -> list[str]:
        """Read the whole library and list what is wrong with it. If nothing is, rebuild its caches."""
        problems = self.store.database.problems()
        if not problems and self.store.encoder:
            with self.store.database.writing():
                self.store.update_caches(rebuild=True)
        return problems

    @contextmanager
    def _holding(
        self, path: PathLike, *, speech: bool, narrate: bool
    ) -> Iterator[tuple[Store, Model, int, SampleRows]]:
        """A store that holds the video with the words wanted: ours if it does, and otherwise one made for it."""
        (file,) = self._existing([path], or_known=True)
        if os.path.isdir(file):
            raise KinodexError(f"{path} is a folder. Name one video.")
        wanted = {kind for kind, asked in (("speech", speech), ("narration", narrate)) if asked}
        with self.store.database.snapshot():
            if held := stored_video(self.store, file, wanted):
                yield self.store, self._searchable()[0], *held
                return
        name = self.model_name or DEFAULT_MODEL
        with TemporaryDirectory() as folder, Library(folder) as scratch:
            scratch._model = model = self._load_model(name)
            problems = scratch.index(file, model=name, speech=speech, narrate=narrate).problems
            if not (held := stored_video(scratch.store, file, set())):
                raise UnreadableError(f"Cannot read {path}: {problems[0].reason}.")
            yield scratch.store, model, *held

    def _shortlist(self, trained: PathLike | None) -> "Shortlist":
        """Kept until the library changes."""
        from kinodex.copies.shortlist import SearchShortlist

        self._require_videos()
        key = (trained, self.store.database.setting("revision"))
        if (kept := self._kept_shortlist) is None or kept[0] != key:
            if trained is None:
                kept = key, SearchShortlist(*self._searchable(), self.store.samples)
            else:
                extras.require("torch", "run a trained shortlist")
                from kinodex.copies.trained_shortlist import TrainedShortlist

                kept = key, TrainedShortlist(Path(absolute(trained)), self.store)
            self._kept_shortlist = kept
        return kept[1]

    def _require_videos(self) -> None:
        if not self.store.videos.any_searchable():
            raise KinodexError(f"The library {self.folder} has no videos. Add some with `kinodex index FOLDER`.")

    def _searchable(self) -> tuple[Model, VectorIndex]:
        self._require_videos()
        name, encoder = self.store.model_name or "", self.store.encoder
        model = self._load_model(name, encoder)
        if model.card.fingerprint != encoder:
            raise KinodexError(f"The weights of {name} have changed. Run `kinodex index` to encode the library again.")
        with self._lock:
            if self._index is None or self._index.encoder != encoder:
                self._index = VectorIndex(self.store.database, encoder)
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
            if not (or_known and self.store.files.any_below(absolute(path))):
                places.require(absolute(path))
        return [absolute(path) for path in paths]


def _model_for(choice: bool | PathLike, default: str) -> str | None:
    return (default if choice else None) if isinstance(choice, bool) else canonical_name(choice)


def _thumbnail_id(hit: Hit | int) -> int:
    return hit if isinstance(hit, int) else hit.thumbnail_id
