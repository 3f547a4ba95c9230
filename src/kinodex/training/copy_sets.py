"""Descriptors of videos and their copies, split so that no footage is on both sides."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random

from PIL import Image
from torch import Tensor

from kinodex.errors import KinodexError
from kinodex.evaluation.datasets import CopiedPair
from kinodex.evaluation.even_frames import Progress
from kinodex.methods.dml import video_descriptor
from kinodex.training.copy_frames import CopyFrames, Described, in_memory
from kinodex.training.copy_pairs import LEAST_COPIED_SHARE
from kinodex.training.edits import HELD_OUT_EDITS, TRAINING_EDITS, edited_copy

_COPIES_PER_VIDEO = 3
_LEAST_FAMILIES = 8


@dataclass
class CopySet:
    frames: list[Callable[[], Tensor]] = field(default_factory=list)
    """Each gives a video's descriptors [frames, channels]."""
    videos: list[Tensor] = field(default_factory=list)
    """Each video's own descriptor [channels]."""
    families: list[int] = field(default_factory=list)
    """The same number for videos that are copies of one another."""
    topics: list[int] = field(default_factory=list)
    """The same number for videos that share any footage, if only through others."""
    distractors: list[int] = field(default_factory=list)
    pairs: list[tuple[int, int]] = field(default_factory=list)

    def add(self, frames: Callable[[], Tensor], *, family: int, topic: int) -> int:
        self.frames.append(frames)
        self.videos.append(video_descriptor(frames()))
        self.families.append(family)
        self.topics.append(topic)
        return len(self.frames) - 1


Splits = dict[str, CopySet]
"""`training`, `validation` and `test`."""


def by_editing(paths: Sequence[str], reader: CopyFrames, rng: Random, on_progress: Progress) -> Splits:
    """Each video and some edited copies of it. The test copies have kinds of edit that the others lack."""
    split_of, splits = _split(range(len(paths)), rng)
    other = Image.new("RGB", (1, 1))
    for family, path in enumerate(paths):
        on_progress("Describing videos", family, len(paths))
        frames, _ = reader.pictures(path)
        if not frames:
            continue
        videos = splits[split_of[family]]
        edits = HELD_OUT_EDITS if split_of[family] == "test" else TRAINING_EDITS
        versions = [frames] + [edited_copy(frames, edits, rng, other) for _ in range(_COPIES_PER_VIDEO)]
        descriptors = reader.backbone([frame for version in versions for frame in version])
        original, *copies = (
            videos.add(in_memory(its), family=family, topic=family)
            for its in descriptors.split([len(version) for version in versions])
        )
        videos.pairs += [(original, copy) for copy in copies]
        # A stand-in for unrelated footage: turned over, so that it is no copy of the video that it came from.
        other = frames[0].rotate(180).crop((0, 0, frames[0].width // 2, frames[0].height // 2))
    return _checked(splits)


def from_pairs(
    pairs: Sequence[CopiedPair], distractors: Collection[str], reader: CopyFrames, rng: Random, on_progress: Progress
) -> Splits:
    """A pair that shares only a part is not trained on, but keeps its videos in one split and from being negatives."""
    paired = dict.fromkeys(path for pair in pairs for path in (pair.video, pair.copy))
    paths = list(dict.fromkeys([*paired, *distractors]))
    place = {path: number for number, path in enumerate(paths)}
    topic_of = _families(len(paths), [(place[pair.video], place[pair.copy]) for pair in pairs])
    _require_enough({topic_of[place[path]] for path in paired})
    described: dict[str, Described] = {}
    for done, path in enumerate(paths):
        on_progress("Describing videos", done, len(paths))
        found = reader.described(path)
        if found:
            described[path] = found
    whole = [(place[pair.video], place[pair.copy]) for pair in pairs if _is_whole(pair, described)]
    family_of = _families(len(paths), whole)
    split_of, splits = _split(sorted({topic_of[video] for video, _ in whole}), rng)
    in_proportion = list(split_of.values())
    split_of |= {topic: rng.choice(in_proportion) for topic in dict.fromkeys(topic_of) if topic not in split_of}
    row = {}
    for path, video in described.items():
        number = place[path]
        videos = splits[split_of[topic_of[number]]]
        row[number] = videos.add(video.frames, family=family_of[number], topic=topic_of[number])
        if path not in paired:
            videos.distractors.append(row[number])
    for one, other in whole:
        splits[split_of[topic_of[one]]].pairs.append((row[one], row[other]))
    return _checked(splits)


def _is_whole(pair: CopiedPair, described: Mapping[str, Described]) -> bool:
    """Whether both can be read, and most of each is in the other."""
    if pair.video == pair.copy or pair.video not in described or pair.copy not in described:
        return False
    lengths = (described[pair.video].seconds, described[pair.copy].seconds) if pair.in_seconds else (1.0, 1.0)
    return all(copied > LEAST_COPIED_SHARE * length for copied, length in zip(pair.copied, lengths, strict=True))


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


def _require_enough(families: Collection[int]) -> None:
    if len(families) < _LEAST_FAMILIES:
        raise KinodexError(
            f"Training needs {_LEAST_FAMILIES} or more unrelated videos, and has {len(families)}. Add some."
        )


def _split(families: Sequence[int], rng: Random) -> tuple[dict[int, str], Splits]:
    _require_enough(families)
    held_out = max(len(families) // 6, 2)
    names = ["test"] * held_out + ["validation"] * held_out + ["training"] * (len(families) - 2 * held_out)
    split_of = dict(zip(rng.sample(families, len(families)), names, strict=True))
    return split_of, {name: CopySet() for name in names}


def _checked(splits: Splits) -> Splits:
    if not all(videos.pairs and len(set(videos.topics)) > 1 for videos in splits.values()):
        raise KinodexError("Too few of the videos could be read to train and test on. Add some.")
    return splits
