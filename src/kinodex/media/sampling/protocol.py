"""The papers' fixed sampling."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from kinodex.arrays import Pixels
from kinodex.errors import UnreadableError
from kinodex.media import pictures
from kinodex.media.decoding.display import Display, to_standard_range
from kinodex.media.decoding.frames import decode_gops
from kinodex.media.decoding.packets import Gop, PacketReader
from kinodex.media.decoding.source import open_video
from kinodex.media.types import Chunk, Ending, ProtocolJob, Sample, VideoInfo

_LONGEST_SIDE = 1024
_CHUNK_SAMPLES = 64


def sample_evenly(job: ProtocolJob, heartbeat: Callable[[], None] = lambda: None) -> Iterator[Chunk | Ending]:
    """Each chunk's `end_seconds` is the end of the whole video."""
    stamps: list[float] = []
    with open_video(job.path) as source:
        reader = PacketReader(source)
        for gop in reader.gops(0):
            heartbeat()
            stamps += gop.seconds
    times = _times(job, np.sort(stamps))
    samples: list[Sample] = []
    for info, sample in _samples_at(job, times, heartbeat):
        if len(samples) == _CHUNK_SAMPLES:
            yield Chunk(info=info, end_seconds=reader.end_seconds, samples=samples)
            samples = []
        samples.append(sample)
    yield Chunk(info=info, end_seconds=reader.end_seconds, samples=samples)
    yield Ending(b"", None)


def _times(job: ProtocolJob, shown: NDArray[np.float64]) -> NDArray[np.float64]:
    start, end = job.span or (0.0, np.inf)
    shown = shown[(shown >= start) & (shown < end)]
    if not len(shown):
        raise UnreadableError(f"it has no frame between {start:g} and {end:g} s")
    offered = shown[np.unique(np.searchsorted(shown, np.arange(shown[0], shown[-1] + 1e-6) - 1e-6))]
    if job.frames is None:
        return offered
    if len(offered) < job.frames:
        if not job.fills:
            return offered
        offered = shown
    return offered[np.linspace(0, len(offered) - 1, job.frames).astype(int)]


def _samples_at(
    job: ProtocolJob, times: NDArray[np.float64], heartbeat: Callable[[], None]
) -> Iterator[tuple[VideoInfo, Sample]]:
    def is_wanted(gop: Gop) -> bool:
        heartbeat()
        return bool(((times >= min(gop.seconds)) & (times <= max(gop.seconds))).any())

    done = 0
    display = None
    last = None
    with open_video(job.path) as source:
        for seconds, frame in decode_gops(source, PacketReader(source), is_wanted):
            heartbeat()
            display = display or Display(source, frame)
            due = int((times[done:] <= seconds + 1e-4).sum())
            if not due:
                continue
            width, height = display.size
            image = Image.fromarray(to_standard_range(display.picture(frame, _LONGEST_SIDE), frame.color_trc))
            sample = Sample(
                start_seconds=seconds,
                end_seconds=seconds,
                time_seconds=seconds,
                cut=0,
                box=(0, 0, 1, 1),
                thumbnail=pictures.thumbnail(image),
                pixels=_model_input(job, image, width / height),
            )
            last = VideoInfo(width=width, height=height, expected_seconds=None, recorded_at=None), sample
            yield from [last] * due
            done += due
            if done == len(times):
                return
    if last is None:
        raise UnreadableError("damaged: no frame could be decoded")
    if job.fills:
        yield from [last] * (len(times) - done)


def _model_input(job: ProtocolJob, image: Image.Image, aspect: float) -> Pixels:
    if not job.letterbox:
        return pictures.model_input(image, job.framing, aspect)
    side = job.framing.side
    size = max(round(side * min(aspect, 1)), 1), max(round(side / max(aspect, 1)), 1)
    return np.asarray(ImageOps.pad(image.resize(size, job.framing.resample), (side, side), color="black"))
