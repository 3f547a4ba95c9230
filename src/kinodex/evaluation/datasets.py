"""What every layout is read into, and how videos without a split are given one."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import xxhash

from kinodex.errors import KinodexError
from kinodex.files.hashes import sampled_digest
from kinodex.files.scan import videos_below

Split = Literal["train", "validation", "test"]
Span = tuple[float, float]
Clip = tuple[str, Span | None]
"""A file, or a span of it."""
_TEST_SHARE = 0.25
_MOST_TEST = 1000
_VALIDATION_SHARE = 0.15
_MOST_VALIDATION = 500


@dataclass(frozen=True)
class VideoCaption:
    video: str
    text: str
    split: Split | None = None
    spans: tuple[Span, ...] = ()
    """When it is true, by each annotator. Empty for the whole video."""
    official: bool = False
    """Whether it is the one caption of its video that published figures use."""


@dataclass(frozen=True)
class Captioned:
    layout: str
    source: Path
    captions: list[VideoCaption]
    paths: dict[str, str] = field(default_factory=dict)
    """By the names in `captions`, for the videos that were found."""
    paragraphs: bool = False
    """Whether a whole video is searched for by all its sentences together."""
    within_videos: bool = False
    """Whether each caption is looked for inside its own video, and says too little to find that video by."""
    paper_frames: int = 12
    paper_tokens: int = 32
    paper_span: Span | None = None

    def videos(self) -> list[str]:
        return list(dict.fromkeys(caption.video for caption in self.captions))

    def only(self, videos: Collection[str]) -> Captioned:
        return replace(self, captions=[caption for caption in self.captions if caption.video in videos])

    def part(self, split: Split) -> Captioned:
        """Videos with no split, and a validation split where there is none, are dealt out by a hash of their names."""
        given = {caption.video: caption.split for caption in self.captions}
        named = {name: {video for video, its in given.items() if its == name} for name in get_args(Split)}
        undecided = [video for video, its in given.items() if its is None]
        if undecided and not named["test"]:
            named["test"] = _some(undecided, _TEST_SHARE, _MOST_TEST)
        named["train"] |= set(undecided) - named["test"]
        if not named["validation"]:
            named["validation"] = _some(named["train"], _VALIDATION_SHARE / (1 - _TEST_SHARE), _MOST_VALIDATION)
            named["train"] -= named["validation"]
        return self.only(named[split])

    def lacking(self, *splits: Split) -> list[Split]:
        """Those of them whose videos `part` has to choose itself."""
        given = {caption.split for caption in self.captions}
        return [split for split in splits if split not in given]

    def whole_video_captions(self, *, every: bool = True) -> list[VideoCaption]:
        """The queries for whole videos: paragraphs, or the official captions where there are some, or all."""
        if self.paragraphs:
            sentences = defaultdict(list)
            for caption in self.captions:
                sentences[caption.video].append(caption.text)
            return [VideoCaption(video, " ".join(texts)) for video, texts in sentences.items()]
        official = [caption for caption in self.captions if caption.official]
        return official if official and not every else self.captions


@dataclass(frozen=True)
class Relevance:
    """For one query of a copy task."""

    right: set[str]
    ignored: set[str] = field(default_factory=set)
    among: set[str] | None = None
    """The only videos that are ranked. None stands for the whole gallery."""


class CopiedPair(NamedTuple):
    video: str
    copy: str
    copied: tuple[float, float] = (1.0, 1.0)
    """How much of each is in the other: a share of its length, or else seconds."""
    in_seconds: bool = False


@dataclass(frozen=True)
class CopyBenchmark:
    layout: str
    source: Path
    gallery: list[str]
    tasks: dict[str, dict[str, Relevance]]
    """By task, and then by query."""
    paths: dict[str, str] = field(default_factory=dict)
    pairs: list[CopiedPair] = field(default_factory=list)
    """To train on, where the set says how much of each video is copied."""
    false_distractors: set[str] = field(default_factory=set)
    """They share footage with annotated videos, though no pair says so."""

    def videos(self) -> list[str]:
        return list(dict.fromkeys([*(query for queries in self.tasks.values() for query in queries), *self.gallery]))


def find_videos(names: Iterable[str], folder: Path) -> dict[str, str]:
    """Public data sets name a video by its id, which is its file's name with or without the ending."""
    by_name: dict[str, list[str]] = defaultdict(list)
    for path in videos_below(os.path.realpath(folder)):
        file = os.path.basename(path)
        for name in {file, os.path.splitext(file)[0]}:
            by_name[name].append(path)
    paths = {}
    for name in names:
        file = name.rpartition("/")[2]
        spellings = file, os.path.splitext(file)[0], file.removeprefix("v_"), f"v_{file}"
        found = next((by_name[spelling] for spelling in spellings if spelling in by_name), None)
        if not found:
            continue
        # VATEX and VCDB keep one id in several places only if it is the same video.
        if len({os.path.getsize(path) for path in found}) > 1:
            raise KinodexError(f"Both {found[0]} and {found[1]} could be {name}. Give --videos the folder with one.")
        paths[name] = found[0]
    return paths


def digest_of(path: str) -> bytes:
    """`sampled_digest`, read once for as long as the file stays as it is."""
    status = os.stat(path)
    return _digest(path, status.st_size, status.st_mtime_ns)


@cache
def _digest(path: str, _size: int, _changed: int) -> bytes:
    return sampled_digest(path)


def _some(videos: Collection[str], share: float, most: int) -> set[str]:
    shuffled = sorted(videos, key=lambda name: xxhash.xxh3_64_intdigest(os.fsencode(name)))
    return set(shuffled[: min(round(share * len(videos)), most)])
