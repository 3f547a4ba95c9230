"""Video to video: mean and micro average precision on the copy benchmarks."""

import io
from collections.abc import Container, Mapping
from math import ceil
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from kinodex import extras
from kinodex.arrays import Floats
from kinodex.errors import KinodexError
from kinodex.evaluation import metrics
from kinodex.evaluation.datasets import CopyBenchmark, Relevance
from kinodex.evaluation.even_frames import read_descriptors
from kinodex.evaluation.metrics import Outcome
from kinodex.evaluation.results import RankedNames, TaskResult
from kinodex.evaluation.workspace import Workspace
from kinodex.models import trained
from kinodex.models.openvino.cpu import unit

_DEPTH = 1000
_MOST_FRAMES = 64
_VERIFIED = 2.0
_ITSELF = 4.0


def by_copies(
    workspace: Workspace, data: CopyBenchmark, passes: Mapping[str, int], descriptor: Path | None
) -> list[TaskResult]:
    """What `copies` finds comes first, and the rest by their mean vectors. A DML `descriptor` ranks alone."""
    assert workspace.library
    gallery, queries = _present(data, passes)
    pass_ids = np.array([passes[video] for video in gallery])
    video_ids = np.array([workspace.store.videos.video_of(passes[video]) for video in gallery])
    summaries = _summaries(workspace, sorted(set(passes.values())), descriptor)
    everyone = np.array([summaries[pass_id] for pass_id in pass_ids])
    scores: dict[str, Floats] = {}
    for query in queries:
        workspace.on_progress("Tracing copies", len(scores), len(queries))
        row = everyone @ summaries[passes[query]]
        copies = [] if descriptor else workspace.library.copies(data.paths[query])
        for copy in reversed(copies):
            row[video_ids == workspace.library.video(copy.path).id] = _VERIFIED + copy.score
        row[pass_ids == passes[query]] = _ITSELF
        scores[query] = row
    return _results(data, gallery, scores)


def dml_vectors(workspace: Workspace, paths: Mapping[str, str], fusion: Literal["early", "late"]) -> dict[str, Floats]:
    """As in DML's paper, for each video that can be read. A model that is only a backbone gives its own descriptor."""
    extras.require("torch", "run a DML model")
    import torch

    from kinodex.methods import dml
    from kinodex.models.descriptors import Backbone, TrainedDescriptor

    name = workspace.model_name
    model = TrainedDescriptor.load(Path(name)) if trained.read_config(name) else None
    if model is None and fusion == "late":
        raise KinodexError(f"{name} has no trained network to fuse after. Leave out --fusion.")
    backbone = model.backbone if model else Backbone(name)
    vectors = {}
    for done, (video, path) in enumerate(paths.items()):
        workspace.on_progress("Describing videos", done, len(paths))
        file = workspace.even.descriptors(path, backbone)
        if file:
            frames = torch.from_numpy(read_descriptors(file))
            vector = dml.fuse(model.network, frames, fusion) if model else dml.video_descriptor(frames)
            vectors[video] = vector.detach().numpy()
    return vectors


def by_cosine(data: CopyBenchmark, vectors: Mapping[str, Floats]) -> list[TaskResult]:
    gallery, queries = _present(data, vectors)
    everyone = np.array([vectors[video] for video in gallery])
    return _results(data, gallery, {query: everyone @ vectors[query] for query in queries})


def _present(data: CopyBenchmark, read: Container[str]) -> tuple[list[str], list[str]]:
    """The gallery, and the queries."""
    asked = dict.fromkeys(query for task in data.tasks.values() for query in task)
    gallery = [video for video in dict.fromkeys(data.gallery) if video in read]
    return gallery, [query for query in asked if query in read]


def _results(data: CopyBenchmark, gallery: list[str], scores: Mapping[str, Floats]) -> list[TaskResult]:
    results = [_result(task, relevances, np.array(gallery), scores) for task, relevances in data.tasks.items()]
    if not any(results):
        raise KinodexError(f"No query of {data.layout} is here with any of its copies. Give --videos their folder.")
    return [result for result in results if result]


def _result(
    task: str, relevances: Mapping[str, Relevance], names: np.ndarray, scores: Mapping[str, Floats]
) -> TaskResult | None:
    """Queries with none of their copies here are left out. None if that is all of them."""
    queries = []
    rows = []
    rights = []
    rankings = []
    for query, relevance in relevances.items():
        if query not in scores:
            continue
        counted = ~np.isin(names, list(relevance.ignored))
        if relevance.among is not None:
            counted &= np.isin(names, list(relevance.among))
        candidates = names[counted]
        right = np.isin(candidates, list(relevance.right))
        if not right.any():
            continue
        row = scores[query][counted]
        best = metrics.order_of(row, right)[:_DEPTH]
        queries.append(query)
        rows.append(row)
        rights.append(right)
        rankings.append(
            RankedNames(ranked=candidates[best].tolist(), scores=row[best].tolist(), right=candidates[right].tolist())
        )
    if not queries:
        return None
    pooled = metrics.average_precision(np.concatenate(rows), np.concatenate(rights))
    outcome = Outcome(
        task=task,
        queries=queries,
        videos=queries,
        gallery=len(names),
        values={"mAP": list(map(metrics.average_precision, rows, rights, strict=True))},
        overall={"micro-AP": round(pooled, 2)},
    )
    return TaskResult(outcome, rankings)


def _summaries(workspace: Workspace, pass_ids: list[int], descriptor: Path | None) -> dict[int, Floats]:
    """One unit vector for each video."""
    if descriptor is None:
        return {pass_id: unit(workspace.samples(pass_id).vector.mean(axis=0)) for pass_id in pass_ids}
    extras.require("torch", "run a DML model")
    from kinodex.models.descriptors import TrainedDescriptor

    describe = TrainedDescriptor.load(descriptor)
    found = {}
    for done, pass_id in enumerate(pass_ids):
        workspace.on_progress("Describing videos", done, len(pass_ids))
        ids = workspace.samples(pass_id).id.tolist()
        jpegs = [workspace.store.samples.thumbnail(at).jpeg for at in ids[:: ceil(len(ids) / _MOST_FRAMES)]]
        vectors = describe([Image.open(io.BytesIO(jpeg)) for jpeg in jpegs])
        found[pass_id] = unit(vectors.mean(axis=0))
    return found
