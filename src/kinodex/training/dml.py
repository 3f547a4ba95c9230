"""`train dml`: from a folder or a table of pairs to a model that `copies --shortlist` can use."""

import os
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import get_args

import numpy as np
import torch
from torch import Tensor

from kinodex.errors import KinodexError
from kinodex.evaluation.metrics import Outcome, average_precision
from kinodex.files.scan import videos_below
from kinodex.methods import dml
from kinodex.models.descriptors import RESNET, Backbone, TrainedDescriptor
from kinodex.training import captioned, copy_sets
from kinodex.training.copy_pairs import read_pairs
from kinodex.training.copy_sets import CopySet
from kinodex.training.recipe import Plan, Product, Recipe, Request, my_share, split_settings

_NEAREST_NEGATIVES = 5


@dataclass(frozen=True)
class DmlInputs:
    distractors: Path | None = None


class DmlRecipe(Recipe):
    plan = Plan(epochs=10, batch=1000, weight_decay=0.0, epsilon=1e-8, warm_up=None, largest_gradient=None)
    measure = "mAP"

    def __init__(self, request: Request) -> None:
        super().__init__()
        self.request = request
        (given,) = split_settings(request.settings, DmlInputs)
        self.pairs = None if request.dataset.is_dir() else read_pairs(request.dataset)
        self.unrelated = _videos_in(request.dataset) if self.pairs is None else []
        self.unrelated += _videos_in(DmlInputs(**given).distractors)

    def prepare(self) -> None:
        self.backbone = Backbone(self.request.model or RESNET)
        rng = Random(self.request.seed)
        on_progress = self.request.on_progress
        if self.pairs is None:
            self.splits = copy_sets.by_editing(self.unrelated, self.backbone, rng, on_progress)
        else:
            self.splits = copy_sets.from_pairs(self.pairs, self.unrelated, self.backbone, rng, on_progress)
        training = self.splits["training"]
        self.videos = torch.stack([dml.video_descriptor(frames) for frames in training.frames])
        pairs = torch.tensor(training.pairs)
        families = torch.tensor(training.families)
        self.triplets, self.hard = dml.mine_triplets(self.videos, pairs, families, _NEAREST_NEGATIVES)
        self.network = dml.Embedding(self.videos.shape[1])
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
        return float(np.mean(self._outcome(self.splits["validation"], "late").values["mAP"]))

    def finish(self) -> Product:
        outcomes = {fusion: [self._outcome(self.splits["test"], fusion)] for fusion in get_args(dml.Fusion)}
        facts = {
            "data set": self.request.dataset.name,
            "triplets": f"{len(self.triplets):,}, of which {self.hard:,} hard",
        }
        return Product(
            config=TrainedDescriptor(self.backbone, self.network).config(),
            weights=self.network.state_dict(),
            figures=captioned.compared(outcomes),
            data=facts,
        )

    def _outcome(self, videos: CopySet, fusion: dml.Fusion) -> Outcome:
        """Each video with a copy is a query against all the others."""
        fused = [dml.fuse(self.network, frames.to(self.device), fusion) for frames in videos.frames]
        vectors = torch.stack(fused).cpu().numpy()
        queries = sorted({video for pair in videos.pairs for video in pair})
        families = np.array(videos.families)
        precisions = []
        for query in queries:
            scores = np.delete(vectors @ vectors[query], query)
            right = np.delete(families == families[query], query)
            precisions.append(average_precision(scores, right))
        return Outcome(
            task="video_to_video",
            queries=list(map(str, queries)),
            videos=list(map(str, families[queries])),
            gallery=len(vectors),
            values={"mAP": precisions},
        )


def _videos_in(folder: Path | None) -> list[str]:
    if folder is None:
        return []
    path = os.path.abspath(os.path.expanduser(folder))
    if not os.path.isdir(path):
        raise KinodexError(f"{folder} is not a folder. Check its spelling.")
    return videos_below(path)
