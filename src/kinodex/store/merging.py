"""Joining libraries that were indexed apart."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from kinodex.errors import KinodexError
from kinodex.media.types import Cue
from kinodex.store import Store
from kinodex.store.database import DATABASE_FILE
from kinodex.store.videos import Pass

_PAGE = 2048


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
            others.append(other := Store(folder))
            stack.enter_context(closing(other.database))
            stack.enter_context(other.database.snapshot())
        if not (used := [store for store in (into, *others) if store.encoder]):
            return report
        if odd := next((store for store in used if store.encoder != used[0].encoder), None):
            raise KinodexError(
                f"{odd.database.folder} was indexed with {odd.model_name}, and {used[0].database.folder} with other "
                f"weights ({used[0].model_name}). Run `kinodex index --model` on one of them first."
            )
        with into.database.writing():
            if not into.encoder:
                into.use_model(used[0].model_name or "", used[0].encoder)
            for other in others:
                _merge_one(into, other, report)
            into.update_caches()
    return report


def _merge_one(into: Store, other: Store, report: MergeReport) -> None:
    for video_id in other.videos.durations():
        if records := other.files.of_video(video_id):
            with into.database.transaction():
                ours, is_new = _same_video(into, other, video_id)
                report.added, report.already_there = report.added + is_new, report.already_there + (not is_new)
                for record in records:
                    # What is known here of the same path is kept, unless the other saw the file later.
                    here = [old for old in into.files.at(record.path) if old.volume == record.volume and old.video_id]
                    if all(old.stamp.mtime_ns < record.stamp.mtime_ns for old in here):
                        into.files.put(record._replace(video_id=ours))
                _merge_video(into, other, video_id, ours)
    with into.database.transaction():
        for record in other.files.below():
            if record.video_id is None and not into.files.at(record.path):
                into.files.put(record)


def _same_video(into: Store, other: Store, video_id: int) -> tuple[int, bool]:
    (row,) = other.database.query("SELECT * FROM videos WHERE id = ?", video_id)
    _, _, sampled_digest, digest, *_ = row
    places = {(record.path, record.stamp[:2]) for record in other.files.of_video(video_id)}
    for video in into.videos.resembling(sampled_digest):
        # An unfinished video has no full hash yet, and is known by its file.
        same_file = any((record.path, record.stamp[:2]) in places for record in into.files.some_of_video(video.id))
        if video.digest == digest if video.digest and digest else same_file:
            update = "UPDATE videos SET digest = coalesce(digest, ?), duration = max(duration, ?) WHERE id = ?"
            into.database.query(update, digest, other.videos.get(video_id).duration, video.id)
            return video.id, False
    return _insert(into, "videos", None, *row[1:]), True


def _merge_video(into: Store, other: Store, theirs: int, ours: int) -> None:
    """The fuller of two passes is kept, and of two text_tracks. A narration's vectors go with its cues and its pass."""
    held = {(reading.kind, reading.source): reading for reading in into.text_tracks.of_video(ours)}
    cue_ids: dict[int, int] = {}
    for reading in other.text_tracks.of_video(theirs):
        if (here := held.get((reading.kind, reading.source))) is None or here.complete < reading.complete:
            cues, new = (
                other.text_tracks.cues(reading.id),
                into.text_tracks.begin(ours, reading.kind, reading.source, reading.version),
            )
            into.text_tracks.append(
                new, [Cue(*cue[2:]) for cue in cues], reading.seconds_done, complete=reading.complete
            )
            cue_ids |= {old.id: copy.id for old, copy in zip(cues, into.text_tracks.cues(new), strict=True)}
    done, here_done = other.videos.pass_over(theirs, other.encoder), into.videos.pass_over(ours, into.encoder)
    if (done := done or other.videos.fullest_pass(theirs)) and (
        here_done is None or _fullness(here_done) < _fullness(done)
    ):
        _copy_pass(into, other, done.id, ours, cue_ids)


def _fullness(done: Pass) -> tuple[bool, int, float]:
    return done.complete, done.effort, done.seconds_done


def _copy_pass(into: Store, other: Store, pass_id: int, video_id: int, cue_ids: dict[int, int]) -> None:
    read = other.database.query
    ((_, _, encoder, *progress),) = read("SELECT * FROM passes WHERE id = ?", pass_id)
    into.database.query("DELETE FROM passes WHERE video_id = ? AND encoder = ?", video_id, encoder)
    new_pass = _insert(into, "passes", None, video_id, encoder, *progress)
    for first in range(0, other.samples.count(pass_id), _PAGE):
        select = (
            "SELECT samples.*, thumbnails.*, cue_id, captions.vector FROM samples "
            "JOIN thumbnails ON thumbnails.sample_id = id LEFT JOIN captions ON captions.sample_id = id "
            "WHERE pass_id = ? AND position >= ? ORDER BY position LIMIT ?"
        )
        for row in read(select, pass_id, first, _PAGE):
            sample, thumbnail, (cue_id, caption) = row[2:9], row[10:15], row[15:]
            sample_id = _insert(into, "samples", None, new_pass, *sample)
            _insert(into, "thumbnails", sample_id, *thumbnail)
            if cue_id in cue_ids:
                _insert(into, "captions", sample_id, cue_ids[cue_id], caption)
    for (rowid,) in read("SELECT rowid FROM signatures WHERE pass_id = ?", pass_id):
        _insert(into, "signatures", new_pass, *read("SELECT * FROM signatures WHERE rowid = ?", rowid)[0][1:])


def _insert(into: Store, table: str, *values: object) -> int:
    return into.database.query(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))}) RETURNING rowid", *values)[
        0
    ][0]
