"""The stages that each folder was given, so that new footage there gets them too."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kinodex.files.records import FileRecord
from kinodex.indexing.options import REMEMBERED, IndexOptions
from kinodex.indexing.stages import STAGES
from kinodex.indexing.stages.contract import Stage
from kinodex.store import Store
from kinodex.store.roots import FolderStage


class RememberedStage(NamedTuple):
    """A stage that this run was not asked for, with the files whose folders were given it."""

    stage: Stage
    name: str
    options: IndexOptions
    files: list[FileRecord]


def remember_stages(store: Store, roots: Sequence[str], options: IndexOptions) -> None:
    """What is said of a folder overrules what was said before of anything inside it."""
    changes: dict[str, str | None] = dict.fromkeys(options.without)
    for name, fields in REMEMBERED.items():
        if getattr(options, fields[0]):
            changes[name] = json.dumps({field: getattr(options, field) for field in fields})
    if not changes:
        return
    named = set(roots)
    with store.database.transaction():
        for given in store.roots.stages():
            if given.stage in changes and named.intersection(_upwards_from(given.folder)):
                store.roots.take_stage(given)
        for name, its_options in changes.items():
            above = _Given(store, name)
            for root in roots:
                if its_options or above.for_path(root):
                    store.roots.give_stage(FolderStage(folder=root, stage=name, options=its_options))


def remembered_stages(store: Store, files: Sequence[FileRecord], asked: Sequence[Stage]) -> list[RememberedStage]:
    asked_kinds = {stage.kind for stage in asked}
    remembered = []
    for name in sorted(REMEMBERED.keys() & {given.stage for given in store.roots.stages()}):
        for stored_options, its_files in _Given(store, name).by_options(files).items():
            options = IndexOptions(**json.loads(stored_options))
            offered = (each.if_asked(store, options) for each in STAGES)
            remembered += [
                RememberedStage(stage=stage, name=name, options=options, files=its_files)
                for stage in offered
                if stage and stage.kind not in asked_kinds
            ]
    return remembered


def stages_by_folder(store: Store) -> dict[str, list[str]]:
    """For each folder or file of which anything was said, all that new footage there gets."""
    given = {name: _Given(store, name) for name in REMEMBERED}
    folders = sorted({each.folder for each in store.roots.stages()})
    return {folder: [name for name in REMEMBERED if given[name].for_path(folder)] for folder in folders}


class _Given:
    """The folders that were given one stage, or told to do without it."""

    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self._by_folder = {given.folder: given for given in store.roots.stages() if given.stage == name}
        self._order = {folder: at for at, folder in enumerate(self._by_folder)}

    def for_path(self, path: str) -> FolderStage | None:
        """The nearest folder decides."""
        nearest = next((self._by_folder[each] for each in _upwards_from(path) if each in self._by_folder), None)
        return nearest if nearest and nearest.options else None

    def by_options(self, files: Sequence[FileRecord]) -> dict[str, list[FileRecord]]:
        has_choice = len({given.options for given in self._by_folder.values() if given.options}) > 1
        grouped = defaultdict(list)
        for file in files:
            given = self.for_path(file.path)
            if given and file.video_id:
                latest = self._latest_for(file.video_id, given) if has_choice else given
                grouped[latest.options or ""].append(file)
        return grouped

    def _latest_for(self, video_id: int, given: FolderStage) -> FolderStage:
        """Or a video with copies in two folders would be read with each one's model in turn, by every run."""
        others = (self.for_path(file.path) for file in self._store.files.some_of_video(video_id))
        return max([given, *filter(None, others)], key=lambda each: self._order[each.folder])


def _upwards_from(path: str) -> Iterator[str]:
    yield path
    while (parent := os.path.dirname(path)) != path:
        yield parent
        path = parent
