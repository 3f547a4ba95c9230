"""Video to text: a timeline of what a video shows and says, or the user's own sentences ranked for it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinodex.files import storage
from kinodex.files.volumes import is_current
from kinodex.indexing.narration import scene_spans
from kinodex.models.model import Model
from kinodex.search.query import Query, is_whole, whole_sentence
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
    done = store.videos.pass_over(video_id, store.encoder)
    if done is None:
        return []
    rows = store.samples.of_pass(done.id)
    scores = query.scores(rows) if query and len(rows) else np.zeros(len(rows))
    return [
        Step(
            start=round(float(rows.start_seconds[at]), 3),
            end=round(float(rows.end_seconds[at]), 3),
            thumbnail_id=int(rows.id[at]),
            score=round(float(scores[at]), 4),
        )
        for at in range(len(rows))
    ]


def timeline(store: Store, model: Model, video_id: int, rows: SampleRows) -> list[Passage]:
    captions = store.text_tracks.captions(rows.id.tolist())
    passages: list[Passage] = []
    for first, stop, typical in scene_spans(rows):
        labels = [model.thing_names[at] for at in np.argsort(-model.things @ rows.vector[typical])[:_LABELS]]
        sample_id = int(rows.id[typical])
        text = captions[sample_id].text if sample_id in captions else ", ".join(labels)
        start = round(float(rows.start_seconds[first]), 3)
        end = round(float(rows.end_seconds[stop - 1]), 3)
        if passages and (passages[-1].text, passages[-1].end) == (text, start):
            start = passages.pop().start
        passages.append(Passage(start=start, end=end, kind="picture", text=text, labels=labels, thumbnail_id=sample_id))
    for track in store.text_tracks.of_video(video_id):
        if track.kind not in ("name", "narration"):
            for cue in store.text_tracks.cues(track.id):
                passages.append(
                    Passage(
                        start=round(cue.start_seconds, 3),
                        end=round(cue.end_seconds, 3),
                        kind=track.kind,
                        text=cue.text,
                        labels=[],
                        thumbnail_id=None,
                    )
                )
    return sorted(passages, key=lambda passage: passage.start)


def rank_captions(store: Store, model: Model, rows: SampleRows, captions: Sequence[str]) -> list[RankedCaption]:
    sentences = [
        sentence if is_whole(model, sentence) else whole_sentence(model, sentence.text)
        for sentence in model.encode_sentences(captions)
    ]
    scores, best = rank_sentences(store, model, rows, sentences, model.directions(sentences))
    return [
        RankedCaption(
            caption=captions[at], score=round(float(scores[at]), 5), time=round(float(rows.time_seconds[best[at]]), 3)
        )
        for at in np.argsort(-scores, kind="stable")
    ]
