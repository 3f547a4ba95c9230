"""Forgetting files that are gone: the only way that anything searchable leaves a library."""

from collections.abc import Sequence

from kinodex.files.records import FileRecord
from kinodex.files.volumes import Volumes
from kinodex.indexing.report import FileStatus
from kinodex.indexing.status import status_of
from kinodex.indexing.words import update_names
from kinodex.store import Store


def forgettable(store: Store, folders: Sequence[str], *, unplugged: bool) -> dict[FileRecord, FileStatus]:
    volumes = Volumes()
    with store.database.snapshot():
        records, durations = store.files.below(folders), store.videos.durations()
    gone = {}
    for record in records:
        presence = volumes.presence(record)
        if presence == "deleted" or (unplugged and presence == "unplugged"):
            gone[record] = status_of(record, None, durations.get(record.video_id or 0), presence)
    return gone


def forget(store: Store, records: Sequence[FileRecord]) -> None:
    """Remove files, then whatever no file points at. Only for the library's writer."""
    with store.database.transaction():
        for record in records:
            store.files.remove(record)
        store.videos.remove_leftovers(store.encoder)
    update_names(store)
    store.database.give_back_space()
    store.update_caches(rebuild=True)
