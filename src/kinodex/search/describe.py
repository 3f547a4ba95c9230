"""Video to text: a timeline of what a video shows and says, or the user's own sentences ranked for it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinodex.files import storage
from kinodex.files.volumes import is_current
from kinodex.indexing.narration import scene_spans
from kinodex.models.model import Model
from kinodex.search.query import Query
from kinodex.search.whole import rank_sentences
from kinodex.store import Store
from kinodex.store.samples import SampleRows

_LABELS = 3


@dataclass(frozen=True)
class Passage:
    start: float
    end: float
    kind: str
    """`picture`, or the kind of a text track, such as `speech` or `subtitles`."""
    text: str
    """For a picture, its caption if it has one, and otherwise its labels."""
    labels: list[str]
    thumbnail_id: int | None


@dataclass(frozen=True)
class RankedCaption:
    caption: str
    score: float
    time: float
    """Of the frame that it suits best."""


@dataclass(frozen=True)
class Step:
    start: float
    end: float
    thumbnail_id: int
    score: float


def stored_video(store: Store, path: str, wanted: set[str]) -> tuple[int, SampleRows] | None:
    """The file's video and samples, if they are stored with these kinds of text track or the file is offline."""
    for record in store.files.at(path):
        done = store.videos.pass_over(record.video_id or 0, store.encoder)
        if done and done.complete:
            held = {track.kind for track in store.text_tracks.of_video(done.video_id) if track.complete}
            if not storage.exists(path) or (is_current(record) and wanted <= held):
                return done.video_id, store.samples.of_pass(done.id)
    return None


def profile(store: Store, video_id: int, query: Query | None) -> list[Step]:
    if (done := store.videos.pass_over(video_id, store.encoder)) is None:
        return []
    rows = store.samples.of_pass(done.id)
    scores = rows.vector @ query.direction - query.penalties(rows) if query and len(rows) else np.zeros(len(rows))
    columns = rows.start_seconds.round(3), rows.end_seconds.round(3), rows.id, scores.astype(float).round(4)
    return list(map(Step, *(column.tolist() for column in columns)))


def timeline(store: Store, model: Model, video_id: int, rows: SampleRows) -> list[Passage]:
    captions = store.text_tracks.captions(rows.id.tolist())
    passages: list[Passage] = []
    for first, stop, typical in scene_spans(rows):
        labels = [model.thing_names[at] for at in np.argsort(-model.things @ rows.vector[typical])[:_LABELS]]
        sample_id = int(rows.id[typical])
        text = captions[sample_id].text if sample_id in captions else ", ".join(labels)
        start, end = round(float(rows.start_seconds[first]), 3), round(float(rows.end_seconds[stop - 1]), 3)
        if passages and (passages[-1].text, passages[-1].end) == (text, start):
            start = passages.pop().start
        passages.append(Passage(start, end, "picture", text, labels, sample_id))
    for track in store.text_tracks.of_video(video_id):
        if track.kind not in ("name", "narration"):
            for cue in store.text_tracks.cues(track.id):
                passages.append(
                    Passage(round(cue.start_seconds, 3), round(cue.end_seconds, 3), track.kind, cue.text, [], None)
                )
    return sorted(passages, key=lambda passage: passage.start)


def rank_captions(store: Store, model: Model, rows: SampleRows, captions: Sequence[str]) -> list[RankedCaption]:
    sentences = model.encode_sentences(captions)
    scores, best = rank_sentences(store, model, rows, sentences, model.directions(sentences))
    return [
        RankedCaption(captions[at], round(float(scores[at]), 5), round(float(rows.time_seconds[best[at]]), 3))
        for at in np.argsort(-scores, kind="stable")
    ]
