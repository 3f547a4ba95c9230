"""Joining libraries that were indexed apart."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinodex.arrays import Floats
from kinodex.errors import KinodexError
from kinodex.files.records import FileRecord
from kinodex.media.types import Cue
from kinodex.store import Store
from kinodex.store.collections import Collections
from kinodex.store.database import DATABASE_FILE
from kinodex.store.faces import FACE_TRACK
from kinodex.store.merging_faces import FaceMerger
from kinodex.store.videos import Pass

_PAGE = 2048
# Two whole passes over one video end within a frame or two of each other.
_SAME_END_SECONDS = 0.5


@dataclass
class MergeReport:
    """Counts are of videos."""

    added: int = 0
    already_there: int = 0


def merge(into: Store, folders: Sequence[Path]) -> MergeReport:
    """Everything is checked first. Each video is one transaction, so a merge that is stopped can be run again."""
    report = MergeReport()
    with ExitStack() as stack:
        others = []
        for folder in folders:
            if not (folder / DATABASE_FILE).exists() or folder == into.database.folder:
                raise KinodexError(
                    f"{folder} is not another Kinodex library. Give the folder that holds {DATABASE_FILE}."
                )
            other = Store(folder, read_only=True)
            stack.enter_context(closing(other.database))
            stack.enter_context(other.database.snapshot())
            others.append(other)
        used = [store for store in (into, *others) if store.encoder]
        if not used:
            return report
        _require_one_encoder(used)
        with into.database.writing():
            if not into.encoder:
                into.use_model(used[0].model_name or "", used[0].encoder)
            for other in others:
                _merge_choices(into, other)
                faces = FaceMerger(into, other)
                _merge_videos(into, other, faces, report)
                faces.copy_people()
            into.update_caches()
    return report


def _require_one_encoder(stores: Sequence[Store]) -> None:
    first = stores[0]
    for store in stores:
        if store.encoder != first.encoder:
            raise KinodexError(
                f"{store.database.folder} was indexed with {store.model_name}, and {first.database.folder} with other "
                f"weights ({first.model_name}). Run `kinodex index --model` on one of them first."
            )


def _merge_choices(into: Store, other: Store) -> None:
    """What the user said goes first, so that a merge that is stopped leaves no video without it."""
    with into.database.transaction():
        for table in ("not_duplicates", "keepers", "roots"):
            for row in other.database.query(f"SELECT * FROM {table}"):
                into.database.query(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", *row)
        for folder, patterns in other.roots.exclusions().items():
            into.roots.exclude(folder, patterns)
        Collections(into.database).merge(Collections(other.database))
        said = {(given.folder, given.stage) for given in into.roots.stages()}
        for given in other.roots.stages():
            if (given.folder, given.stage) not in said:
                into.roots.give_stage(given)


def _merge_videos(into: Store, other: Store, faces: FaceMerger, report: MergeReport) -> None:
    for theirs in other.videos.durations():
        records = other.files.of_video(theirs)
        if not records:
            continue
        with into.database.transaction():
            ours = _same_video(into, other, theirs)
            if ours is None:
                (row,) = other.database.query("SELECT * FROM videos WHERE id = ?", theirs)
                ours = _insert(into, "videos", None, *row[1:])
                report.added += 1
            else:
                report.already_there += 1
            for record in records:
                _merge_file(into, record._replace(video_id=ours))
            for record in other.files.proxies_of(theirs):
                _merge_file(into, record._replace(proxy_of=ours))
            if _has_faces(other, theirs) and not _has_faces(into, ours):
                faces.copy_video(theirs, ours)
            _merge_contents(into, other, theirs, ours)
    with into.database.transaction():
        for record in other.files.below():
            if record.video_id is None and record.proxy_of is None and not into.files.at(record.path):
                into.files.put(record)


def _has_faces(store: Store, video_id: int) -> bool:
    """Whether it has been searched for them."""
    return any(
        (track.kind, track.source) == FACE_TRACK and track.complete for track in store.text_tracks.of_video(video_id)
    )


def _merge_file(into: Store, record: FileRecord) -> None:
    """What is known here of the same path is kept, unless the other saw the file later."""
    here = [old for old in into.files.at(record.path) if old.volume == record.volume and (old.video_id or old.proxy_of)]
    if all(old.stamp.mtime_ns < record.stamp.mtime_ns for old in here):
        into.files.put(record)


def _same_video(into: Store, other: Store, video_id: int) -> int | None:
    theirs = other.videos.get(video_id)
    ((sampled_digest,),) = other.database.query("SELECT sampled_digest FROM videos WHERE id = ?", video_id)
    places = {(record.path, record.stamp[:2]) for record in other.files.of_video(video_id)}
    for video in into.videos.resembling(sampled_digest):
        if video.digest and theirs.digest:
            is_same = video.digest == theirs.digest
        else:
            # An unfinished video has no full hash yet, and is known by its file.
            is_same = any((record.path, record.stamp[:2]) in places for record in into.files.some_of_video(video.id))
        if is_same:
            update = "UPDATE videos SET digest = coalesce(digest, ?), duration = max(duration, ?) WHERE id = ?"
            into.database.query(update, theirs.digest, theirs.duration, video.id)
            return video.id
    return None


def _merge_contents(into: Store, other: Store, theirs: int, ours: int) -> None:
    """The fuller of two passes is kept, and of two text tracks. Captions keep their vectors, from either side."""
    vectors = _caption_vectors(other, theirs) | _caption_vectors(into, ours)
    changed_text = _merge_text_tracks(into, other, theirs, ours)
    changed_pass = _merge_pass(into, other, theirs, ours)
    kept = into.videos.pass_over(ours, into.encoder)
    if not (vectors and kept and (changed_text or changed_pass)):
        return
    for track in into.text_tracks.of_kind("narration", [ours]):
        cues = [cue for cue in into.text_tracks.cues(track.id) if cue.text in vectors]
        if cues and track.complete and kept.complete:
            rows = into.samples.of_pass(kept.id)
            into.text_tracks.put_captions(rows, cues, np.array([vectors[cue.text] for cue in cues]))


def _caption_vectors(store: Store, video_id: int) -> dict[str, Floats]:
    done = store.videos.pass_over(video_id, store.encoder)
    if done is None or not store.text_tracks.of_kind("narration", [video_id]):
        return {}
    return dict(store.text_tracks.captions(store.samples.of_pass(done.id).id.tolist()).values())


def _merge_text_tracks(into: Store, other: Store, theirs: int, ours: int) -> bool:
    held = {(track.kind, track.source): track for track in into.text_tracks.of_video(ours)}
    changed = False
    for track in other.text_tracks.of_video(theirs):
        here = held.get((track.kind, track.source))
        if not track.complete and other.sightings.any_of_track(track.id):
            # It has no cues yet, and the next run reads it from the start.
            continue
        if here is None or (not here.complete and (track.complete or track.seconds_done > here.seconds_done)):
            cues = [Cue(*cue[2:]) for cue in other.text_tracks.cues(track.id)]
            track_id = into.text_tracks.begin(ours, track.kind, track.source, track.version)
            into.text_tracks.append(track_id, cues, track.seconds_done, complete=track.complete)
            changed = True
    return changed


def _merge_pass(into: Store, other: Store, theirs: int, ours: int) -> bool:
    offered = other.videos.pass_over(theirs, other.encoder) or other.videos.fullest_pass(theirs)
    if offered is None:
        return False
    ((_, _, encoder, *progress),) = other.database.query("SELECT * FROM passes WHERE id = ?", offered.id)
    here = into.videos.pass_over(ours, encoder)
    if here and not _is_fuller(offered, here):
        return False
    into.videos.remove_pass(ours, encoder)
    _copy_samples(into, other, offered.id, _insert(into, "passes", None, ours, encoder, *progress))
    return True


def _is_fuller(one: Pass, other: Pass) -> bool:
    """Reaching further counts for more than any effort."""
    if abs(one.seconds_done - other.seconds_done) > _SAME_END_SECONDS:
        return one.seconds_done > other.seconds_done
    return (one.complete, one.effort) > (other.complete, other.effort)


def _copy_samples(into: Store, other: Store, from_pass: int, to_pass: int) -> None:
    read = other.database.query
    select = (
        "SELECT samples.*, thumbnails.* FROM samples JOIN thumbnails ON sample_id = id "
        "WHERE pass_id = ? AND position >= ? ORDER BY position LIMIT ?"
    )
    for first in range(0, other.samples.count(from_pass), _PAGE):
        for row in read(select, from_pass, first, _PAGE):
            sample_id = _insert(into, "samples", None, to_pass, *row[2:9])
            _insert(into, "thumbnails", sample_id, *row[10:])
    for (rowid,) in read("SELECT rowid FROM signatures WHERE pass_id = ?", from_pass):
        (row,) = read("SELECT * FROM signatures WHERE rowid = ?", rowid)
        _insert(into, "signatures", to_pass, *row[1:])


def _insert(into: Store, table: str, *values: object) -> int:
    insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))}) RETURNING rowid"
    return into.database.query(insert, *values)[0][0]
