"""`train dml`: from a folder or a table of pairs to a model that `copies --shortlist` can use."""

import os
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import get_args

import torch

from kinodex.encoders.checkpoints import canonical_name
from kinodex.encoders.intermediate import RESNET, Backbone, TrainedDescriptor
from kinodex.errors import KinodexError
from kinodex.indexing.scan import scan
from kinodex.library import PathLike
from kinodex.methods import dml
from kinodex.training import copy_sets
from kinodex.training.copy_sets import CopySet, Progress
from kinodex.training.pairs import read_pairs

_BATCH = 1000
_NEAREST_NEGATIVES = 5


@dataclass(frozen=True)
class Outcome:
    folder: str
    triplets: int
    hard_triplets: int
    """Those that the paper's rule mined. The rest are each anchor's nearest negatives."""
    best_epoch: int
    mean_average_precision: dict[str, float]
    """On the test split, for `untrained`, `early` and `late` fusion."""


def train_dml(
    dataset: PathLike,
    out: PathLike,
    *,
    distractors: PathLike | None = None,
    backbone: PathLike = RESNET,
    epochs: int = 10,
    learning_rate: float = 1e-4,
    seed: int = 0,
    on_progress: Progress = lambda *_: None,
) -> Outcome:
    """`dataset` is a folder of unrelated videos, or a table of pairs with a folder of `distractors` if there is one."""
    source, folder, rng = Path(dataset).expanduser(), Path(out).expanduser().absolute(), Random(seed)
    pairs = None if source.is_dir() else read_pairs(source)
    unrelated = _videos_in(source if pairs is None else None) + _videos_in(distractors)
    _claim(folder)
    describe = Backbone(canonical_name(backbone))
    if pairs is None:
        splits = copy_sets.by_editing(unrelated, describe, rng, on_progress)
    else:
        splits = copy_sets.from_pairs(pairs, unrelated, describe, rng, on_progress)

    training = splits["training"]
    videos = torch.stack([dml.video_descriptor(frames) for frames in training.frames])
    triplets, hard = dml.mine_triplets(
        videos, torch.tensor(training.pairs), torch.tensor(training.families), _NEAREST_NEGATIVES
    )
    torch.manual_seed(seed)
    network = dml.Embedding(videos.shape[1])
    optimiser = torch.optim.Adam(network.parameters(), learning_rate)
    best = (-1.0, 0, network)
    for epoch in range(1, epochs + 1):
        on_progress("Training", epoch - 1, epochs)
        for batch in triplets[torch.randperm(len(triplets))].split(_BATCH):
            # A video is in many triplets of a batch, and goes through the network once.
            distinct, places = batch.unique(return_inverse=True)
            embedded = network(videos[distinct])
            # Unlike indexing, `index_select` adds its gradients in a fixed order, so a seed gives one result.
            roles = (embedded.index_select(0, rows) for rows in places.T)
            loss = dml.triplet_losses(*roles).mean() + dml.weight_penalty(network)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        if (score := mean_average_precision(network, splits["validation"], "late")) > best[0]:
            best = score, epoch, deepcopy(network)

    _, best_epoch, network = best
    figures = {name: round(mean_average_precision(network, splits["test"], name), 4) for name in get_args(dml.Fusion)}
    facts = {"dataset": source.name, "seed": seed, "epoch": best_epoch, "test_mean_average_precision": figures}
    TrainedDescriptor(describe, network).save(folder, **facts)
    return Outcome(str(folder), len(triplets), hard, best_epoch, figures)


@torch.no_grad()
def mean_average_precision(network: dml.Embedding, videos: CopySet, fusion: dml.Fusion) -> float:
    """Each video with a copy is a query against all the others. Ties count against the model."""
    vectors, families = (
        torch.stack([dml.fuse(network, frames, fusion) for frames in videos.frames]),
        torch.tensor(videos.families),
    )
    precisions = []
    for query in sorted({video for pair in videos.pairs for video in pair}):
        others = torch.arange(len(vectors)) != query
        cosines, right = (vectors @ vectors[query])[others], (families == families[query])[others]
        ahead = cosines >= cosines[right, None]
        precisions.append((ahead[:, right].sum(dim=1) / ahead.sum(dim=1)).mean())
    return float(torch.stack(precisions).mean())


def _videos_in(folder: PathLike | None) -> list[str]:
    if folder is None:
        return []
    if not os.path.isdir(path := os.path.abspath(os.path.expanduser(folder))):
        raise KinodexError(f"{folder} is not a folder. Check its spelling.")
    return [record.path for record in scan([path]) if record.state is None]


def _claim(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise KinodexError(f"{folder} is not empty. Give --out a new folder.")
    except OSError as error:
        raise KinodexError(f"Cannot make {folder}: {error.strerror}. Give --out another folder.") from error
