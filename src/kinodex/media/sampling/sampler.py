"""One pass over a video file, which gives its samples a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby

import numpy as np

from kinodex.errors import UnreadableError
from kinodex.media.decoding.packets import PacketReader
from kinodex.media.decoding.source import Source, open_video
from kinodex.media.sampling.crew import Crew
from kinodex.media.sampling.portions import PortionSampler
from kinodex.media.sampling.steps import Step, steps_of
from kinodex.media.types import Chunk, Effort, Ending, Job

# Where there is next to nothing to decode, encoding is most of the work, so samples are dearer.
_PIXEL_RATES = (0.5e6, 4e6)
_PRICE_FACTORS = (1.6, 1.0)
_TAKE_FACTORS = (3.6, 1.0)
_TRUSTED_KEYFRAMES = 3


def sample_video(job: Job, heartbeat: Callable[[], None] = lambda: None) -> Iterator[Chunk | Ending]:
    """Chunks, then an ending. They are the same on any number of threads, and when a job is resumed."""
    with ExitStack() as files:
        sampling = _Sampling(files.enter_context(open_video(job.path)), job, heartbeat, files)
        yield from sampling.chunks()
        yield Ending(b"", None) if job.span else sampling.ending()


def _priced(effort: Effort, pixel_rate: float) -> Effort:
    price_factor = float(np.interp(pixel_rate, _PIXEL_RATES, _PRICE_FACTORS))
    take_factor = float(np.interp(pixel_rate, _PIXEL_RATES, _TAKE_FACTORS))
    return replace(
        effort,
        sample_price=effort.sample_price * price_factor,
        take_sample_seconds=effort.take_sample_seconds * price_factor,
        shortest_take_seconds=effort.shortest_take_seconds * take_factor,
    )


class _Sampling:
    def __init__(self, source: Source, job: Job, heartbeat: Callable[[], None], files: ExitStack) -> None:
        self._source = source
        self._heartbeat = heartbeat
        self._files = files
        self._reader = PacketReader(source, job.span)
        width, height = source.stated_size
        pixel_rate = width * height / self._reader.frame_seconds
        self._job = replace(job, effort=_priced(job.effort, pixel_rate))
        self._cheap = pixel_rate <= job.effort.cheap_pixels_per_second
        own = PortionSampler(source, self._job, heartbeat, cheap=self._cheap, untimed=self._reader.untimed)
        self._crew = Crew(job.threads, self._new_sampler, own, heartbeat)

    def chunks(self) -> Iterator[Chunk]:
        portions = (steps for _, steps in groupby(self._steps(), lambda step: step.portion))
        yield from _joined(self._crew.chunks(portions), self._job.seconds_done)
        if not (self._job.chunks_done or any(sampler.has_decoded for sampler in self._crew.samplers)):
            raise UnreadableError("damaged: no frame could be decoded")

    def ending(self) -> Ending:
        return Ending(
            digest=self._source.file.finish(self._heartbeat),
            problem=self._problem(),
            subtitles=[sorted(cues) for _, cues in sorted(self._reader.subtitles.items())],
        )

    def _steps(self) -> Iterator[Step]:
        effort = self._job.effort
        for step in steps_of(self._reader.gops(effort.keyframe_gap_seconds)):
            self._heartbeat()
            if step.chunk < self._job.chunks_done and step.gop.stands_alone and not step.continues:
                continue
            is_blind = not self._cheap and step.gop.length_seconds <= effort.blind_seconds
            if is_blind and step.gop.stands_alone and not step.continues and self._are_keyframes_whole():
                # So that a portion of a camera's file, which is mostly such packets, is small enough to hand over.
                step.gop.keep_keyframe_only()
            yield step

    def _are_keyframes_whole(self) -> bool:
        return any(sampler.lone_keyframes >= _TRUSTED_KEYFRAMES for sampler in self._crew.samplers)

    def _new_sampler(self, heartbeat: Callable[[], None]) -> PortionSampler:
        """The file is opened again for a decoder of its own, and no packet is read from it."""
        source = self._files.enter_context(open_video(self._job.path))
        job = replace(self._job, threads=1)
        return PortionSampler(source, job, heartbeat, cheap=self._cheap, untimed=self._reader.untimed)

    def _problem(self) -> str | None:
        if self._reader.was_cut_off():
            return f"cut off at {self._reader.end_seconds:.1f} s"
        if any(sampler.errors for sampler in self._crew.samplers):
            return "damaged: some frames could not be decoded"
        return "holds a single frame" if self._reader.packet_count == 1 else None


def _joined(chunks: Iterable[Chunk], end_seconds: float) -> Iterator[Chunk]:
    """Each begins where the one before it ended, which may be at a cut some way before its keyframe."""
    for chunk in chunks:
        first = chunk.samples[0] if chunk.samples else None
        if first and first.start_seconds == chunk.start_seconds:
            first.start_seconds = min(end_seconds, first.start_seconds)
        end_seconds = chunk.end_seconds
        yield chunk
