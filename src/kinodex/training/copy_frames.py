"""The frames of a video that DML is trained on: those that a library would store, or the paper's."""

import io
import logging
from collections.abc import Callable
from math import ceil
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from kinodex.cores import usable_cores
from kinodex.errors import UnreadableError
from kinodex.evaluation.even_frames import EvenFrames, read_descriptors
from kinodex.media.types import EFFORTS, Framing, Job
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.models.descriptors import Backbone
from kinodex.text import printable

_MOST_FRAMES = 32
_log = logging.getLogger(__name__)


class Described(NamedTuple):
    frames: Callable[[], Tensor]
    """Gives descriptors [frames, channels]. VCDB's would not fit in memory, so the paper's stay on disk."""
    seconds: float


class CopyFrames:
    def __init__(self, backbone: Backbone, even: EvenFrames | None) -> None:
        """With `even`, they are the paper's."""
        self.backbone = backbone
        self._even = even
        self._decoder = QueryDecoder()

    def close(self) -> None:
        self._decoder.close()

    def described(self, path: str) -> Described | None:
        """None for a video that cannot be read."""
        if self._even is None:
            pictures, seconds = self.pictures(path)
            return Described(in_memory(self.backbone(pictures)), seconds) if pictures else None
        file = self._even.descriptors(path, self.backbone)
        if file is None:
            return None
        with np.load(file) as stored:
            return Described(lambda: torch.from_numpy(read_descriptors(file)), float(stored["seconds"]))

    def pictures(self, path: str) -> tuple[list[Image.Image], float]:
        """No more than memory can hold for every video, and the video's length."""
        try:
            parts = list(self._even.letterboxed(path, self.backbone.framing.side) if self._even else self._stored(path))
        except UnreadableError as error:
            _log.warning("%s It is left out.", printable(str(error)))
            return [], 0.0
        pictures = [picture for some, _ in parts for picture in some]
        if not pictures:
            _log.warning("Every frame of %s is blank. It is left out.", printable(path))
            return [], 0.0
        _, seconds = parts[-1]
        return pictures[:: ceil(len(pictures) / _MOST_FRAMES)], seconds

    def _stored(self, path: str) -> list[tuple[list[Image.Image], float]]:
        """The thumbnails that indexing would store, which are what a trained shortlist describes."""
        framing = Framing(side=32, centre_crop=False, resample=Image.Resampling.BILINEAR)
        job = Job(path=path, effort=EFFORTS["balanced"], framing=framing, threads=usable_cores())
        return [
            ([Image.open(io.BytesIO(sample.thumbnail)) for sample in chunk.samples], chunk.end_seconds)
            for chunk in self._decoder.chunks(job)
        ]


def in_memory(descriptors: Tensor) -> Callable[[], Tensor]:
    return lambda: descriptors
