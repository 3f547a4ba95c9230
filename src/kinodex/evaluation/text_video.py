"""Text to video, video to text, and text to moment."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np

from kinodex.arrays import Floats
from kinodex.evaluation import metrics
from kinodex.evaluation.datasets import Caption, Captioned
from kinodex.evaluation.metrics import DEPTHS, Flags, Numbers, Outcome
from kinodex.evaluation.runs import DEPTH, Answer, Run
from kinodex.evaluation.workspace import Workspace
from kinodex.files.storage import absolute
from kinodex.methods.scoring import query_weighted
from kinodex.models.dual_encoder.tokenizer import tidy
from kinodex.models.model import Sentence
from kinodex.models.openvino.cpu import unit
from kinodex.search.hits import Hit
from kinodex.search.query import Query
from kinodex.search.whole import rank_sentences, score_video
from kinodex.search.words import unquoted
from kinodex.store.videos import Scope

Pooling = Literal["mean", "weighted"]
_OVERLAPS = (0.5, 0.7)
_ABOVE_THE_REST = 4.0


def by_search(workspace: Workspace, data: Captioned, passes: Mapping[str, int], *, every_caption: bool) -> list[Run]:
    """The first ten places are those of `search --by video`. Its formula, run on every video, orders the rest."""
    searcher, store, model = workspace.searcher(), workspace.store, workspace.model
    captions, gallery = data.whole_video_captions(every=every_caption), data.videos()
    scope = Scope(tuple(absolute(data.paths[video]) for video in gallery))
    video_ids = np.array([store.videos.video_of(passes[video]) for video in gallery])
    sentences = workspace.sentences([caption.text for caption in captions])
    vectors = model.directions(sentences)

    def search(sentence: Sentence, *, by_video: bool) -> list[Hit]:
        text = sentence.text
        sentence = sentence if unquoted(text) == text else model.encode_query(unquoted(text))
        query = Query(text, text, sentence, model.sharpened(sentence.vector), None, model.bank[:0])
        return searcher.hits(query, scope, max(DEPTHS), by_video=by_video)

    def as_search_ranks(scores: Floats) -> Iterable[Floats]:
        for at, (sentence, row) in enumerate(zip(sentences, scores, strict=True)):
            workspace.on_progress("Searching", at, len(sentences))
            hits = search(sentence, by_video=True)
            # With quoted words, what is not a hit is not found at all.
            row = row.copy() if len(hits) >= min(max(DEPTHS), len(set(video_ids))) else np.zeros_like(row)
            for hit in hits:
                row[video_ids == hit.video_id] = _ABOVE_THE_REST + hit.score
            yield row

    def rows() -> Iterable:
        return (workspace.samples(passes[video]) for video in gallery)

    untrained = np.stack([score_video(vectors, each.vector, each.hubness)[0] for each in rows()], axis=1)
    backwards = (
        (rank_sentences(store, model, each, sentences, vectors)[0] for each in rows())
        if model.rescorer
        else untrained.T
    )
    runs = [text_to_video(captions, gallery, as_search_ranks(untrained)), video_to_text(captions, gallery, backwards)]
    if timed := [caption for caption in data.captions if caption.spans]:
        hits: list[list[Hit]] = []
        for sentence in workspace.sentences([caption.text for caption in timed]):
            workspace.on_progress("Searching for moments", len(hits), len(timed))
            hits.append(search(sentence, by_video=False))
        runs.append(_text_to_moment(timed, dict(zip(gallery, video_ids.tolist(), strict=True)), hits))
    return runs


def pooled_scores(queries: Floats, clips: Iterable[Floats], pooling: Pooling) -> Floats:
    """The papers' protocol: [queries, clips] from each clip's vectors [frames, width], with no hubness."""
    if pooling == "mean":
        return queries @ unit(np.array([frames.mean(axis=0) for frames in clips])).T
    columns = [
        query_weighted(queries @ f.T, np.zeros(len(f), np.float32), f @ f.T, np.ones((1, len(f)), bool)) for f in clips
    ]
    return np.hstack(columns)


def text_to_video(captions: Sequence[Caption], gallery: list[str], rows: Iterable[Numbers]) -> Run:
    names, videos = np.array(gallery), [caption.video for caption in captions]
    ranks, answers = _ranked(rows, (names == video for video in videos), gallery)
    return Run(
        metrics.ranked_outcome("text_to_video", [c.text for c in captions], videos, len(gallery), ranks), answers
    )


def video_to_text(captions: Sequence[Caption], gallery: list[str], columns: Iterable[Numbers]) -> Run:
    """All the distinct captions are ranked, and a video's best one counts: the stricter of the two conventions."""
    owners, (firsts, text_of) = np.array([c.video for c in captions]), distinct([c.text for c in captions])
    described = np.isin(gallery, owners)
    videos = [video for video, has in zip(gallery, described, strict=True) if has]
    columns = (column[firsts] for column, has in zip(columns, described, strict=True) if has)
    rights = (np.bincount(text_of, owners == video) > 0 for video in videos)
    ranks, answers = _ranked(columns, rights, [f"q{number}" for number in firsts])
    return Run(metrics.ranked_outcome("video_to_text", videos, videos, len(firsts), ranks), answers)


def distinct(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct text first stands, and which of them each text is."""
    return np.unique(np.array(list(map(tidy, texts)), object), return_index=True, return_inverse=True)[1:]


def _ranked(rows: Iterable[Numbers], rights: Iterable[Flags], names: list[str]) -> tuple[list[int], list[Answer]]:
    ranks, answers = [], []
    for scores, right in zip(rows, rights, strict=True):
        ranks.append(metrics.rank_of(scores, right))
        best = metrics.order_of(scores, right)[:DEPTH].tolist()
        answers.append(Answer([names[at] for at in best], [names[at] for at in np.flatnonzero(right)]))
    return ranks, answers


def _text_to_moment(captions: Sequence[Caption], video_ids: Mapping[str, int], hits: Sequence[list[Hit]]) -> Run:
    overlaps = [
        [
            metrics.overlap((hit.start, hit.end), caption.spans) * (hit.video_id == video_ids[caption.video])
            for hit in its
        ]
        for caption, its in zip(captions, hits, strict=True)
    ]
    values = {
        f"R@{depth} IoU{least}": [100.0 * (max(each[:depth], default=0) >= least) for each in overlaps]
        for least in _OVERLAPS
        for depth in DEPTHS
    }
    return Run(
        Outcome("text_to_moment", [c.text for c in captions], [c.video for c in captions], len(video_ids), values), []
    )
