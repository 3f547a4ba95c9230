"""One pass over a video file: decode what can show something new, and yield it a chunk at a time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np
from av.video.frame import VideoFrame

from kinodex.errors import UnreadableError
from kinodex.media.decoding.decoder import Decoder
from kinodex.media.decoding.display import Display
from kinodex.media.decoding.packets import Gop, PacketReader
from kinodex.media.decoding.source import Source, open_video
from kinodex.media.sampling import gaps
from kinodex.media.sampling.chunks import DecodedFrame, make_chunk
from kinodex.media.types import Chunk, Effort, Ending, Job, VideoInfo

CHUNK_SECONDS = 30.0
_CANDIDATE_GAP_SECONDS = 0.39
_FEW_FRAMES = 32
_CLOSEST_FRAMES_SECONDS = 1 / 61
# Room to trim black bars and still fill the model's input.
_PICTURE_MARGIN = 2.5
# Where there is next to nothing to decode, encoding is most of the work, so samples are dearer.
_PIXEL_RATES = (0.5e6, 4e6)
_PRICE_FACTORS = (1.6, 1.0)
_TAKE_FACTORS = (3.6, 1.0)


def sample_video(job: Job, heartbeat: Callable[[], None] = lambda: None) -> Iterator[Chunk | Ending]:
    """Chunks, then an ending. A chunk depends on no earlier one, so a resumed job gives the same samples."""
    with open_video(job.path) as source:
        sampler = _Sampler(source, job, heartbeat)
        yield from sampler.chunks()
        yield Ending(b"", None) if job.span else sampler.ending()


def _priced(effort: Effort, pixel_rate: float) -> Effort:
    price_factor = float(np.interp(pixel_rate, _PIXEL_RATES, _PRICE_FACTORS))
    take_factor = float(np.interp(pixel_rate, _PIXEL_RATES, _TAKE_FACTORS))
    return replace(
        effort,
        sample_price=effort.sample_price * price_factor,
        take_sample_seconds=effort.take_sample_seconds * price_factor,
        shortest_take_seconds=effort.shortest_take_seconds * take_factor,
    )


class _Sampler:
    def __init__(self, source: Source, job: Job, heartbeat: Callable[[], None]) -> None:
        self._source = source
        self._heartbeat = heartbeat
        self._reader = PacketReader(source, job.span)
        pixel_rate = source.stream.width * source.stream.height / self._reader.frame_seconds
        self._job = replace(job, effort=_priced(job.effort, pixel_rate))
        self._cheap = pixel_rate <= job.effort.cheap_pixels_per_second
        untimed = self._reader.untimed
        self._decoder = Decoder(source, threads=job.threads, untimed=untimed, skip_unreferenced=not self._cheap)
        self._display: Display | None = None
        self._frames: list[DecodedFrame] = []
        self._next_candidate_seconds = 0.0
        self._usual_gop_seconds = 0.0

    def chunks(self) -> Iterator[Chunk]:
        job = self._job
        number = 0
        opened_seconds = 0.0
        start_seconds = job.seconds_done
        opening: DecodedFrame | None = None
        for gop, following in pairwise(chain(self._reader.gops(job.effort.keyframe_gap_seconds), [None])):
            assert gop
            self._heartbeat()
            self._usual_gop_seconds = max(self._usual_gop_seconds, gop.end_seconds - gop.start_seconds)
            if number >= job.chunks_done:
                opening = self._add_gop(gop, following, opening)
            elif following and not following.stands_alone:
                # Stored already, but what follows cannot be decoded without it.
                for _ in self._decoder.frames(gop, continues=True):
                    self._heartbeat()
            if following is None or gop.end_seconds - opened_seconds >= CHUNK_SECONDS:
                if number >= job.chunks_done:
                    if following and following.stands_alone:
                        opening = opening or self._keyframe(following)
                    chunk = self._close(start_seconds, gop.end_seconds, opening, last=following is None)
                    start_seconds = chunk.end_seconds
                    yield chunk
                number += 1
                opened_seconds = gop.end_seconds
        if self._display is None and not job.chunks_done:
            raise UnreadableError("damaged: no frame could be decoded")

    def ending(self) -> Ending:
        return Ending(
            digest=self._source.file.finish(self._heartbeat),
            problem=self._problem(),
            subtitles=[sorted(cues) for _, cues in sorted(self._reader.subtitles.items())],
        )

    def _problem(self) -> str | None:
        if self._reader.was_cut_off():
            return f"cut off at {self._reader.end_seconds:.1f} s"
        if self._decoder.errors:
            return "damaged: some frames could not be decoded"
        return "holds a single frame" if self._reader.packet_count == 1 else None

    def _add_gop(self, gop: Gop, following: Gop | None, opening: DecodedFrame | None) -> DecodedFrame | None:
        """Add a GOP's frames, given its keyframe if that is decoded already. Returns the same for the next GOP."""
        continues = following is not None and not following.stands_alone
        closing = None
        # Reading ahead costs a keyframe, which is no saving on a few small frames.
        if gop.stands_alone and not continues and not (self._cheap and len(gop.packets) <= _FEW_FRAMES):
            if following or len(gop.packets) == 1 or not self._cheap:
                opening = opening or self._keyframe(gop)
            closing = self._keyframe(following) if following else None
            if opening and not self._is_worth_decoding(gop, opening, closing):
                self._keep(opening)
                if closing is None:
                    return None
                since = gaps.likeliest_cut(gop, self._usual_gop_seconds)
                return replace(closing, since_seconds=min(since, closing.seconds))
        for seconds, frame in self._decoder.frames(gop, continues=continues):
            self._heartbeat()
            if opening and abs(seconds - opening.seconds) < _CLOSEST_FRAMES_SECONDS:
                self._keep(opening)
            elif not self._frames or seconds - self._frames[-1].seconds >= _CLOSEST_FRAMES_SECONDS:
                self._keep(self._convert(seconds, frame, candidate=seconds >= self._next_candidate_seconds))
        return closing

    def _is_worth_decoding(self, gop: Gop, opening: DecodedFrame, closing: DecodedFrame | None) -> bool:
        if len(gop.packets) == 1:
            return False
        closing_signature = closing.signature if closing else None
        return gaps.is_worth_decoding(gop, opening.signature, closing_signature, self._job.effort, cheap=self._cheap)

    def _keyframe(self, gop: Gop) -> DecodedFrame | None:
        frame = self._decoder.keyframe(gop)
        return None if frame is None else self._convert(max(gop.start_seconds, 0.0), frame, candidate=True)

    def _convert(self, seconds: float, frame: VideoFrame, *, candidate: bool) -> DecodedFrame:
        job = self._job
        self._display = self._display or Display(self._source, frame)
        picture = None
        if candidate and (job.as_copy_query or not job.span):
            picture = self._display.picture(frame, round(_PICTURE_MARGIN * job.framing.side))
        return DecodedFrame(
            seconds=seconds,
            since_seconds=seconds,
            signature=self._display.signature(frame),
            picture=picture,
            transfer=frame.color_trc,
            grey=self._display.grey(frame) if job.as_copy_query else None,
        )

    def _keep(self, frame: DecodedFrame) -> None:
        # Damaged timestamps may run backwards; spans never do.
        if self._frames and frame.seconds <= self._frames[-1].seconds:
            return
        frame.since_seconds = max(frame.since_seconds, self._frames[-1].seconds if self._frames else 0.0)
        self._frames.append(frame)
        if frame.picture is not None:
            self._next_candidate_seconds = frame.seconds + _CANDIDATE_GAP_SECONDS

    def _close(self, start_seconds: float, end_seconds: float, closing: DecodedFrame | None, *, last: bool) -> Chunk:
        frames = [frame for frame in self._frames if frame.seconds >= start_seconds - 1e-6]
        self._frames = []
        self._next_candidate_seconds = 0.0
        if not frames:
            return Chunk(self._info(), start_seconds)
        frames[0].since_seconds = min(start_seconds, frames[0].seconds)
        if closing is None or closing.since_seconds < frames[-1].seconds:
            # A decoder in mid-GOP still holds a few frames, which open the next chunk.
            end_seconds = max(end_seconds if last else 0.0, frames[-1].seconds + 1e-3)
            closing = replace(frames[-1], seconds=end_seconds, since_seconds=end_seconds)
        return make_chunk(frames, closing, self._info(), self._job)

    def _info(self) -> VideoInfo:
        source = self._source
        width, height = self._display.size if self._display else (source.stream.width, source.stream.height)
        return VideoInfo(
            width=width,
            height=height,
            expected_seconds=source.expected_seconds,
            recorded_at=source.recorded_at,
            timing=source.timing,
        )
