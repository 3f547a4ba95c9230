"""The catalogue, its migrations and the vector index. The only importer of sqlite3 and faiss."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kinodex.errors import KinodexError
from kinodex.store import compressed
from kinodex.store.database import Database
from kinodex.store.files import Files
from kinodex.store.samples import Samples
from kinodex.store.text_tracks import TextTracks
from kinodex.store.videos import Videos

_CACHE_SECONDS = 60.0


class Store:
    """One library's tables."""

    def __init__(self, folder: Path) -> None:
        self.database = Database(folder)
        self.files, self.videos, self.samples = Files(self.database), Videos(self.database), Samples(self.database)
        self.text_tracks = TextTracks(self.database)

    @property
    def model_name(self) -> str | None:
        return self.database.setting("model")

    @property
    def encoder(self) -> str:
        """The fingerprint of the model whose vectors are searched. Empty until something is indexed."""
        return self.database.setting("encoder") or ""

    def use_model(self, name: str, encoder: str) -> None:
        with self.database.transaction():
            self.database.set_setting("model", name)
            self.database.set_setting("encoder", encoder)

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
