"""What the decoding workers are asked for and what they answer. Light to import."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats, Pixels

EffortName = Literal["fast", "balanced", "thorough"]
Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the upright frame."""

DECODER_VARIABLE = "KINODEX_DECODER"
MAX_FRAME_PIXELS = 8192 * 8192
MAX_DURATION_SECONDS = 7 * 24 * 3600
SIGNATURE_SIDE = 16
GREY_SIDE = 128
SOUND_RATE = 16_000
LONG_SHOT_SECONDS = 12.5
"""A shorter shot between two cuts is one moment. A longer one may hold several."""
SHORTEST_TAKE_SECONDS = 5.5
"""The same for a whole video without a cut, which no editor has trimmed."""


@dataclass(frozen=True)
class Effort:
    """A point on the curve of speed against recall."""

    rank: int
    keyframe_gap_seconds: float
    """Keyframes that follow one another sooner than this are not decoded for their own sake."""
    blind_seconds: float
    """The longest GOP that may go undecoded although the picture changes."""
    cheap_pixels_per_second: float
    """Footage up to this rate is decoded between its keyframes wherever it changes."""
    sample_price: float
    """The picture change, in grey levels times seconds, that one more sample must explain."""
    shortest_shot_seconds: float
    """Every shot of this length or more gets a sample."""
    take_sample_seconds: float = math.inf
    """While something moves in a long shot, it is sampled about this often."""
    shortest_take_seconds: float = SHORTEST_TAKE_SECONDS
    """Footage without a cut counts as a long shot from this length on."""


EFFORTS: dict[EffortName, Effort] = {
    "fast": Effort(
        rank=1,
        keyframe_gap_seconds=1.9,
        blind_seconds=5.1,
        cheap_pixels_per_second=4e6,
        sample_price=44.0,
        shortest_shot_seconds=2.9,
        take_sample_seconds=5.0,
    ),
    "balanced": Effort(
        rank=2,
        keyframe_gap_seconds=0.9,
        blind_seconds=2.1,
        cheap_pixels_per_second=13e6,
        sample_price=22.5,
        shortest_shot_seconds=1.4,
        take_sample_seconds=2.5,
    ),
    "thorough": Effort(
        rank=3,
        keyframe_gap_seconds=0.9,
        blind_seconds=0.0,
        cheap_pixels_per_second=math.inf,
        sample_price=7.5,
        shortest_shot_seconds=0.45,
        take_sample_seconds=1.25,
    ),
}


@dataclass(frozen=True)
class Framing:
    """How a model wants its pictures: a square, either squashed or cut from the centre."""

    side: int
    centre_crop: bool
    resample: int


@dataclass(frozen=True)
class Job:
    """A file to sample, from the end of the chunks that are already stored."""

    path: str
    effort: Effort
    framing: Framing
    threads: int = 1
    chunks_done: int = 0
    seconds_done: float = 0.0
    span: tuple[float, float] | None = None
    """Read only about these seconds. Unless it is a copy query too, that gives their signatures alone."""
    as_copy_query: bool = False
    """Whether to keep what matching a copy needs: the chunk's `greys` and each sample's `picture`."""
    even_frames: int | None = None
    """Space samples evenly, and give each chunk a multiple of this many, for a model that was trained so."""


@dataclass(frozen=True)
class ProtocolJob:
    """The papers' sampling: a frame a second, reduced evenly to `frames` unless that is None."""

    path: str
    framing: Framing
    frames: int | None
    span: tuple[float, float] | None = None
    fills: bool = True
    """Whether a video with fewer seconds than `frames` gives that many all the same, spread over all its frames."""
    letterbox: bool = False
    """Whether the whole picture is fitted into the square between black bars, whatever `framing` says."""


@dataclass(frozen=True)
class SoundJob:
    """A file's sound from some second on."""

    path: str
    seconds_done: float
    tracks: tuple[int, ...] = (0,)
    """Which to hear. 0 is the one that a player would play, or else the loudest; the others follow in file order."""


AnyJob = Job | ProtocolJob | SoundJob


@dataclass(frozen=True)
class Sound:
    """About ten minutes of it, in one channel at `SOUND_RATE`."""

    start_seconds: float
    samples: Floats
    track: int = 0

    @property
    def end_seconds(self) -> float:
        return self.start_seconds + len(self.samples) / SOUND_RATE


class Timing(NamedTuple):
    """What a timeline needs to know of a source."""

    rate: str
    """Frames a second, as a fraction such as 30000/1001."""
    timecode: str | None
    first_seconds: float
    """When the first frame is shown, which is later than zero if the sound starts sooner."""
    has_sound: bool
    sound_channels: Sequence[int] | None = None
    """How many each sound track has. Older libraries did not store it."""
    sound_rate: int | None = None


@dataclass(frozen=True)
class VideoInfo:
    """Facts about a video. The size is the one a player shows."""

    width: int
    height: int
    expected_seconds: float | None
    recorded_at: float | None
    timing: Timing | None = None


@dataclass
class Sample:
    """One picture that stands for a span of time."""

    start_seconds: float
    end_seconds: float
    time_seconds: float
    cut: float
    """Whether the span ends on a cut: 1, 0, or 0.5 where the frames that would tell were not decoded."""
    box: Box
    thumbnail: bytes
    pixels: Pixels | int
    """The model's input [side, side, 3], or the position in the chunk of an earlier sample that it repeats."""
    picture: Pixels | None = None
    """The whole frame [height, width, 3], in any shape of pixel."""


@dataclass(frozen=True)
class GreyFrames:
    """Small grey copies [frames, side, side] of whole frames, and their times."""

    seconds: NDArray[np.float64]
    frames: Pixels


@dataclass
class Chunk:
    """The samples of about half a minute of video: the unit that is committed."""

    info: VideoInfo
    end_seconds: float
    samples: list[Sample] = field(default_factory=list)
    signatures: bytes = b""
    greys: GreyFrames | None = None
    start_seconds: float = 0.0


class Cue(NamedTuple):
    """Words, and when they are said or shown."""

    start_seconds: float
    end_seconds: float
    text: str


@dataclass(frozen=True)
class Ending:
    """The last word on a file that was read as far as it goes."""

    digest: bytes
    problem: str | None
    subtitles: list[list[Cue]] = field(default_factory=list)
    """Each of the file's tracks."""
