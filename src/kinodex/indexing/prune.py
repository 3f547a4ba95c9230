"""Forgetting files that are gone: the only way that anything searchable leaves a library."""

from collections.abc import Sequence

from kinodex.files import storage
from kinodex.files.records import FileRecord
from kinodex.files.storage import is_within
from kinodex.files.volumes import Volumes, is_vacant, named_folder
from kinodex.indexing.report import FileStatus
from kinodex.indexing.status import status_of
from kinodex.indexing.words import update_names
from kinodex.store import Store


def forgettable(store: Store, folders: Sequence[str], *, unplugged: bool) -> dict[FileRecord, FileStatus]:
    """Deleted files, and those of a drive that is away if `unplugged` is set or one of `folders` names that drive."""
    volumes = Volumes()
    with store.database.snapshot():
        records = store.files.below(folders)
        durations = store.videos.durations()
        vacant = {folder: store.files.below([folder]) for folder in folders if is_vacant(folder)}
    named = {record for folder, below in vacant.items() for record in _named_by(folder, below, volumes)}
    gone = {}
    for record in records:
        presence = volumes.presence(record)
        if presence == "deleted" or (presence == "unplugged" and (unplugged or record in named)):
            gone[record] = status_of(record._replace(state=None), None, durations.get(record.video_id or 0), presence)
    return gone


def _named_by(folder: str, below: Sequence[FileRecord], volumes: Volumes) -> list[FileRecord]:
    """Of the files once below a folder that is now missing or empty, all but those of drives mounted further down."""
    exists = storage.exists(folder)

    def is_named(record: FileRecord) -> bool:
        if not volumes.is_mounted(record):
            return is_within(folder, record.mount)
        return is_within(folder, named_folder(record)) or not exists

    return list(filter(is_named, below))


def forget(store: Store, records: Sequence[FileRecord]) -> None:
    """Remove files, then whatever no file points at. Only for the library's writer."""
    with store.database.transaction():
        for record in records:
            store.files.remove(record)
        store.videos.remove_leftovers(store.encoder)
        for root in store.roots.all():
            if not store.files.any_below(root) and not storage.exists(root):
                store.roots.remove(root)
    update_names(store)
    store.database.give_back_space()
    store.update_caches(rebuild=True)
