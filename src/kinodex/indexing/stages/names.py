"""The name of each file, with its folders."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

from kinodex.files.records import FileRecord
from kinodex.indexing.options import IndexOptions
from kinodex.indexing.stages.contract import Cues, Stage, TextSource
from kinodex.store import Store


class Names(Stage):
    kind = "name"
    needs = "path"
    version = ""
    activity = "Reading names"
    batch_size = 500

    def __init__(self, store: Store) -> None:
        self._store = store
        self._roots: dict[str, str] = {}

    @classmethod
    def if_asked(cls, store: Store, options: IndexOptions) -> Self:
        return cls(store)

    def sources(self, files: Sequence[FileRecord]) -> Iterator[TextSource]:
        """Of the whole library, since that takes one query and no file."""
        for file in self._store.files.unnamed():
            assert file.video_id
            self._roots[file.path] = file.root
            yield TextSource(video_id=file.video_id, path=file.path, name=file.path)

    def lost_tracks(self) -> Iterable[int]:
        return self._store.text_tracks.stale_names()

    def read(self, piece: TextSource) -> Cues:
        """A name starts at the folder that the user gave, since the ones above it say nothing of the video."""
        below = piece.path.removeprefix(os.path.dirname(self._roots[piece.path]))
        return [(0, 0, os.path.splitext(below)[0].lstrip("/" + os.sep))]
