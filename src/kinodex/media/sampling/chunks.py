"""From the decoded frames of half a minute of video to its samples."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from kinodex.arrays import Pixels
from kinodex.media import pictures, signatures
from kinodex.media.decoding.display import to_standard_range
from kinodex.media.sampling.selection import Choice, FrameSeries, choose, evenly
from kinodex.media.sampling.takes import subdivide
from kinodex.media.types import Chunk, GreyFrames, Job, Sample, VideoInfo

_SIGNATURES_PER_SECOND = 5
# Strict enough that another line on a slide is not a repeat.
_REPEAT_LEVELS = 6
_BLANK_LEVEL = 32
_BLANK_SPREAD = 3
_BLANK_DETAIL = 40


@dataclass
class DecodedFrame:
    """Only a few each second keep their picture."""

    seconds: float
    since_seconds: float
    signature: Pixels
    picture: Pixels | None
    transfer: int
    grey: Pixels | None
    found_cut: bool | None = None
    """Where the frames before it were skipped, whether their packets showed a cut. None if they were not asked."""
    is_approximate: bool = False

    @property
    def is_blank(self) -> bool:
        """Black and featureless. Dark footage has some spread, and a lone light shows in the picture."""
        brightest = int(self.signature.max())
        if brightest > _BLANK_LEVEL or np.ptp(self.signature, axis=(0, 1)).max() > _BLANK_SPREAD:
            return False
        return self.picture is None or int(self.picture.max()) - brightest < _BLANK_DETAIL


def make_chunk(frames: list[DecodedFrame], closing: DecodedFrame, info: VideoInfo, job: Job) -> Chunk:
    """`closing` is the first frame of whatever follows. The chunk ends where that begins."""
    chunk = Chunk(info=info, end_seconds=closing.since_seconds, start_seconds=frames[0].since_seconds)
    series = _as_series([*frames, closing])
    choices = choose(series, job.effort)
    if job.even_frames and choices:
        choices = evenly(series, math.ceil(len(choices) / job.even_frames) * job.even_frames)
    else:
        choices = subdivide(series, choices, job.effort)
    originals: dict[int, Pixels] = {}
    for position, choice in enumerate(choices):
        frame = frames[choice.chosen]
        # A model that sees a clip as a whole needs every frame of it.
        repeated = None if job.even_frames else _repeated(frame.signature, originals)
        if repeated is None:
            originals[position] = frame.signature
        chunk.samples.append(_sample(frame, choice, series, repeated, info, job))
    # Copies are judged by these.
    exact = np.flatnonzero([not frame.is_approximate for frame in frames])
    ticks = (series.seconds[exact] * _SIGNATURES_PER_SECOND + 1e-3).astype(int)
    _, firsts = np.unique(ticks, return_index=True)
    signed = exact[firsts]
    chunk.signatures = signatures.pack(series.seconds[signed], series.signatures[signed])
    greys = [frame.grey for frame in frames if frame.grey is not None]
    if greys:
        chunk.greys = GreyFrames(series.seconds[:-1], np.stack(greys))
    return chunk


def _as_series(frames: list[DecodedFrame]) -> FrameSeries:
    return FrameSeries(
        seconds=np.array([frame.seconds for frame in frames]),
        since_seconds=np.array([frame.since_seconds for frame in frames]),
        signatures=np.stack([frame.signature for frame in frames]),
        candidate=np.array([frame.picture is not None for frame in frames]),
        blank=np.array([frame.is_blank for frame in frames]),
        found_cuts={at: frame.found_cut for at, frame in enumerate(frames) if frame.found_cut is not None},
    )


def _repeated(signature: Pixels, originals: dict[int, Pixels]) -> int | None:
    """The position of an earlier sample that shows the same."""
    for position, original in originals.items():
        if signatures.largest_change(original, signature) <= min(_REPEAT_LEVELS, int(np.ptp(original)) // 8):
            return position
    return None


def _sample(
    frame: DecodedFrame, choice: Choice, series: FrameSeries, repeated: int | None, info: VideoInfo, job: Job
) -> Sample:
    assert frame.picture is not None
    whole = to_standard_range(frame.picture, frame.transfer)
    image, box = pictures.trim_bars(Image.fromarray(whole))
    pixels: Pixels | int
    if repeated is None:
        pixels = pictures.model_input(image, job.framing, pictures.shown_aspect((info.width, info.height), box))
        # With the default model the input is already the thumbnail's square.
        if not job.framing.centre_crop and len(pixels) == pictures.THUMBNAIL_SIDE:
            image = Image.fromarray(pixels)
    else:
        pixels = repeated
    return Sample(
        start_seconds=float(series.since_seconds[choice.first]),
        end_seconds=float(series.since_seconds[choice.stop]),
        time_seconds=frame.seconds,
        cut=choice.cut,
        box=box,
        thumbnail=pictures.thumbnail(image, approximate=frame.is_approximate),
        pixels=pixels,
        picture=whole if job.as_copy_query else None,
    )
