"""Comparing a scan with the catalogue, to find the files that need work."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from kinodex.files.records import FileRecord
from kinodex.files.scan import Scan
from kinodex.files.volume_ids import is_numbered
from kinodex.files.volumes import Volumes
from kinodex.indexing.report import IndexReport
from kinodex.indexing.status import MOST_TRIES, status_of
from kinodex.media.types import Effort
from kinodex.store import Store
from kinodex.store.videos import FROM_THUMBNAILS, Pass, draft_of

_FILES_PER_PROGRESS = 1000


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


@dataclass
class Survey:
    """The files that a scan found, each with its video if that is known."""

    catalogued: list[FileRecord]
    """All that the catalogue held below the roots beforehand."""
    pending: list[FileRecord] = field(default_factory=list)
    unchanged: list[FileRecord] = field(default_factory=list)


def survey_files(
    store: Store, roots: Sequence[str], wanted: Wanted, report: IndexReport, on_progress: Callable[[IndexReport], None]
) -> Survey:
    """No video is opened."""
    survey = Survey(files_below(store, roots))
    known = _by_path(survey.catalogued)
    scan = Scan(store.roots.exclusions(), known)
    scanned = list(_with_progress(scan.files(roots), report, on_progress))
    if _follow_drives(store, scanned, known):
        known = _by_path(files_below(store, roots))
    report.passed_over = dict(scan.passed_over.most_common())
    report.excluded = sorted({*report.excluded, *scan.excluded} - set(roots))
    report.problems = [status_of(found) for found in scanned if found.state]
    passes = store.videos.passes(wanted.encoder)
    drafts = store.videos.passes(draft_of(wanted.encoder))
    troubles = []
    stale = []
    for found in scanned:
        before = known.pop(found.path, [])
        same = _unchanged(found, before)
        stale += [old for old in before if old.video_id is None and old is not same and _is_replaced(old, found)]
        if found.state:
            # A file that cannot be reached for now keeps what is known of it.
            if all(old.video_id is None for old in before):
                troubles.append(found)
        elif same is None:
            survey.pending.append(found)
        elif same.video_id is None or wanted.is_met_by(passes.get(same.video_id), drafts.get(same.video_id)):
            survey.unchanged.append(same)
        else:
            survey.pending.append(same._replace(reason=None))
    unseen = [old for records in known.values() for old in records]
    volumes = Volumes()
    stale += [old for old in unseen if old.video_id is None and (old.try_again or volumes.presence(old) == "deleted")]
    withdrawn = _now_excluded(store, unseen, set(report.excluded))
    report.withdrawn += sum(old.video_id is not None for old in withdrawn)
    if stale or withdrawn or troubles:
        with store.database.transaction():
            for record in stale + withdrawn:
                store.files.remove(record)
            for record in troubles:
                store.files.put(record)
    return survey


def _with_progress(
    files: Iterator[FileRecord], report: IndexReport, on_progress: Callable[[IndexReport], None]
) -> Iterator[FileRecord]:
    for count, file in enumerate(files, 1):
        if count % _FILES_PER_PROGRESS == 0:
            report.begin_stage("Scanning", 0)
            report.stage_done = count
            on_progress(report)
        yield file


def _is_replaced(old: FileRecord, found: FileRecord) -> bool:
    """A proxy on another card that had the same slot is still one."""
    return old.proxy_of is None or old.volume == found.volume


def _now_excluded(store: Store, unseen: Sequence[FileRecord], excluded: set[str]) -> list[FileRecord]:
    """Those that lie in what is left out, unless the user once named them or a folder in there.

    Their videos stay until `prune`, so that taking them back in costs no encoding.
    """
    if not (unseen and excluded):
        return []
    roots = set(store.roots.all())

    def is_excluded(path: str) -> bool:
        while path not in roots and path not in excluded and path != os.path.dirname(path):
            path = os.path.dirname(path)
        return path in excluded and path not in roots

    return [old for old in unseen if is_excluded(old.path)]


def files_below(store: Store, roots: Sequence[str]) -> list[FileRecord]:
    return store.files.below(roots) if roots else []


def _by_path(records: Sequence[FileRecord]) -> dict[str, list[FileRecord]]:
    known = defaultdict(list)
    for record in records:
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
