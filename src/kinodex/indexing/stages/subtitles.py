"""Subtitle files that lie with a video. The tracks inside it are gathered while it is sampled, to spare a pass."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Self

from kinodex.files import storage
from kinodex.files.records import FileRecord
from kinodex.files.sidecars import homes_of, subtitles_in
from kinodex.files.volumes import is_current
from kinodex.indexing.options import IndexOptions
from kinodex.indexing.report import IndexReport
from kinodex.indexing.stages.contract import Cues, Stage, TextSource
from kinodex.media.types import Cue
from kinodex.store import Store
from kinodex.store.text_tracks import TextTrack


class Subtitles(Stage):
    kind = "subtitles"
    needs = "path"
    version = "2"
    activity = "Reading subtitles"

    def __init__(self, store: Store) -> None:
        self._store = store
        self._found: set[tuple[int, str]] = set()
        self._listed: set[str] = set()
        self._videos: set[int] = set()

    @classmethod
    def if_asked(cls, store: Store, options: IndexOptions) -> Self:
        return cls(store)

    def sources(self, files: Sequence[FileRecord]) -> Iterator[TextSource]:
        folders = defaultdict(list)
        for file in files:
            if file.video_id:
                self._videos.add(file.video_id)
                folder, name = os.path.split(file.path)
                folders[folder].append((name, file))
        for folder, held in folders.items():
            try:
                sources = list(self._sources_in(folder, held))
            except OSError:
                continue
            self._listed.add(folder)
            self._found |= {(source.video_id, source.name) for source in sources}
            yield from sources

    def lost_tracks(self) -> list[int]:
        # A track inside the video has no version.
        tracks = self._store.text_tracks.of_kind(self.kind)
        return [track.id for track in tracks if track.version and self._is_lost(track)]

    def read(self, piece: TextSource) -> Cues:
        from kinodex.media.sidecars import read_subtitles

        timing = self._store.videos.timing(piece.video_id)
        return read_subtitles(piece.path, float(Fraction(timing.rate)) if timing else None)

    def tally(self, report: IndexReport, piece: TextSource, cues: Sequence[Cue]) -> None:
        report.subtitle_files += bool(cues)

    @staticmethod
    def _sources_in(folder: str, files: Sequence[tuple[str, FileRecord]]) -> Iterator[TextSource]:
        subtitles = subtitles_in(folder, {name for name, _ in files})
        for name, file in files:
            for path in subtitles.get(name, ()):
                assert file.video_id
                size, changed = storage.stamp(path)
                yield TextSource(video_id=file.video_id, path=path, file=file, name=path, version=f"{size} {changed}")

    def _is_lost(self, track: TextTrack) -> bool:
        """Deleted, or left behind by a move. One whose video is offline stays, as the video does."""
        if track.video_id not in self._videos or (track.video_id, track.source) in self._found:
            return False
        homes = homes_of(track.source)
        owners = [file for file in self._store.files.of_video(track.video_id) if os.path.dirname(file.path) in homes]
        return all(os.path.dirname(file.path) in self._listed and is_current(file) for file in owners)
