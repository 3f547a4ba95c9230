"""Getting stages what they need of a video: its path, its sound, its thumbnails or its frames."""

import io
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from PIL import Image

from kinodex.cores import usable_cores
from kinodex.indexing.narration import scene_spans
from kinodex.indexing.stages.contract import Piece, StageFrame, SweepingStage, SweptFrame
from kinodex.indexing.stages.runner import TrackTask
from kinodex.indexing.stages.sound_tracks import sound_pieces
from kinodex.indexing.stages.sweep import Sweep, samples_of
from kinodex.media.frames_at import ROUNDING_SECONDS, FrameJob
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.store import Store

_MOST_THREADS = 8


class _Scene(NamedTuple):
    start_seconds: float
    end_seconds: float
    time_seconds: float
    sample_id: int

    def shown_by(self, image: Image.Image) -> StageFrame:
        return StageFrame(start_seconds=self.start_seconds, end_seconds=self.end_seconds, image=image)


def pieces_for(tasks: Sequence[TrackTask], store: Store, decoder: QueryDecoder) -> Iterator[tuple[TrackTask, Piece]]:
    """What is still to be read of one file. The tasks all need the same of it."""
    needs = tasks[0].stage.needs
    if needs == "frames":
        yield from _frames(tasks, store, decoder)
        return
    if needs == "sound":
        yield from sound_pieces(tasks, decoder)
        return
    for task in tasks:
        if needs == "path":
            yield task, task.source
        else:
            for scene in _scenes(task, store):
                image = Image.open(io.BytesIO(store.samples.thumbnail(scene.sample_id).jpeg))
                yield task, scene.shown_by(image)


def _frames(tasks: Sequence[TrackTask], store: Store, decoder: QueryDecoder) -> Iterator[tuple[TrackTask, Piece]]:
    """One decoding serves them all. Each gets an image of its own, which it may draw on."""
    sweeping = [task for task in tasks if isinstance(task.stage, SweepingStage)]
    scenes = {task: deque(_scenes(task, store)) for task in tasks if task not in sweeping}
    times = {scene.time_seconds for its_scenes in scenes.values() for scene in its_scenes}
    job = FrameJob(tasks[0].source.path, tuple(sorted(times)), threads=min(usable_cores(), _MOST_THREADS))
    sweep = Sweep(store, tasks[0].source.video_id)
    if sweeping:
        job = sweep.added_to(job, min(task.seconds_done for task in sweeping))
    elif not times:
        return

    def swept(frames: Iterable[SweptFrame]) -> Iterator[tuple[TrackTask, Piece]]:
        for frame, task in product(frames, sweeping):
            if frame.end_seconds > task.seconds_done:
                yield task, frame

    for chunk in decoder.chunks(job):
        picture = chunk.samples[0].picture
        assert picture is not None
        for task, its_scenes in scenes.items():
            while its_scenes and its_scenes[0].time_seconds <= chunk.end_seconds + ROUNDING_SECONDS:
                yield task, its_scenes.popleft().shown_by(Image.fromarray(picture))
        if sweeping:
            yield from swept(sweep.next(chunk.end_seconds, picture))
    yield from swept(sweep.last())


def _scenes(task: TrackTask, store: Store) -> list[_Scene]:
    rows = samples_of(store, task.source.video_id)
    cosine = task.stage.same_from_cosine
    spans = [(at, at + 1, at) for at in range(len(rows))] if cosine is None else scene_spans(rows, cosine)
    return [
        _Scene(
            start_seconds=float(rows.start_seconds[first]),
            end_seconds=float(rows.end_seconds[stop - 1]),
            time_seconds=float(rows.time_seconds[typical]),
            sample_id=int(rows.id[typical]),
        )
        for first, stop, typical in spans
        if rows.end_seconds[stop - 1] > task.seconds_done
    ]
