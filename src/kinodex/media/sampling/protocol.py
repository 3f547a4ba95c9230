"""The papers' fixed sampling."""

from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image

from kinodex.errors import UnreadableError
from kinodex.media import pictures
from kinodex.media.decoding.display import Display, to_standard_range
from kinodex.media.decoding.frames import decode_gops
from kinodex.media.decoding.packets import Gop, PacketReader
from kinodex.media.decoding.source import open_video
from kinodex.media.types import Chunk, Ending, ProtocolJob, Sample, VideoInfo

_LONGEST_SIDE = 1024


def sample_evenly(job: ProtocolJob, heartbeat: Callable[[], None] = lambda: None) -> Iterator[Chunk | Ending]:
    stamps: list[float] = []
    with open_video(job.path) as source:
        for gop in PacketReader(source).gops(0):
            heartbeat()
            stamps += gop.seconds
    shown = np.sort(stamps)
    start, end = job.span or (0.0, np.inf)
    shown = shown[(shown >= start) & (shown < end)]
    if not len(shown):
        raise UnreadableError(f"it has no frame between {start:g} and {end:g} s")
    each_second = np.unique(np.searchsorted(shown, np.arange(shown[0], shown[-1] + 1e-6) - 1e-6))
    offered = shown[each_second] if len(each_second) >= job.frames else shown
    times = offered[np.linspace(0, len(offered) - 1, job.frames).astype(int)]
    samples: list[Sample] = []
    display = None
    with open_video(job.path) as source:

        def is_wanted(gop: Gop) -> bool:
            heartbeat()
            return bool(((times >= min(gop.seconds)) & (times <= max(gop.seconds))).any())

        for seconds, frame in decode_gops(source, PacketReader(source), is_wanted):
            heartbeat()
            display = display or Display(source, frame)
            due = int((times[len(samples) :] <= seconds + 1e-4).sum())
            if due:
                image = Image.fromarray(to_standard_range(display.picture(frame, _LONGEST_SIDE), frame.color_trc))
                sample = Sample(
                    start_seconds=seconds,
                    end_seconds=seconds,
                    time_seconds=seconds,
                    cut=0,
                    box=(0, 0, 1, 1),
                    thumbnail=pictures.thumbnail(image),
                    pixels=pictures.model_input(image, job.framing, display.size[0] / display.size[1]),
                )
                samples += [sample] * due
            if len(samples) == job.frames:
                break
    if display is None or not samples:
        raise UnreadableError("damaged: no frame could be decoded")
    samples += samples[-1:] * (job.frames - len(samples))
    width, height = display.size
    info = VideoInfo(width=width, height=height, expected_seconds=None, recorded_at=None)
    yield Chunk(info=info, end_seconds=float(shown[-1]), samples=samples)
    yield Ending(b"", None)
