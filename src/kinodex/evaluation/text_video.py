"""Text to video, and video to text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from kinodex.arrays import Floats
from kinodex.evaluation import metrics, moments
from kinodex.evaluation.datasets import Captioned, VideoCaption
from kinodex.evaluation.metrics import DEPTHS, Flags, Numbers
from kinodex.evaluation.results import DEPTH, RankedNames, TaskResult
from kinodex.evaluation.workspace import Workspace
from kinodex.methods.scoring import query_weighted
from kinodex.models.dual_encoder.tokenizer import tidy
from kinodex.models.openvino.cpu import unit
from kinodex.search.whole import rank_sentences, score_video
from kinodex.search.words import unquoted

Pooling = Literal["mean", "weighted"]
# Less than the last digit of a hit's score.
_TIE_BREAK = 1e-6


def by_search(
    workspace: Workspace, data: Captioned, passes: Mapping[str, int], *, every_caption: bool
) -> list[TaskResult]:
    """The first ten places are those of `search --by video`. Its formula, run on every video, orders the rest."""
    model = workspace.model
    captions = data.whole_video_captions(every=every_caption)
    texts = [caption.text for caption in captions]
    gallery = data.videos()
    video_ids = {video: workspace.store.videos.video_of(passes[video]) for video in gallery}
    sentences = workspace.sentences(texts)
    directions = model.directions(sentences)
    columns = []
    for video in gallery:
        rows = workspace.samples(passes[video])
        columns.append(score_video(directions, rows.vector, rows.hubness)[0])
    forwards = _as_search_ranks(workspace, data, texts, video_ids, np.stack(columns, axis=1))
    backwards: Iterable[Floats] = columns
    if model.rescorer:
        backwards = (
            rank_sentences(workspace.store, model, workspace.samples(passes[video]), sentences, directions)[0]
            for video in gallery
        )
    results = [text_to_video(captions, gallery, forwards), video_to_text(captions, gallery, backwards)]
    if any(caption.spans for caption in data.captions):
        results.append(moments.text_to_moment(workspace, data, video_ids))
    return results


def _as_search_ranks(
    workspace: Workspace, data: Captioned, texts: Sequence[str], video_ids: Mapping[str, int], untrained: Floats
) -> Iterator[Numbers]:
    """Each row of `untrained` [texts, videos], with search's own scores for its hits, and the rest kept below them."""
    ids = np.array(list(video_ids.values()))
    searches = workspace.search(texts, [data.paths[video] for video in video_ids], by="video")
    for text, hits, row in zip(texts, searches, untrained, strict=True):
        own = row.astype(np.float64)
        # With quoted words, what is not a hit is not found at all.
        is_exhausted = unquoted(text) != text and len(hits) < max(DEPTHS)
        scores = np.zeros_like(own) if is_exhausted else own.copy()
        is_hit = np.zeros(len(own), bool)
        for hit in reversed(hits):
            # The files that are folded into one hit share its place, and their own scores order them.
            found = np.isin(ids, list(workspace.videos_in(hit)))
            scores[found] = hit.score + _TIE_BREAK * own[found]
            is_hit |= found
        if is_hit.any() and not is_hit.all():
            excess = scores[~is_hit].max() - scores[is_hit].min() + _TIE_BREAK
            scores[~is_hit] -= max(excess, 0)
        yield scores


def pooled_scores(queries: Floats, clips: Iterable[Floats], pooling: Pooling) -> Floats:
    """The papers' protocol: [queries, clips] from each clip's vectors [frames, width], with no hubness."""
    if pooling == "mean":
        return queries @ unit(np.array([frames.mean(axis=0) for frames in clips])).T
    columns = []
    for frames in clips:
        no_penalties = np.zeros(len(frames), np.float32)
        one_window = np.ones((1, len(frames)), bool)
        columns.append(query_weighted(queries @ frames.T, no_penalties, frames @ frames.T, one_window))
    return np.hstack(columns)


def text_to_video(captions: Sequence[VideoCaption], gallery: list[str], rows: Iterable[Numbers]) -> TaskResult:
    names = np.array(gallery)
    texts = [caption.text for caption in captions]
    videos = [caption.video for caption in captions]
    ranks, rankings = _ranked(rows, (names == video for video in videos), gallery)
    return TaskResult(metrics.ranked_outcome("text_to_video", texts, videos, len(gallery), ranks), rankings)


def video_to_text(captions: Sequence[VideoCaption], gallery: list[str], columns: Iterable[Numbers]) -> TaskResult:
    """All the distinct captions are ranked, and a video's best one counts: the stricter of the two conventions."""
    owners = np.array([caption.video for caption in captions])
    firsts, text_of = distinct([caption.text for caption in captions])
    described = np.isin(gallery, owners)
    videos = [video for video, has in zip(gallery, described, strict=True) if has]
    columns = (column[firsts] for column, has in zip(columns, described, strict=True) if has)
    rights = (np.bincount(text_of, owners == video) > 0 for video in videos)
    ranks, rankings = _ranked(columns, rights, [f"q{number}" for number in firsts])
    return TaskResult(metrics.ranked_outcome("video_to_text", videos, videos, len(firsts), ranks), rankings)


def distinct(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct text first stands, and which of them each text is."""
    tidied = np.array(list(map(tidy, texts)), object)
    _, firsts, text_of = np.unique(tidied, return_index=True, return_inverse=True)
    return firsts, text_of


def _ranked(rows: Iterable[Numbers], rights: Iterable[Flags], names: list[str]) -> tuple[list[int], list[RankedNames]]:
    ranks = []
    rankings = []
    for scores, right in zip(rows, rights, strict=True):
        ranks.append(metrics.rank_of(scores, right))
        best = metrics.order_of(scores, right)[:DEPTH].tolist()
        ranked = [names[at] for at in best]
        wanted = [names[at] for at in np.flatnonzero(right)]
        rankings.append(RankedNames(ranked=ranked, scores=scores[best].tolist(), right=wanted))
    return ranks, rankings
