"""Moments as the user sees them: in a file, ranked and judged."""

import os
from dataclasses import dataclass

from kinodex.encoders.model import Model
from kinodex.indexing.volumes import Volumes
from kinodex.search.confidence import Judge
from kinodex.search.query import PICTURE_SCALE, Query
from kinodex.search.ranking import rank
from kinodex.store import Store
from kinodex.store.vectors import VectorIndex
from kinodex.store.videos import Scope


@dataclass(frozen=True)
class Hit:
    """Times are seconds as a player shows them."""

    query: str
    rank: int
    path: str
    start: float
    end: float
    time: float
    """Of the frame that matches best."""
    score: float
    confident: bool
    online: bool
    """Whether the file can be opened now."""
    thumbnail_id: int


def find_hits(
    store: Store, index: VectorIndex, model: Model, query: Query, scope: Scope, k: int, *, by_video: bool
) -> list[Hit]:
    judge, volumes = Judge(model, query, index.size(scope)), Volumes()
    scale = PICTURE_SCALE if query.words is None else 1.0
    hits = []
    for place, moment in enumerate(rank(index, store, query, scope, k, by_video=by_video), 1):
        path, online = best_path(store, volumes, store.videos.video_of(moment.pass_id), scope.folders)
        start, end, time = (round(t, 3) for t in (moment.start_seconds, moment.end_seconds, moment.time_seconds))
        score, confident = round(moment.score / scale, 5), judge.is_confident(moment.vector)
        hits.append(Hit(query.label, place, path, start, end, time, score, confident, online, moment.sample_id))
    return hits


def best_path(store: Store, volumes: Volumes, video_id: int, folders: tuple[str, ...] = ()) -> tuple[str, bool]:
    """One of a video's paths within `folders`, and whether it is online. One that is online comes first."""
    records = store.files.of_video(video_id)
    if folders and len(records) > 1:
        inside = tuple(os.path.join(folder, "") for folder in folders)
        records = [record for record in records if record.path in folders or record.path.startswith(inside)]
    online = next((record for record in records if volumes.presence(record) == "present"), None)
    return (online or records[0]).path, online is not None
