"""Getting stages a video's sound. Each sound track is a source of its own, and one decoding serves them all."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from kinodex.indexing.stages.runner import TrackTask
from kinodex.media.types import Sound, SoundJob
from kinodex.media.workers.query_decoder import QueryDecoder


def source_name(track: int) -> str:
    return f"sound track {track + 1}" if track else ""


def sound_pieces(tasks: Sequence[TrackTask], decoder: QueryDecoder) -> Iterator[tuple[TrackTask, Sound]]:
    """What is still to be heard of one file. A source that names no track is given the first."""
    by_start: dict[float, list[TrackTask]] = defaultdict(list)
    for task in tasks:
        by_start[task.seconds_done].append(task)
    for seconds_done, together in by_start.items():
        tracks = [_track_of(task.source.name) for task in together]
        job = SoundJob(path=together[0].source.path, seconds_done=seconds_done, tracks=tuple(tracks))
        for sound in decoder.sounds(job):
            yield from ((task, sound) for task, track in zip(together, tracks, strict=True) if track == sound.track)


def _track_of(name: str) -> int:
    number = name.removeprefix("sound track ")
    return int(number) - 1 if number != name and number.isdecimal() else 0
