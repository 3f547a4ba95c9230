"""The words that come with a file and cost nothing to read: its name, its folders, and subtitle files beside it."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence

from kinodex.errors import UnreadableError, reason_for
from kinodex.files import storage
from kinodex.files.kinds import SUBTITLE_SUFFIXES, looks_like_video, suffix_of
from kinodex.files.records import FileRecord
from kinodex.indexing.report import FileStatus, IndexReport
from kinodex.media.types import Cue
from kinodex.store import Store


def update_names(store: Store) -> None:
    """A name starts at the folder that the user gave, since the ones above it say nothing of the video."""
    stale, unnamed = store.text_tracks.stale_names(), store.files.unnamed()
    if not (stale or unnamed):
        return
    with store.database.transaction():
        for track_id in stale:
            store.text_tracks.remove(track_id)
        for record in unnamed:
            assert record.video_id
            name = os.path.splitext(record.path.removeprefix(os.path.dirname(record.root)))[0].lstrip(os.sep)
            store.text_tracks.append(store.text_tracks.begin(record.video_id, "name", record.path), [Cue(0, 0, name)])


def update_sidecars(store: Store, records: Sequence[FileRecord], report: IndexReport) -> None:
    folders: dict[str, dict[str, int]] = defaultdict(dict)
    for record in records:
        if record.video_id:
            folder, name = os.path.split(record.path)
            folders[folder][name] = record.video_id
    known = {(each.video_id, each.source): each for each in store.text_tracks.of_kind("subtitles") if each.version}
    seen = set()
    for folder, videos in folders.items():
        try:
            found = list(_sidecars(folder, videos))
        except OSError:
            continue
        seen |= {(video_id, folder) for video_id in videos.values()}
        for video_id, path, version in found:
            if (before := known.pop((video_id, path), None)) is None or before.version != version:
                _read(store, video_id, path, version, report)
    visited = {video_id for video_id, _ in seen}
    for (video_id, path), reading in known.items():
        if video_id in visited:
            homes = {os.path.dirname(record.path) for record in store.files.of_video(video_id)}
            # Deleted, or left behind by a move. One on a drive that is unplugged stays.
            if (video_id, os.path.dirname(path)) in seen or os.path.dirname(path) not in homes:
                with store.database.transaction():
                    store.text_tracks.remove(reading.id)


def _sidecars(folder: str, videos: dict[str, int]) -> Iterator[tuple[int, str, str]]:
    """`film.srt`, `film.en.srt` and `film.mp4.srt` belong to `film.mp4`, unless there is a `film.en.mp4`."""
    names = storage.names_in(folder)
    subtitles = [name for name in names if suffix_of(name) in SUBTITLE_SUFFIXES]
    owners = defaultdict(list)
    for name in (name for name in names if name in videos or looks_like_video(name)) if subtitles else ():
        for stem in (name, os.path.splitext(name)[0]):
            owners[stem.casefold()].append(name)
    for name in subtitles:
        stem = os.path.splitext(name)[0].casefold()
        while "." in stem and stem not in owners:
            stem = stem.rpartition(".")[0]
        for video_id in {videos[owner] for owner in owners.get(stem, []) if owner in videos}:
            path = os.path.join(folder, name)
            if storage.is_file(path):
                yield video_id, path, "{} {}".format(*storage.stamp(path))


def _read(store: Store, video_id: int, path: str, version: str, report: IndexReport) -> None:
    from kinodex.media.sidecars import read_subtitles

    try:
        cues = read_subtitles(path)
    except (OSError, UnreadableError) as error:
        report.problems.append(FileStatus(path, "skipped", None, reason_for(error)))
        if isinstance(error, OSError):
            return
        cues = []
    with store.database.transaction():
        store.text_tracks.append(store.text_tracks.begin(video_id, "subtitles", path, version), cues)
    report.subtitle_files += bool(cues)
