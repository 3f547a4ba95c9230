"""Single frames of a video, as a player shows them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from kinodex.arrays import Pixels
from kinodex.errors import UnreadableError
from kinodex.media.types import Chunk, Ending, Sample, VideoInfo

if TYPE_CHECKING:
    from av.video.frame import VideoFrame

    from kinodex.media.decoding.display import Display
    from kinodex.media.decoding.packets import Gop

# Times are stored and compared in floating point.
_ROUNDING_SECONDS = 1e-3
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


def read_frames(job: FrameJob, heartbeat: Callable[[], None] = lambda: None) -> Iterator[Chunk | Ending]:
    # Imported here, since those who only ask for frames must not load FFmpeg.
    from kinodex.media.decoding.display import Display
    from kinodex.media.decoding.frames import decode_gops
    from kinodex.media.decoding.packets import PacketReader
    from kinodex.media.decoding.source import open_video

    wanted = list(reversed(job.seconds))

    def is_wanted(gop: "Gop") -> bool:
        heartbeat()
        return wanted[-1] - job.early_seconds < gop.end_seconds - _ROUNDING_SECONDS

    with open_video(job.path) as source:
        # Where the clock may restart, only reading from the beginning tells the time for certain.
        seeks = len(job.seconds) == 1 or not source.clock_may_jump
        reader = PacketReader(source, (job.seconds[0], job.seconds[-1] + _READ_AHEAD_SECONDS) if seeks else None)
        display = None
        for seconds, frame in decode_gops(source, reader, is_wanted):
            heartbeat()
            while wanted and seconds >= wanted[-1] - job.early_seconds - _ROUNDING_SECONDS:
                wanted.pop()
                display = display or Display(source, frame)
                info = VideoInfo(
                    width=display.size[0],
                    height=display.size[1],
                    expected_seconds=source.expected_seconds,
                    recorded_at=source.recorded_at,
                    timing=source.timing,
                )
                sample = _sample(seconds, _picture(display, frame, job.longest_side))
                yield Chunk(info=info, end_seconds=seconds, samples=[sample])
            if not wanted:
                break
    if wanted:
        raise UnreadableError(f"it has no frame at {wanted[-1]:.1f} s")
    yield Ending(b"", None)


def _picture(display: "Display", frame: "VideoFrame", longest_side: int) -> Pixels:
    from kinodex.media.decoding.display import to_standard_range

    scale = min(longest_side / max(display.size), 1)
    width, height = (max(round(side * scale), 1) for side in display.size)
    pixels = to_standard_range(display.picture(frame, longest_side), frame.color_trc)
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC))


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
