"""Video to video: mean and micro average precision on the copy benchmarks."""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from kinodex import extras
from kinodex.arrays import Floats
from kinodex.errors import KinodexError
from kinodex.evaluation import metrics
from kinodex.evaluation.datasets import Copies, Relevance
from kinodex.evaluation.metrics import Outcome
from kinodex.evaluation.runs import Answer, Run
from kinodex.evaluation.workspace import Workspace
from kinodex.models.openvino.cpu import unit

_DEPTH = 1000
_MOST_FRAMES = 64
_VERIFIED, _ITSELF = 2.0, 4.0


def by_copies(workspace: Workspace, data: Copies, passes: Mapping[str, int], descriptor: Path | None) -> list[Run]:
    """What `copies` finds comes first, and the rest by their mean vectors. A DML `descriptor` ranks alone."""
    assert workspace.library
    store, gallery = workspace.store, [video for video in dict.fromkeys(data.gallery) if video in passes]
    queries = [query for query in dict.fromkeys(q for task in data.tasks.values() for q in task) if query in passes]
    names, pass_ids = np.array(gallery), np.array([passes[video] for video in gallery])
    summaries = _summaries(workspace, sorted(set(passes.values())), descriptor)
    everyone = np.array([summaries[pass_id] for pass_id in pass_ids])
    pass_at = {
        record.path: done.id
        for record in store.files.below()
        if (done := store.videos.pass_over(record.video_id or 0, store.encoder))
    }
    scores: dict[str, Floats] = {}
    for query in queries:
        workspace.on_progress("Tracing copies", len(scores), len(queries))
        scores[query] = row = everyone @ summaries[passes[query]]
        for copy in [] if descriptor else reversed(workspace.library.copies(data.paths[query])):
            row[pass_ids == pass_at[copy.path]] = _VERIFIED + copy.score
        row[pass_ids == passes[query]] = _ITSELF
    runs = [run for task, relevances in data.tasks.items() if (run := _run(task, relevances, names, scores))]
    if not runs:
        raise KinodexError(f"No query of {data.layout} is here with any of its copies. Give --videos their folder.")
    return runs


def _run(task: str, relevances: Mapping[str, Relevance], names: np.ndarray, scores: Mapping[str, Floats]) -> Run | None:
    """Queries with none of their copies here are left out. None if that is all of them."""
    rows, rights, answers = {}, {}, []
    for query in (query for query in relevances if query in scores):
        facts = relevances[query]
        counted = ~np.isin(names, list(facts.ignored)) & (facts.among is None or np.isin(names, list(facts.among)))
        if (right := np.isin(names[counted], list(facts.right))).any():
            rows[query], rights[query] = scores[query][counted], right
            best = metrics.order_of(rows[query], right)[:_DEPTH]
            answers.append(Answer(names[counted][best].tolist(), names[counted][right].tolist()))
    if not rows:
        return None
    pooled = metrics.average_precision(np.concatenate(list(rows.values())), np.concatenate(list(rights.values())))
    each = {"mAP": list(map(metrics.average_precision, rows.values(), rights.values()))}
    return Run(Outcome(task, list(rows), list(rows), len(names), each, {"micro-AP": round(pooled, 2)}), answers)


def _summaries(workspace: Workspace, pass_ids: list[int], descriptor: Path | None) -> dict[int, Floats]:
    """One unit vector for each video."""
    if descriptor is None:
        return {pass_id: unit(workspace.samples(pass_id).vector.mean(axis=0)) for pass_id in pass_ids}
    extras.require("torch", "run a DML model")
    from kinodex.models.descriptors import TrainedDescriptor

    describe, found = TrainedDescriptor.load(descriptor), {}
    for done, pass_id in enumerate(pass_ids):
        workspace.on_progress("Describing videos", done, len(pass_ids))
        ids = workspace.samples(pass_id).id.tolist()
        jpegs = [workspace.store.samples.thumbnail(at).jpeg for at in ids[:: -(-len(ids) // _MOST_FRAMES)]]
        found[pass_id] = unit(describe([Image.open(io.BytesIO(jpeg)) for jpeg in jpegs]).mean(axis=0))
    return found
