"""`train dml`: from a folder, a table of pairs or VCDB to a model that `copies --shortlist` can use."""

import os
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import get_args

import numpy as np
import torch
from pydantic import NonNegativeInt
from torch import Tensor

from kinodex.errors import KinodexError
from kinodex.evaluation.datasets import CopiedPair, CopyBenchmark
from kinodex.evaluation.evaluate import report_left_out
from kinodex.evaluation.layouts import is_copy_benchmark, read_dataset
from kinodex.evaluation.metrics import Outcome, average_precision
from kinodex.files.scan import videos_below
from kinodex.methods import dml
from kinodex.models.descriptors import RESNET, Backbone, TrainedDescriptor
from kinodex.training import copy_sets
from kinodex.training.copy_frames import CopyFrames
from kinodex.training.copy_pairs import read_pairs
from kinodex.training.copy_sets import CopySet
from kinodex.training.recipe import Plan, Product, Recipe, Request, my_share, split_settings

_NEAREST_NEGATIVES = 5
_PAPER_RATE = 1e-6
# Hard triplets grow as the square of the videos.
_MOST_TRIPLETS = 500_000


@dataclass(frozen=True)
class DmlInputs:
    distractors: Path | None = None
    nearest: NonNegativeInt | None = None
    """How many of each anchor's nearest strangers are negatives even if they are not hard. The paper takes none."""


class DmlRecipe(Recipe):
    plan = Plan(epochs=10, batch=1000, weight_decay=0.0, epsilon=1e-8, warm_up=None, largest_gradient=None)
    measure = "mAP"

    def __init__(self, request: Request) -> None:
        super().__init__()
        self.request = request
        (given,) = split_settings(request.settings, DmlInputs)
        inputs = DmlInputs(**given)
        self.pairs, self.unrelated = _read_data(request)
        self.unrelated += _videos_in(inputs.distractors)
        usual_nearest = 0 if request.follows_paper else _NEAREST_NEGATIVES
        self.nearest = usual_nearest if inputs.nearest is None else inputs.nearest
        self.workspace = request.workspace_for(request.dataset, request.model or RESNET, is_plain=True)
        if request.follows_paper:
            self.plan = replace(self.plan, learning_rate=_PAPER_RATE)

    def close(self) -> None:
        self.workspace.close()

    def prepare(self) -> None:
        request = self.request
        self.backbone = Backbone(self.workspace.model_name)
        rng = Random(request.seed)
        with closing(CopyFrames(self.backbone, self.workspace.even if request.follows_paper else None)) as reader:
            if self.pairs is None:
                self.splits = copy_sets.by_editing(self.unrelated, reader, rng, request.on_progress)
            else:
                self.splits = copy_sets.from_pairs(self.pairs, self.unrelated, reader, rng, request.on_progress)
        training = self.splits["training"]
        self.videos = torch.stack(training.videos)
        among = None
        if request.follows_paper and training.distractors:
            among = torch.isin(torch.arange(len(self.videos)), torch.tensor(training.distractors))
        pairs = torch.tensor(training.pairs)
        topics = torch.tensor(training.topics)
        self.triplets, self.hard = dml.mine_triplets(self.videos, pairs, topics, self.nearest, among)
        if len(self.triplets) < 2:
            raise KinodexError(
                "Hardly any stranger is nearer to a video than its copy, so there are no triplets to train on. "
                f"Add distractors, or give --set nearest={_NEAREST_NEGATIVES}."
            )
        self.network = dml.Embedding(self.videos.shape[1])
        self.mined = len(self.triplets)
        if self.mined > _MOST_TRIPLETS and not request.follows_paper:
            self.triplets = self.triplets[torch.randperm(self.mined)[:_MOST_TRIPLETS]]
        self.examples = len(self.triplets)

    def forward(self, batch: Tensor) -> Tensor:
        # A video is in many triplets of a batch, and goes through the network once.
        distinct, places = self.triplets[my_share(batch)].unique(return_inverse=True)
        with torch.autocast(self.device.type, enabled=False):
            embedded = self.network(self.videos[distinct].to(self.device))
            # Unlike indexing, `index_select` adds its gradients in a fixed order, so a seed gives one result.
            roles = (embedded.index_select(0, rows) for rows in places.T.to(self.device))
            return dml.triplet_losses(*roles).mean() + dml.weight_penalty(self.network)

    def untrained(self) -> float:
        return float(np.mean(self._outcome(self.splits["validation"], "untrained").values["mAP"]))

    def validate(self) -> float:
        """By the fusion that will be used: the paper's default, or the shortlist's."""
        fusion: dml.Fusion = "early" if self.request.follows_paper else "late"
        return float(np.mean(self._outcome(self.splits["validation"], fusion).values["mAP"]))

    def finish(self) -> Product:
        outcomes = {fusion: [self._outcome(self.splits["test"], fusion)] for fusion in get_args(dml.Fusion)}
        return Product(
            config=TrainedDescriptor(self.backbone, self.network).config(),
            weights=self.network.state_dict(),
            outcomes=outcomes,
            split="validation and test by video, with its copies, from the seed",
            split_is_made_up=True,
            data={"triplets": f"{self.mined:,}, of which {self.hard:,} hard", "trained on": f"{self.examples:,}"},
        )

    def _outcome(self, videos: CopySet, fusion: dml.Fusion) -> Outcome:
        """Each video with a copy is a query against all the others, less those that share only a part with it."""
        if fusion == "late":
            fused = torch.stack([dml.fuse(self.network, frames().to(self.device), fusion) for frames in videos.frames])
        else:
            untrained = torch.stack(videos.videos).to(self.device)
            fused = self.network(untrained) if fusion == "early" else untrained
        vectors = fused.cpu().numpy()
        queries = sorted({video for pair in videos.pairs for video in pair})
        families = np.array(videos.families)
        topics = np.array(videos.topics)
        precisions = []
        for query in queries:
            right = families == families[query]
            counted = right | (topics != topics[query])
            counted[query] = False
            precisions.append(average_precision((vectors @ vectors[query])[counted], right[counted]))
        return Outcome(
            task="video_to_video",
            queries=list(map(str, queries)),
            videos=list(map(str, topics[queries])),
            gallery=len(vectors),
            values={"mAP": precisions},
        )


def _read_data(request: Request) -> tuple[list[CopiedPair] | None, list[str]]:
    """The annotated pairs by their paths, if there are any, and the videos that are in none."""
    if not is_copy_benchmark(request.dataset):
        if request.dataset.is_dir():
            return None, _videos_in(request.dataset)
        return [CopiedPair(video, copy) for video, copy in read_pairs(request.dataset)], []
    data = read_dataset(request.dataset, request.videos)
    if not isinstance(data, CopyBenchmark) or not data.pairs:
        raise KinodexError(f"{data.layout} is for testing. Train on VCDB, a table of pairs or a folder of videos.")
    named = dict.fromkeys(video for pair in data.pairs for video in (pair.video, pair.copy))
    report_left_out("missing", [video for video in named if video not in data.paths], list(named))
    pairs = [
        pair._replace(video=data.paths[pair.video], copy=data.paths[pair.copy])
        for pair in data.pairs
        if pair.video in data.paths and pair.copy in data.paths
    ]
    others = [video for video in data.paths if video not in named and video not in data.false_distractors]
    return pairs, [data.paths[video] for video in others]


def _videos_in(folder: Path | None) -> list[str]:
    if folder is None:
        return []
    path = os.path.abspath(os.path.expanduser(folder))
    if not os.path.isdir(path):
        raise KinodexError(f"{folder} is not a folder. Check its spelling.")
    return videos_below(path)
