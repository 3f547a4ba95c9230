"""Text to moment: over a whole set, or inside each caption's own video."""

from collections.abc import Mapping

from kinodex.evaluation import metrics
from kinodex.evaluation.datasets import Captioned
from kinodex.evaluation.metrics import DEPTHS, Outcome
from kinodex.evaluation.results import TaskResult
from kinodex.evaluation.workspace import Workspace

_OVERLAPS_IN_A_SET = (0.5, 0.7)
_OVERLAPS_IN_A_VIDEO = (0.3, 0.5, 0.7)


def text_to_moment(workspace: Workspace, data: Captioned, video_ids: Mapping[str, int]) -> TaskResult:
    """A hit in any other video counts for nothing."""
    captions = [caption for caption in data.captions if caption.spans]
    paths = [data.paths[video] for video in video_ids]
    searches = workspace.search([caption.text for caption in captions], paths, by="moment")
    overlaps = []
    for caption, hits in zip(captions, searches, strict=True):
        overlaps.append(
            [
                metrics.overlap((hit.start, hit.end), caption.spans)
                if video_ids[caption.video] in workspace.videos_in(hit)
                else 0.0
                for hit in hits
            ]
        )
    values = {
        f"R@{depth} IoU{least}": [100.0 * (max(each[:depth], default=0) >= least) for each in overlaps]
        for least in _OVERLAPS_IN_A_SET
        for depth in DEPTHS
    }
    outcome = Outcome(
        task="text_to_moment",
        queries=[caption.text for caption in captions],
        videos=[caption.video for caption in captions],
        gallery=len(video_ids),
        values=values,
    )
    return TaskResult(outcome, [])


def moment_in_video(workspace: Workspace, data: Captioned) -> TaskResult:
    """Charades-STA's protocol: the video is given, and only the first hit in it counts."""
    assert workspace.library
    overlaps: list[float] = []
    for caption in data.captions:
        workspace.on_progress("Searching for moments", len(overlaps), len(data.captions))
        hits = workspace.library.search(caption.text, paths=data.paths[caption.video])
        overlaps.append(metrics.overlap((hits[0].start, hits[0].end), caption.spans) if hits else 0.0)
    values = {f"R@1 IoU{least}": [100.0 * (each >= least) for each in overlaps] for least in _OVERLAPS_IN_A_VIDEO}
    outcome = Outcome(
        task="moment_in_video",
        queries=[caption.text for caption in data.captions],
        videos=[caption.video for caption in data.captions],
        gallery=len(data.videos()),
        values=values | {"mIoU": [100.0 * each for each in overlaps]},
    )
    return TaskResult(outcome, [])
