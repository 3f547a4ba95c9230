"""A label for each video, and a manifest of a folder."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from pathlib import Path

from kinodex.errors import KinodexError, UnreadableError
from kinodex.export.tables import write_rows
from kinodex.files.records import FileRecord
from kinodex.files.storage import PathLike, absolute
from kinodex.files.volumes import Volumes
from kinodex.files.writing import check_free, new_file
from kinodex.library.base import Paths
from kinodex.library.comparing import Comparing
from kinodex.library.searching import Searching, checked_texts
from kinodex.search.labels import LabelledFile, label_videos
from kinodex.store.overview import recording_times

MAX_LABELS = 10_000


@dataclass(frozen=True)
class ManifestRow:
    path: str
    hash: str | None
    """XXH3-128 of the whole file. None until all of it has been read."""
    duration: float
    width: int
    height: int
    size: int
    """In bytes."""
    rate: float | None
    """Frames a second."""
    codec: str | None
    """None while the file is offline."""
    date: str
    """When it was recorded, as `since` and `until` take it, in ISO 8601."""
    label: str | None
    score: float | None
    duplicate_group: int | None
    """Files that `duplicates` puts together share a number."""


class Labelling(Comparing, Searching):
    def label(self, paths: Paths, labels: Iterable[str]) -> list[LabelledFile]:
        """For each indexed file below `paths`, or in the library if there are none, the label that suits it or None."""
        names = checked_labels(labels)
        with self.store.database.snapshot():
            return self._labelled(self._files_below(self._indexed(paths)), names)

    def manifest(
        self,
        paths: Paths = (),
        labels: Iterable[str] = (),
        *,
        on_progress: Callable[[int, int], None] = lambda *_: None,
    ) -> list[ManifestRow]:
        """What is known of each indexed file below `paths`, with its label if `labels` are given."""
        names = checked_texts(labels)
        folders = self._indexed(paths)
        groups = self.duplicates(folders, on_progress=on_progress)
        group_of = {path: number for number, group in enumerate(groups, 1) for path in group.paths}
        with self.store.database.snapshot():
            records = self._files_below(folders)
            labelled = {each.path: each for each in self._labelled(records, checked_labels(names))} if names else {}
            times = recording_times(self.store.database)
            return [
                self._row(record, times[record.path], labelled.get(record.path), group_of.get(record.path))
                for record in records
            ]

    def _files_below(self, folders: Sequence[str]) -> list[FileRecord]:
        self._require_videos()
        volumes = Volumes()
        records = [record for record in self.store.files.below(folders) if record.video_id]
        records = [record for record in records if volumes.presence(record) != "deleted"]
        if not records:
            raise KinodexError("No indexed video is there. `kinodex status` lists what is indexed.")
        return records

    def _labelled(self, records: list[FileRecord], labels: list[str]) -> list[LabelledFile]:
        searcher = self._searcher()
        passes = self.store.videos.passes(searcher.index.encoder)
        videos = list({record.video_id for record in records if record.video_id in passes})
        pass_ids = [passes[video].id for video in videos]
        results = label_videos(self.store.samples, searcher.model, searcher.background, pass_ids, labels)
        by_video = dict(zip(videos, results, strict=True))
        labelled = []
        for record in records:
            label, score = by_video.get(record.video_id or 0, (None, 0.0))
            labelled.append(LabelledFile(path=record.path, label=label, score=score))
        return labelled

    def _row(self, record: FileRecord, time: float, labelled: LabelledFile | None, group: int | None) -> ManifestRow:
        video = self.store.videos.get(record.video_id or 0)
        timing = self.store.videos.timing(video.id)
        return ManifestRow(
            path=record.path,
            hash=video.digest.hex() if video.digest else None,
            duration=round(video.duration, 3),
            width=video.width,
            height=video.height,
            size=record.stamp.size,
            rate=round(float(Fraction(timing.rate)), 3) if timing else None,
            codec=_codec_of(record.path),
            date=(datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=time)).isoformat(timespec="seconds"),
            label=labelled.label if labelled else None,
            score=labelled.score if labelled else None,
            duplicate_group=group,
        )


def checked_labels(labels: Iterable[str]) -> list[str]:
    names = list(dict.fromkeys(checked_texts(labels)))
    if not 1 <= len(names) <= MAX_LABELS:
        raise KinodexError(f"There are {len(names):,} labels. Give 1 to {MAX_LABELS:,}.")
    return names


def check_table(file: PathLike, *, force: bool) -> None:
    target = Path(absolute(file))
    if target.suffix.lower() not in (".csv", ".jsonl"):
        raise KinodexError(f"Cannot write {target.name} as a table. End its name in .csv or .jsonl.")
    if not target.parent.is_dir():
        raise KinodexError(f"{target.parent} is not a folder. Make it, or write elsewhere.")
    check_free(target, force=force)


def write_table(records: Sequence[LabelledFile | ManifestRow], target: Path, *, force: bool) -> None:
    with new_file(target, force=force) as draft:
        write_rows([asdict(record) for record in records], draft)


def _codec_of(path: str) -> str | None:
    from kinodex.media.decoding.source import open_video

    try:
        with open_video(path) as source:
            return source.stream.codec_context.codec.canonical_name
    except OSError, UnreadableError:
        return None
