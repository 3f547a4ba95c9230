"""Comparing a scan with the catalogue, to find the files that need work."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from kinodex.files import storage
from kinodex.files.records import FileRecord
from kinodex.files.scan import scan
from kinodex.files.volume_ids import is_numbered
from kinodex.files.volumes import Volumes
from kinodex.indexing.report import IndexReport
from kinodex.indexing.status import MOST_TRIES, status_of
from kinodex.media.types import Effort
from kinodex.store import Store
from kinodex.store.videos import FROM_THUMBNAILS, Pass, draft_of


@dataclass(frozen=True)
class Wanted:
    """The pass that every video is to have."""

    encoder: str
    effort: Effort | None
    insists: bool
    """Whether a second pass is tried however often it has failed."""

    def is_met_by(self, done: Pass | None, draft: Pass | None) -> bool:
        if done is None or not done.complete or (self.effort and done.effort < self.effort.rank):
            return False
        if draft:
            return not self.takes_up(draft)
        return done.effort > FROM_THUMBNAILS

    def takes_up(self, draft: Pass) -> bool:
        return self.insists or draft.failures < MOST_TRIES


def note_roots(store: Store, roots: Sequence[str]) -> None:
    """A folder is looked at again by later runs, even if nothing in it is new today."""
    folders = [root for root in roots if storage.is_url(root) or os.path.isdir(root)]
    if new := [folder for folder in folders if not store.roots.is_noted(folder)]:
        with store.database.transaction():
            for folder in new:
                store.roots.add(folder)


def pending_files(store: Store, roots: Sequence[str], wanted: Wanted, report: IndexReport) -> list[FileRecord]:
    """The files below `roots` that need work, each with its video if that is known. No video is opened."""
    scanned = list(scan(roots))
    known = _by_path(store, roots)
    if _follow_drives(store, scanned, known):
        known = _by_path(store, roots)
    passes = store.videos.passes(wanted.encoder)
    drafts = store.videos.passes(draft_of(wanted.encoder))
    pending = []
    troubles = []
    stale = []
    for found in scanned:
        before = known.pop(found.path, [])
        same = _unchanged(found, before)
        stale += [old for old in before if old.video_id is None and old is not same]
        if found.state:
            report.problems.append(status_of(found))
            # A file that cannot be reached for now keeps what is known of it.
            if all(old.video_id is None for old in before):
                troubles.append(found)
        elif same is None:
            pending.append(found)
        elif same.video_id is None or wanted.is_met_by(passes.get(same.video_id), drafts.get(same.video_id)):
            report.unchanged += 1
        else:
            pending.append(same._replace(reason=None))
    volumes = Volumes()
    unseen = (old for records in known.values() for old in records if old.video_id is None)
    stale += [old for old in unseen if old.try_again or volumes.presence(old) == "deleted"]
    if stale or troubles:
        with store.database.transaction():
            for record in stale:
                store.files.remove(record)
            for record in troubles:
                store.files.put(record)
    return pending


def _by_path(store: Store, roots: Sequence[str]) -> dict[str, list[FileRecord]]:
    known = defaultdict(list)
    for record in store.files.below(roots) if roots else []:
        known[record.path].append(record)
    return known


def _unchanged(found: FileRecord, before: Sequence[FileRecord]) -> FileRecord | None:
    for old in before:
        if found.stamp.untouched_since(old.stamp) and not old.try_again:
            return old
    return None


def _follow_drives(store: Store, scanned: Sequence[FileRecord], known: dict[str, list[FileRecord]]) -> bool:
    """Give a drive's records its present id, where they hold a number that has changed. Returns whether any did.

    A file that is untouched, down to the time of its inode's last change, shows that the drive is the same.
    """
    volumes = Volumes()
    renamed = {
        (old.mount, old.volume): found.volume
        for found in scanned
        for old in known.get(found.path, ())
        if old.volume != found.volume and old.mount == found.mount and is_numbered(old.volume)
        if found.stamp.untouched_since(old.stamp) or volumes.is_mounted(old)
    }
    if renamed:
        with store.database.transaction():
            for (mount, old_id), new_id in renamed.items():
                store.files.rename_volume(mount, old_id, new_id)
    return bool(renamed)
