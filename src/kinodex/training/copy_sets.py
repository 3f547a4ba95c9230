"""Descriptors of videos and their copies, split so that no footage is on both sides."""

import io
import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from math import ceil
from random import Random

from PIL import Image
from torch import Tensor

from kinodex.cores import usable_cores
from kinodex.errors import KinodexError, UnreadableError
from kinodex.evaluation.workspace import Progress
from kinodex.media.types import EFFORTS, Framing, Job
from kinodex.media.workers.query_decoder import QueryDecoder
from kinodex.models.descriptors import Backbone
from kinodex.text import printable
from kinodex.training.edits import HELD_OUT_EDITS, TRAINING_EDITS, edited_copy

_MOST_FRAMES = 32
_COPIES_PER_VIDEO = 3
_LEAST_FAMILIES = 8
_log = logging.getLogger(__name__)


@dataclass
class CopySet:
    frames: list[Tensor] = field(default_factory=list)
    """Each video's descriptors [frames, channels]."""
    families: list[int] = field(default_factory=list)
    """The same number for videos that are copies of one another."""
    pairs: list[tuple[int, int]] = field(default_factory=list)

    def add(self, frames: Tensor, family: int) -> int:
        self.frames.append(frames)
        self.families.append(family)
        return len(self.frames) - 1


Splits = dict[str, CopySet]
"""`training`, `validation` and `test`."""


def by_editing(paths: Sequence[str], backbone: Backbone, rng: Random, on_progress: Progress) -> Splits:
    """Each video and some edited copies of it. The test copies have kinds of edit that the others lack."""
    split_of, splits = _split(range(len(paths)), rng)
    other = Image.new("RGB", (1, 1))
    for family, frames in _read(paths, on_progress):
        videos = splits[split_of[family]]
        edits = HELD_OUT_EDITS if split_of[family] == "test" else TRAINING_EDITS
        original = videos.add(backbone(frames), family)
        for _ in range(_COPIES_PER_VIDEO):
            edited = edited_copy(frames, edits, rng, other)
            copy = videos.add(backbone(edited), family)
            videos.pairs.append((original, copy))
        # A stand-in for unrelated footage: turned over, so that it is no copy of the video that it came from.
        other = frames[0].rotate(180).crop((0, 0, frames[0].width // 2, frames[0].height // 2))
    return _checked(splits)


def from_pairs(
    pairs: Sequence[tuple[str, str]], distractors: Sequence[str], backbone: Backbone, rng: Random, on_progress: Progress
) -> Splits:
    paths = list(dict.fromkeys([*(path for pair in pairs for path in pair), *distractors]))
    place = {path: number for number, path in enumerate(paths)}
    numbered_pairs = [(place[video], place[copy]) for video, copy in pairs]
    family_of = _families(len(paths), numbered_pairs)
    paired = {family_of[video] for video, _ in numbered_pairs}
    split_of, splits = _split(sorted(paired), rng)
    split_of |= {family: rng.choice(list(split_of.values())) for family in family_of if family not in paired}
    row = {}
    for number, frames in _read(paths, on_progress):
        family = family_of[number]
        row[number] = splits[split_of[family]].add(backbone(frames), family)
    for video, copy in numbered_pairs:
        if video in row and copy in row and video != copy:
            splits[split_of[family_of[video]]].pairs.append((row[video], row[copy]))
    return _checked(splits)


def _families(count: int, pairs: list[tuple[int, int]]) -> list[int]:
    """Connected components: a copy of a copy must not serve as a negative."""
    members = [[number] for number in range(count)]
    for one, other in pairs:
        small, large = sorted((members[one], members[other]), key=len)
        if small is not large:
            large += small
            for number in small:
                members[number] = large
    return [family[0] for family in members]


def _split(families: Sequence[int], rng: Random) -> tuple[dict[int, str], Splits]:
    if len(families) < _LEAST_FAMILIES:
        raise KinodexError(
            f"Training needs {_LEAST_FAMILIES} or more unrelated videos, and has {len(families)}. Add some."
        )
    held_out = max(len(families) // 6, 2)
    names = ["test"] * held_out + ["validation"] * held_out + ["training"] * (len(families) - 2 * held_out)
    split_of = dict(zip(rng.sample(families, len(families)), names, strict=True))
    return split_of, {name: CopySet() for name in names}


def _checked(splits: Splits) -> Splits:
    if not all(videos.pairs and len(set(videos.families)) > 1 for videos in splits.values()):
        raise KinodexError("Too few of the videos could be read to train and test on. Add some.")
    return splits


def _read(paths: Sequence[str], on_progress: Progress) -> Iterator[tuple[int, list[Image.Image]]]:
    """The thumbnails that indexing would store, which are what a trained shortlist describes."""
    framing = Framing(side=32, centre_crop=False, resample=Image.Resampling.BILINEAR)
    with closing(QueryDecoder()) as decoder:
        for number, path in enumerate(paths):
            on_progress("Describing videos", number, len(paths))
            job = Job(path=path, effort=EFFORTS["balanced"], framing=framing, threads=usable_cores())
            try:
                jpegs = [sample.thumbnail for chunk in decoder.chunks(job) for sample in chunk.samples]
            except UnreadableError as error:
                _log.warning("%s It is left out.", printable(str(error)))
                continue
            if jpegs:
                yield number, [Image.open(io.BytesIO(jpeg)) for jpeg in jpegs[:: ceil(len(jpegs) / _MOST_FRAMES)]]
            else:
                _log.warning("Every frame of %s is blank. It is left out.", printable(path))
