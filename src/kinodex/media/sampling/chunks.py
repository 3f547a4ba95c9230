"""From what was seen of half a minute of video to its samples."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from kinodex.arrays import Pixels
from kinodex.media import pictures, signatures
from kinodex.media.decoding.display import to_standard_range
from kinodex.media.sampling.selection import Timeline, choose, evenly
from kinodex.media.types import Chunk, GreyFrames, Job, Sample, VideoInfo

_SIGNATURES_PER_SECOND = 5
# Strict enough that another line on a slide is not a repeat.
_REPEAT_LEVELS = 6
_BLANK_LEVEL, _BLANK_SPREAD, _BLANK_DETAIL = 32, 3, 40


@dataclass
class Look:
    """A decoded frame. Only a few each second keep their picture."""

    seconds: float
    since_seconds: float
    glance: Pixels
    picture: Pixels | None
    transfer: int
    grey: Pixels | None

    @property
    def is_blank(self) -> bool:
        """Black and featureless. Dark footage has some spread, and a lone light shows in the picture."""
        brightest = int(self.glance.max())
        if brightest > _BLANK_LEVEL or np.ptp(self.glance, axis=(0, 1)).max() > _BLANK_SPREAD:
            return False
        return self.picture is None or int(self.picture.max()) - brightest < _BLANK_DETAIL


def make_chunk(looks: list[Look], closing: Look, info: VideoInfo, job: Job) -> Chunk:
    """`closing` is the first look at whatever follows. The chunk ends where that begins."""
    chunk = Chunk(info, closing.since_seconds)
    if not looks:
        return chunk
    every = [*looks, closing]
    timeline = Timeline(
        np.array([look.seconds for look in every]),
        np.array([look.since_seconds for look in every]),
        np.stack([look.glance for look in every]),
        np.array([look.picture is not None for look in every]),
        np.array([look.is_blank for look in every]),
    )
    originals: dict[int, Pixels] = {}
    choices = choose(timeline, job.effort)
    if job.even_frames and choices:
        choices = evenly(timeline, -(-len(choices) // job.even_frames) * job.even_frames)
    for position, choice in enumerate(choices):
        look = looks[choice.chosen]
        assert look.picture is not None
        whole = to_standard_range(look.picture, look.transfer)
        image, box = pictures.trim_bars(Image.fromarray(whole))
        repeated = next((earlier for earlier, glance in originals.items() if _repeats(glance, look.glance)), None)
        # A model that sees a clip as a whole needs every frame of it.
        repeated = None if job.even_frames else repeated
        if repeated is None:
            originals[position] = look.glance
        aspect = pictures.shown_aspect((info.width, info.height), box)
        pixels = pictures.model_input(image, job.framing, aspect) if repeated is None else repeated
        start, end = every[choice.first].since_seconds, every[choice.stop].since_seconds
        # With the default model the input is already the thumbnail's square.
        fits = not isinstance(pixels, int) and not job.framing.centre_crop and len(pixels) == pictures.THUMBNAIL_SIDE
        thumbnail = pictures.thumbnail(Image.fromarray(np.asarray(pixels)) if fits else image)
        kept = whole if job.as_copy_query else None
        chunk.samples.append(Sample(start, end, look.seconds, choice.cut, box, thumbnail, pixels, kept))
    _, signed = np.unique((timeline.seconds[:-1] * _SIGNATURES_PER_SECOND + 1e-3).astype(int), return_index=True)
    chunk.signatures = signatures.pack(timeline.seconds[signed], timeline.glances[signed])
    if greys := [look.grey for look in looks if look.grey is not None]:
        chunk.greys = GreyFrames(timeline.seconds[:-1], np.stack(greys))
    return chunk


def _repeats(one: Pixels, other: Pixels) -> bool:
    return bool(np.abs(one.astype(np.int16) - other).max() <= min(_REPEAT_LEVELS, np.ptp(one) // 8))
