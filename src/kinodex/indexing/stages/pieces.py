"""Getting stages what they need of a video: its path, its sound, its thumbnails or its frames."""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from PIL import Image

from kinodex.indexing.narration import scene_spans
from kinodex.indexing.stages.contract import Piece, StageFrame
from kinodex.indexing.stages.runner import TrackTask
from kinodex.media.frames_at import FrameJob
from kinodex.media.types import SoundJob
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.store import Store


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
    for task in tasks:
        if needs == "path":
            yield task, task.source
        elif needs == "sound":
            for sound in decoder.sounds(SoundJob(task.source.path, task.seconds_done)):
                yield task, sound
        else:
            for scene in _scenes(task, store):
                image = Image.open(io.BytesIO(store.samples.thumbnail(scene.sample_id).jpeg))
                yield task, scene.shown_by(image)


def _frames(tasks: Sequence[TrackTask], store: Store, decoder: QueryDecoder) -> Iterator[tuple[TrackTask, Piece]]:
    """One decoding serves them all. Each gets an image of its own, which it may draw on."""
    wanted = defaultdict(list)
    for task in tasks:
        for scene in _scenes(task, store):
            wanted[scene.time_seconds].append((task, scene))
    if not wanted:
        return
    job = FrameJob(tasks[0].source.path, tuple(sorted(wanted)))
    for seconds, chunk in zip(job.seconds, decoder.chunks(job), strict=True):
        picture = chunk.samples[0].picture
        assert picture is not None
        for task, scene in wanted[seconds]:
            yield task, scene.shown_by(Image.fromarray(picture))


def _scenes(task: TrackTask, store: Store) -> list[_Scene]:
    done = store.videos.pass_over(task.source.video_id, store.encoder)
    assert done
    rows = store.samples.of_pass(done.id)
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
