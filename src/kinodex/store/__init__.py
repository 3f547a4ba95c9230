"""The catalogue, its migrations and the vector index. The only importer of sqlite3 and faiss."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kinodex.errors import KinodexError
from kinodex.store import compressed
from kinodex.store.database import Database
from kinodex.store.faces import Faces
from kinodex.store.files import Files
from kinodex.store.people import People
from kinodex.store.roots import Roots
from kinodex.store.samples import Samples
from kinodex.store.sightings import Sightings
from kinodex.store.text_tracks import TextTracks
from kinodex.store.videos import Videos

_CACHE_SECONDS = 60.0


class Store:
    """One library's tables."""

    def __init__(self, folder: Path, *, read_only: bool = False) -> None:
        self.database = Database(folder, read_only=read_only)
        self.files = Files(self.database)
        self.roots = Roots(self.database)
        self.videos = Videos(self.database)
        self.samples = Samples(self.database)
        self.text_tracks = TextTracks(self.database)
        self.sightings = Sightings(self.database)
        self.faces = Faces(self.database)
        self.people = People(self.database)

    @property
    def model_name(self) -> str | None:
        return self.database.setting("model")

    @property
    def encoder(self) -> str:
        """The fingerprint of the model whose vectors are searched. Empty until something is indexed."""
        return self.database.setting("encoder") or ""

    @property
    def next_model_name(self) -> str | None:
        """The model that the library is changing to. Searches keep to the old one until every video is done."""
        return self.database.setting("next model")

    def begin_change_of_model(self, name: str) -> None:
        with self.database.transaction():
            self.database.set_setting("next model", name)

    def use_model(self, name: str, encoder: str) -> None:
        with self.database.transaction():
            self.database.set_setting("model", name)
            self.database.set_setting("encoder", encoder)
            self.database.set_setting("next model", None)

    def update_caches(self, *, rebuild: bool = False) -> None:
        with self.database.explained():
            compressed.update_cache(self.database.folder, self.samples, self.encoder, rebuild=rebuild)

    @contextmanager
    def updating_caches(self) -> Iterator[None]:
        """Keep the caches near to date in the background, so that a long run never leaves searches slow."""
        done = threading.Event()

        def keep_up() -> None:
            # Whatever fails here fails again at the end of the run, where it is reported.
            with suppress(KinodexError):
                while not done.wait(_CACHE_SECONDS):
                    self.update_caches()

        thread = threading.Thread(target=keep_up, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
