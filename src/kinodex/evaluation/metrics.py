"""Ranks, recalls and precisions, with intervals. A tie always counts against the model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinodex.errors import KinodexError
from kinodex.evaluation.datasets import Span

Numbers = NDArray[np.floating]
Flags = NDArray[np.bool_]
DEPTHS = (1, 5, 10)
_RESAMPLES = 2000


@dataclass
class Outcome:
    """How each query of one task fared."""

    task: str
    queries: list[str]
    videos: list[str]
    """That each query is about. Queries about one video stand or fall together, so videos are what is resampled."""
    gallery: int
    values: dict[str, list[float]]
    """By metric, for each query. The figure is their mean."""
    overall: dict[str, float] = field(default_factory=dict)
    """Figures that are no mean."""

    def figures(self) -> dict[str, Any]:
        means = {name: round(float(np.mean(each)), 2) for name, each in self.values.items()}
        intervals = {name: _interval(each, self.videos) for name, each in self.values.items()}
        counts = {"queries": len(self.queries), "gallery": self.gallery}
        return {"task": self.task} | means | self.overall | counts | {"intervals": intervals}

    def against(self, other: Outcome) -> dict[str, dict[str, Any]]:
        """For each metric, how much higher it is here, with a 95% interval and a sign-flip test's p."""
        if (self.queries, self.videos, self.gallery) != (other.queries, other.videos, other.gallery):
            raise KinodexError(
                f"The two runs of {self.task} did not use the same queries and videos, so they cannot be paired. "
                "Run both on one data set, with the same --split and --all-captions."
            )
        compared = {}
        for name, ours in self.values.items():
            differences = np.subtract(ours, other.values[name])
            sums, _ = _by_video(differences, self.videos)
            rng = np.random.default_rng(0)
            flipped = np.array([rng.choice((-1, 1), len(sums)) @ sums for _ in range(_RESAMPLES)])
            p = (1 + (np.abs(flipped) >= abs(sums.sum()) - 1e-9).sum()) / (1 + _RESAMPLES)
            interval = _interval(differences, self.videos)
            compared[name] = {
                "difference": round(float(differences.mean()), 2),
                "interval": interval,
                "p": round(float(p), 4),
            }
        return compared


def order_of(scores: Numbers, right: Flags) -> NDArray[np.intp]:
    """Best first, with what is right last among its equals."""
    return np.lexsort((right, -scores))


def rank_of(scores: Numbers, right: Flags) -> int:
    """Of the best right answer, from 1."""
    return 1 + int((~(scores < scores[right].max()) & ~right).sum())


def ranked_outcome(task: str, queries: list[str], videos: list[str], gallery: int, ranks: Sequence[int]) -> Outcome:
    recalls = {f"R@{depth}": [100.0 * (rank <= depth) for rank in ranks] for depth in DEPTHS}
    return Outcome(
        task=task,
        queries=queries,
        videos=videos,
        gallery=gallery,
        values=recalls | {"MnR": list(map(float, ranks))},
        overall={"MdR": float(np.median(ranks))},
    )


def average_precision(scores: Numbers, right: Flags) -> float:
    """In percent."""
    ranks = 1 + np.flatnonzero(right[order_of(scores, right)])
    return 100 * float(np.mean(np.arange(1, len(ranks) + 1) / ranks))


def overlap(found: Span, annotated: Sequence[Span]) -> float:
    """Intersection over union. Where several people marked the span, two must agree with it, as is usual on DiDeMo."""
    each = sorted(_intersection_over_union(found, span) for span in annotated)
    return each[-min(len(each), 2)]


def _intersection_over_union(one: Span, other: Span) -> float:
    intersection = min(one[1], other[1]) - max(one[0], other[0])
    union = max(one[1], other[1]) - min(one[0], other[0])
    return max(intersection, 0) / max(union, 1e-9)


def _by_video(values: Sequence[float] | Numbers, videos: Sequence[str]) -> tuple[NDArray[Any], NDArray[Any]]:
    groups = np.unique(videos, return_inverse=True)[1]
    return np.bincount(groups, values), np.bincount(groups)


def _interval(values: Sequence[float] | Numbers, videos: Sequence[str]) -> list[float]:
    """The bootstrap's middle 95%."""
    sums, counts = _by_video(values, videos)
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(sums), size=len(sums)) for _ in range(_RESAMPLES))
    means = [sums[draw].sum() / counts[draw].sum() for draw in draws]
    return np.percentile(means, [2.5, 97.5]).round(2).tolist()
