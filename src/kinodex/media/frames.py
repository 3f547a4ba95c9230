"""Frames at chosen times: the papers' fixed sampling, and every frame of a span."""

from collections.abc import Callable, Iterator
from itertools import chain, pairwise

import numpy as np
from av.video.frame import VideoFrame
from PIL import Image

from kinodex.errors import UnreadableError
from kinodex.media import pictures
from kinodex.media.decoder import Decoder
from kinodex.media.display import Display, to_standard_range
from kinodex.media.packets import PacketReader, Run
from kinodex.media.source import Source, open_video
from kinodex.media.types import Ending, ProtocolJob, Sample, Stretch, VideoInfo

_LONGEST_SIDE = 1024


def decode_runs(
    source: Source, reader: PacketReader, is_wanted: Callable[[Run], bool], threads: int = 1
) -> Iterator[tuple[float, VideoFrame]]:
    """Every frame of the wanted runs, and of those that they lean on, with a player's times."""
    decoder = Decoder(source, threads=threads, untimed=reader.untimed, skip_unreferenced=False)
    decoding = False
    for run, following in pairwise(chain(reader.runs(0), [None])):
        assert run
        # In an open group of pictures, the first frames lean on the run before.
        leans = following is not None and (
            not following.stands_alone or min(following.seconds) < following.start_seconds
        )
        wanted = is_wanted(run) or (
            following is not None and leans and (is_wanted(following) or not following.stands_alone)
        )
        if wanted:
            yield from decoder.frames(run, continues=leans, follows=decoding)
        elif decoding:
            yield from decoder.rest()
        decoding = wanted and leans


def sample_evenly(job: ProtocolJob, heartbeat: Callable[[], None] = lambda: None) -> Iterator[Stretch | Ending]:
    stamps: list[float] = []
    with open_video(job.path) as source:
        for run in PacketReader(source).runs(0):
            heartbeat()
            stamps += run.seconds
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

        def is_wanted(run: Run) -> bool:
            heartbeat()
            return bool(((times >= min(run.seconds)) & (times <= max(run.seconds))).any())

        for seconds, frame in decode_runs(source, PacketReader(source), is_wanted):
            heartbeat()
            display = display or Display(source, frame)
            if due := int((times[len(samples) :] <= seconds + 1e-4).sum()):
                image = Image.fromarray(to_standard_range(display.picture(frame, _LONGEST_SIDE), frame.color_trc))
                pixels = pictures.model_input(image, job.framing, display.size[0] / display.size[1])
                samples += [Sample(seconds, seconds, seconds, 0, (0, 0, 1, 1), pictures.thumbnail(image), pixels)] * due
            if len(samples) == job.frames:
                break
    if display is None or not samples:
        raise UnreadableError("damaged: no frame could be decoded")
    samples += samples[-1:] * (job.frames - len(samples))
    yield Stretch(VideoInfo(*display.size, None, None), float(shown[-1]), samples)
    yield Ending(b"", None)
