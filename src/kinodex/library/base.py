"""What every part of the facade shares: the store, the model and the decoders."""

import os
import threading
from collections.abc import Iterable
from pathlib import Path
from types import UnionType
from typing import TYPE_CHECKING, Any, Self

import platformdirs

from kinodex.errors import KinodexError
from kinodex.files import storage
from kinodex.files.storage import PathLike, absolute
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.models.model import Model
from kinodex.search.hits import IndexedVideo, indexed_video
from kinodex.store import Store
from kinodex.store.vectors import VectorIndex

if TYPE_CHECKING:
    from kinodex.copies.candidates.shortlist import Shortlist

Paths = PathLike | Iterable[PathLike]


def check_type(name: str, value: object, allowed: type | UnionType, description: str) -> None:
    if not isinstance(value, allowed):
        raise KinodexError(f"`{name}` must be {description}, not {type(value).__name__}.")


def as_list(given: Any) -> list[Any]:
    """One thing serves wherever several may be given."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]


class LibraryBase:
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
        self._model = None
        self._index = None
        self._kept_shortlist = None

    @property
    def model_name(self) -> str | None:
        """The model that the library is searched with. None until something is indexed."""
        return self.store.model_name

    def video(self, video: int | PathLike) -> IndexedVideo:
        """By its id, or by one of its paths."""
        with self.store.database.snapshot():
            return indexed_video(self.store, video if isinstance(video, int) else self._as_stored(video))

    def _as_stored(self, path: PathLike) -> str:
        """Its absolute form, unless it is that of a file that another system indexed, which this one cannot resolve."""
        resolved = absolute(path)
        typed = os.fspath(path)
        return typed if not os.path.isabs(typed) and self.store.files.at(typed) else resolved

    def _require_videos(self) -> None:
        if not self.store.videos.any_searchable():
            raise KinodexError(f"The library {self.folder} has no videos. Add some with `kinodex index FOLDER`.")

    def _searchable(self) -> tuple[Model, VectorIndex]:
        self._require_videos()
        with self.store.database.snapshot():
            name = self.store.model_name or ""
            encoder = self.store.encoder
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
                model = Model(name)
                self._model = model
            return model

    def _existing(self, groups: Iterable[Paths], *, or_known: bool = False) -> list[str]:
        """Absolute paths. With `or_known`, a path that is offline serves too."""
        paths = []
        for given in (path for group in groups for path in as_list(group)):
            path = self._as_stored(given)
            if not os.fspath(given):
                raise KinodexError("A path is empty. Name a file or folder.")
            if not (or_known and self.store.files.any_below(path)):
                storage.require(path)
            paths.append(path)
        return paths
