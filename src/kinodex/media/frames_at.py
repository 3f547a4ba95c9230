"""Single frames of a video, as a player shows them."""

import math
from bisect import bisect, insort
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise, repeat
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from kinodex.arrays import Pixels
from kinodex.errors import UnreadableError
from kinodex.media.types import Chunk, Ending, Sample, VideoInfo

if TYPE_CHECKING:
    from av.video.frame import VideoFrame

    from kinodex.media.decoding.display import Display
    from kinodex.media.decoding.packets import Gop, PacketReader
    from kinodex.media.decoding.source import Source

SWEEP_SECONDS = 2.01
"""A little over two, which is how far apart many encoders put keyframes at 29.97 frames a second."""
# The frame that answers may be a few later than the one that was chosen.
_STEP_INSIDE_GOP_SECONDS = 1.85
_HELD_SECONDS = 0.15
# Times are stored and compared in floating point.
ROUNDING_SECONDS = 1e-3
# Frames are stored a little out of order, so reading goes on past the last that is wanted.
_READ_AHEAD_SECONDS = 1.0


@dataclass(frozen=True)
class FrameJob:
    """The frames at some times. Each is answered by a chunk of one sample, whose `picture` has square pixels."""

    path: str
    seconds: tuple[float, ...]
    """In order."""
    longest_side: int = 8192
    early_seconds: float = 0.0
    """A frame up to this much sooner will do, which often lets a keyframe serve."""
    sweep_from_seconds: float | None = None
    """From here on, also give enough frames that whatever is shown for `SWEEP_SECONDS` is in one."""
    may_be_late: bool = False
    """Whether the next frame that others refer to will do. The rest are then not decoded, and no pixel differs."""
    threads: int = 1


class _WantedTimes:
    """The times that are still to be answered. Those of a sweep are chosen as each GOP is read."""

    def __init__(self, job: FrameJob) -> None:
        self._job = job
        self.times = deque(job.seconds)
        self._swept_seconds = -math.inf

    def within(self, gop: Gop) -> bool:
        self._sweep(gop)
        return self.any_before(gop.end_seconds)

    def any_before(self, seconds: float) -> bool:
        return bool(self.times) and self.times[0] - self._job.early_seconds < seconds - ROUNDING_SECONDS

    def only_keyframe_of(self, gop: Gop) -> bool:
        after_keyframe = bisect(self.times, gop.start_seconds + ROUNDING_SECONDS)
        return after_keyframe == bisect(self.times, gop.end_seconds - ROUNDING_SECONDS)

    def answer(self, seconds: float) -> int:
        """How many times a frame that is shown at this one answers."""
        count = 0
        while self.any_before(seconds + 2 * ROUNDING_SECONDS):
            self.times.popleft()
            count += 1
        return count

    def _sweep(self, gop: Gop) -> None:
        """The choice rests on packets alone, so it is the same when a run goes on after a stop."""
        from_seconds = self._job.sweep_from_seconds
        if from_seconds is None:
            return
        shown = sorted(gop.seconds)
        # A screen recording has a frame only when something changes, so a step may be long before the next.
        chosen = {
            shown[bisect(shown, step + ROUNDING_SECONDS) - 1] for step in self._steps(gop) if step >= from_seconds
        }
        for seconds, next_seconds in pairwise(shown):
            if next_seconds - seconds > _STEP_INSIDE_GOP_SECONDS and next_seconds > from_seconds:
                chosen.add(seconds)
        for seconds in chosen:
            insort(self.times, max(seconds, 0.0))

    def _steps(self, gop: Gop) -> list[float]:
        """Keyframes, where they are near enough together."""
        if gop.end_seconds - self._swept_seconds <= SWEEP_SECONDS:
            return []
        start = max(gop.start_seconds, 0.0)
        length = gop.end_seconds - start
        count = 1 if length <= SWEEP_SECONDS else math.ceil(length / _STEP_INSIDE_GOP_SECONDS)
        steps = [start + length * number / count for number in range(count)]
        self._swept_seconds = steps[-1]
        return steps


