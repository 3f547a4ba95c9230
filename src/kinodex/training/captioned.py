"""A captioned data set as clips to train on, in three splits that share no video."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor

from kinodex.errors import KinodexError
from kinodex.evaluation import metrics
from kinodex.evaluation.datasets import Captioned, Clip, Span, Split, VideoCaption, digest_of
from kinodex.evaluation.evaluate import report_left_out, report_made_up
from kinodex.evaluation.layouts import read_dataset
from kinodex.evaluation.metrics import DEPTHS, Numbers, Outcome
from kinodex.evaluation.text_video import distinct
from kinodex.models.trained import Config
from kinodex.training.recipe import Product, Request

_LEAST_VIDEOS = 2


@dataclass(frozen=True)
class Part:
    clips: list[tuple[str, Span | None]]
    """A video's name, and the span of it that is described."""
    captions: list[VideoCaption]
    clip_of: list[int]
    """For each caption."""

    @property
    def texts(self) -> list[str]:
        return [caption.text for caption in self.captions]

    def outcomes(self, scores: Numbers, backwards: Numbers | None = None) -> list[Outcome]:
        """Both directions, from [captions, clips]. `backwards` gives the second other scores."""
        right = np.array(self.clip_of)[:, None] == np.arange(len(self.clips))
        owners = [caption.video for caption in self.captions]
        videos = [video for video, _ in self.clips]
        by_text = list(map(metrics.rank_of, scores, right, strict=True))
        firsts, text_of = self._distinct
        columns = (scores if backwards is None else backwards)[firsts].T
        by_video = [
            metrics.rank_of(column, np.bincount(text_of, its) > 0) for column, its in zip(columns, right.T, strict=True)
        ]
        return [
            metrics.ranked_outcome("text_to_video", self.texts, owners, len(videos), by_text),
            metrics.ranked_outcome("video_to_text", videos, videos, len(firsts), by_video),
        ]

    def also_right(self, batch: list[int]) -> Tensor:
        """[batch, batch]: true off the diagonal where one caption's words are a caption of the other's clip too."""
        texts, clips = (numbers[batch] for numbers in self._numbers)
        asked = texts[:, None] * len(self.clips) + clips
        nearest = self._pairs.take(self._pairs.searchsorted(asked), mode="clip")
        return torch.from_numpy(nearest == asked).fill_diagonal_(False)

    def caption_groups(self, most: int) -> list[list[int]]:
        """Every caption, in groups of one size that each describe one clip. A short group repeats its clip's first."""
        by_clip = defaultdict(list)
        for caption, clip in enumerate(self.clip_of):
            by_clip[clip].append(caption)
        size = min(most, len(self.captions) // len(by_clip))
        return [
            [captions[at % len(captions)] for at in range(first, first + size)]
            for captions in by_clip.values()
            for first in range(0, len(captions), size)
        ]

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, np.ndarray]:
        return distinct(self.texts)

    @cached_property
    def _numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """Of each caption's distinct text, and of its clip."""
        return self._distinct[1], np.array(self.clip_of)

    @cached_property
    def _pairs(self) -> np.ndarray:
        """A number for each pair of a text and a clip that it describes, in order."""
        texts, clips = self._numbers
        return np.unique(texts * len(self.clips) + clips)


def read_captioned(request: Request) -> Captioned:
    data = read_dataset(request.dataset, request.videos)
    if not isinstance(data, Captioned):
        raise KinodexError(f"{data.layout} has no captions. Give a captioned data set, or train dml.")
    made_up = _made_up(data)
    if made_up:
        report_made_up(data, made_up)
    return data


def _made_up(data: Captioned) -> list[Split]:
    return data.lacking("validation", "test")


def clips_of(data: Captioned, part: Part) -> list[Clip]:
    return [(data.paths[video], span or data.paper_span) for video, span in part.clips]


def no_negatives(request: Request, part: Part, batch: list[int]) -> Tensor:
    """[batch, batch]: true for the pairs that a loss must not push apart. The papers push all."""
    return torch.zeros(len(batch), len(batch), dtype=torch.bool) if request.follows_paper else part.also_right(batch)


def parts_of(data: Captioned, usable: Collection[str]) -> dict[Split, Part]:
    """A file that repeats a held-out one under another name is not trained on."""
    parts: dict[Split, Part] = {}
    held_out: set[bytes] = set()
    for split in reversed(get_args(Split)):
        part = data.part(split)
        digests = {video: _identity(data, video) for video in part.videos() if video in usable}
        fresh = {video for video, digest in digests.items() if digest not in held_out}
        captions = part.only(fresh).whole_video_captions()
        held_out |= set(digests.values())
        described = [(caption.video, caption.spans[0] if caption.spans else None) for caption in captions]
        places = {clip: number for number, clip in enumerate(dict.fromkeys(described))}
        if len(places) < _LEAST_VIDEOS:
            raise KinodexError(
                f"The {split} split of {data.source} has {len(places)} of its videos here, and needs {_LEAST_VIDEOS}. "
                "Add videos, or give --videos their folder."
            )
        parts[split] = Part(clips=list(places), captions=captions, clip_of=[places[clip] for clip in described])
    return parts


def _identity(data: Captioned, video: str) -> bytes:
    """A video that has only precomputed features is known by its name."""
    return digest_of(data.paths[video]) if video in data.paths else video.encode()


def checked_parts(
    data: Captioned, usable: Collection[str], why: str, among: Collection[str] | None = None
) -> dict[Split, Part]:
    wanted = data.videos()
    candidates = wanted if among is None else among
    report_left_out(why, [video for video in candidates if video not in usable], wanted)
    return parts_of(data, usable)


def recall_sum(outcomes: list[Outcome], videos: Collection[str] | None = None) -> float:
    """Over all the queries, or those about some `videos`."""
    total = 0.0
    for outcome in outcomes:
        counted = [videos is None or video in videos for video in outcome.videos]
        total += sum(float(np.mean(outcome.values[f"R@{depth}"], where=counted)) for depth in DEPTHS)
    return total


def compared(by_model: Mapping[str, list[Outcome]]) -> list[dict[str, Any]]:
    """Every model's figures, each paired with the untrained one's if that is there."""
    lines = []
    for model, outcomes in by_model.items():
        for at, outcome in enumerate(outcomes):
            line = {"model": model} | outcome.figures()
            if model != "untrained" and "untrained" in by_model:
                line["against"] = outcome.against(by_model["untrained"][at])
            lines.append(line)
    return lines


def product_of(
    data: Captioned,
    parts: Mapping[Split, Part],
    *,
    config: Config,
    weights: dict[str, Tensor],
    outcomes: Mapping[str, list[Outcome]],
) -> Product:
    counts: dict[str, Any] = {
        split: f"{len(part.clips):,} clips, {len(part.captions):,} captions"
        for split, part in reversed(list(parts.items()))
    }
    made_up = _made_up(data)
    return Product(
        config=config | {"seen": _seen_in(data, parts)},
        weights=weights,
        outcomes=outcomes,
        split=f"{' and '.join(made_up)} by video, from a hash of each name" if made_up else "its own",
        split_is_made_up=bool(made_up),
        data={"layout": data.layout} | counts,
    )


def _seen_in(data: Captioned, parts: Mapping[Split, Part]) -> list[str]:
    """Hashes of the videos that a model was trained or chosen on, so that `eval` can leave them out."""
    videos = {video for split, part in parts.items() if split != "test" for video, _ in part.clips}
    return sorted(digest_of(data.paths[video]).hex() for video in videos if video in data.paths)
