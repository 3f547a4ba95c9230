"""What is said in each video, committed ten minutes at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

from kinodex.errors import UnreadableError
from kinodex.files.records import FileRecord
from kinodex.files.volumes import is_current
from kinodex.indexing.report import FileStatus, IndexReport
from kinodex.media.types import Cue, Sound, SoundJob
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.store import Store

Listen = Callable[[Sound], list[Cue]]


def transcribe(
    store: Store, records: Sequence[FileRecord], version: str, load: Callable[[], Listen], report: IndexReport
) -> Iterator[None]:
    """Transcribe what is online and not yet transcribed with `version`, and yield after each commit."""
    current = {
        reading.video_id: reading for reading in store.text_tracks.of_kind("speech") if reading.version == version
    }
    done = {video_id for video_id, reading in current.items() if reading.complete}
    todo = {r.video_id: r.path for r in records if r.video_id and r.video_id not in done and is_current(r)}
    report.begin_stage("Transcribing", len(todo))
    with closing(QueryDecoder()) as decoder:
        for video_id, path in todo.items():
            track_id, seconds = (
                (current[video_id].id, current[video_id].seconds_done) if video_id in current else (0, 0.0)
            )
            try:
                for sound in decoder.sounds(SoundJob(path, seconds)):
                    cues, seconds = load()(sound), sound.end_seconds
                    with store.database.transaction():
                        track_id = track_id or store.text_tracks.begin(video_id, "speech", version=version)
                        store.text_tracks.append(track_id, cues, seconds, complete=False)
                    report.sound_seconds += seconds - sound.start_seconds
                    yield
                with store.database.transaction():
                    track_id = track_id or store.text_tracks.begin(video_id, "speech", version=version)
                    store.text_tracks.append(track_id, [], seconds)
            except UnreadableError as error:
                report.problems.append(FileStatus(path, "partial", None, f"its speech was left out. {error}"))
            report.stage_done += 1
            yield