def read_frames(job: FrameJob, heartbeat: Callable[[], None] = lambda: None) -> Iterator[Chunk | Ending]:
    # Imported here, since those who only ask for frames must not load FFmpeg.
    from kinodex.media.decoding.display import Display
    from kinodex.media.decoding.frames import decode_gops
    from kinodex.media.decoding.packets import PacketReader
    from kinodex.media.decoding.source import open_video

    wanted = _WantedTimes(job)
    sweeps = job.sweep_from_seconds is not None

    def is_wanted(gop: Gop) -> bool:
        heartbeat()
        return wanted.within(gop)

    with open_video(job.path) as source:
        # Where the clock may restart, only reading from the beginning tells the time for certain.
        seeks = not sweeps and (len(job.seconds) == 1 or not source.clock_may_jump)
        reader = PacketReader(source, (job.seconds[0], job.seconds[-1] + _READ_AHEAD_SECONDS) if seeks else None)
        if job.may_be_late:
            frames = _decode_sparingly(source, reader, wanted, is_wanted, job.threads)
        else:
            frames = decode_gops(source, reader, is_wanted, job.threads)
        display = None
        for seconds, frame in frames:
            heartbeat()
            count = wanted.answer(seconds)
            if count:
                display = display or Display(source, frame)
                info = VideoInfo(
                    width=display.size[0],
                    height=display.size[1],
                    expected_seconds=source.expected_seconds,
                    recorded_at=source.recorded_at,
                    timing=source.timing,
                )
                sample = _sample(seconds, shown_picture(display, frame, job.longest_side))
                yield from repeat(Chunk(info=info, end_seconds=seconds, samples=[sample]), count)
            if not (wanted.times or sweeps):
                break
    missing = [] if job.may_be_late else sorted(set(wanted.times) & set(job.seconds))
    if missing:
        raise UnreadableError(f"it has no frame at {missing[0]:.1f} s")
    yield Ending(b"", None)


def _decode_sparingly(
    source: Source, reader: PacketReader, wanted: _WantedTimes, is_wanted: Callable[[Gop], bool], threads: int
) -> Iterator[tuple[float, VideoFrame]]:
    """Of each GOP, the frames that others refer to, as far as the last that is wanted."""
    from kinodex.media.decoding.decoder import Decoder

    decoder = Decoder(source, threads=threads, untimed=reader.untimed, skip_unreferenced=True)
    codec = source.stream.codec_context
    skipping = codec.skip_frame
    follows = False
    for gop, following in pairwise(chain(reader.gops(0), [None])):
        assert gop
        continues = following is not None and not following.stands_alone
        codec.skip_frame = "DEFAULT" if _holds_a_frame(gop) else skipping
        is_whole = gop.stands_alone and not (continues or follows)
        if is_wanted(gop) and is_whole and wanted.only_keyframe_of(gop):
            keyframe = decoder.keyframe(gop)
            if keyframe is not None:
                # Decoded frames are timed in whole microseconds.
                yield round(max(gop.start_seconds, 0.0), 6), keyframe
        if continues or wanted.any_before(gop.end_seconds):
            for timed_frame in decoder.frames(gop, continues=continues, follows=follows):
                yield timed_frame
                if not (continues or wanted.any_before(gop.end_seconds)):
                    break
        if not continues:
            decoder.rest()
        follows = continues


def _holds_a_frame(gop: Gop) -> bool:
    """Whether one stays so long that the next is no stand-in for it."""
    return bool(np.diff(sorted([*gop.seconds, gop.end_seconds])).max() > _HELD_SECONDS)


def shown_picture(display: Display, frame: VideoFrame, longest_side: int) -> Pixels:
    from kinodex.media.decoding.display import to_standard_range

    scale = min(longest_side / max(display.size), 1)
    width, height = (max(round(side * scale), 1) for side in display.size)
    picture = Image.fromarray(display.picture(frame, longest_side)).resize((width, height), Image.Resampling.BICUBIC)
    return to_standard_range(np.asarray(picture), frame.color_trc)


def _sample(seconds: float, picture: Pixels) -> Sample:
    return Sample(
        start_seconds=seconds,
        end_seconds=seconds,
        time_seconds=seconds,
        cut=0,
        box=(0, 0, 1, 1),
        thumbnail=b"",
        pixels=picture[:0],
        picture=picture,
    )
