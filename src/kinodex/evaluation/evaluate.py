"""The whole of `eval`."""

import logging
from collections.abc import Collection, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

import numpy as np

from kinodex.errors import KinodexError
from kinodex.evaluation import runs, text_video, video_video
from kinodex.evaluation.datasets import Captioned, Copies, Split
from kinodex.evaluation.layouts import read_dataset
from kinodex.evaluation.runs import Run
from kinodex.evaluation.text_video import Pooling
from kinodex.evaluation.workspace import Progress, Workspace
from kinodex.files.hashes import sampled_digest
from kinodex.files.storage import PathLike, absolute
from kinodex.media.types import EffortName
from kinodex.models import DEFAULT_MODEL, trained
from kinodex.models.checkpoints import canonical_name
from kinodex.models.model import towers_of
from kinodex.text import counted, printable

_NAMED = 5
_log = logging.getLogger(__name__)


def evaluate(
    dataset: PathLike,
    *,
    videos: PathLike | None = None,
    model: PathLike = DEFAULT_MODEL,
    split: Split | Literal["all"] | None = None,
    all_captions: bool = False,
    protocol: Literal["search", "paper"] = "search",
    frames: int | None = None,
    pooling: Pooling = "mean",
    effort: EffortName | None = None,
    speech: bool = False,
    narration: PathLike | None = None,
    out: PathLike | None = None,
    against: PathLike | None = None,
    workspace: PathLike | None = None,
    on_progress: Progress = lambda *_: None,
) -> list[dict[str, Any]]:
    """The figures of each task, in percent but for ranks. No library of the user's is read or changed.

    `out` is a folder for TREC files and a report, and `against` such a folder of another run, to pair this one with.
    `frames` and `pooling` belong to the papers' protocol.
    """
    data, name = read_dataset(dataset, videos), canonical_name(model)
    config = trained.read_config(name) or {}
    if protocol == "paper" and (towers_of(name) != name or isinstance(data, Copies)):
        raise KinodexError("The paper protocol measures an encoder on captions. Leave out --protocol.")
    if protocol != "paper" and (frames or pooling != "mean"):
        raise KinodexError("--frames and --pooling belong to --protocol paper. Add that, or use --effort.")
    earlier = runs.read_outcomes(Path(absolute(against))) if against else {}
    if isinstance(data, Captioned):
        data = _chosen(data, split, config.get("seen", []))
    wanted = data.videos()
    paths = {video: data.paths[video] for video in wanted if video in data.paths}
    if not paths:
        raise KinodexError(f"No video of {data.source} is there, such as {wanted[0]}. Give --videos their folder.")
    if isinstance(data, Copies) and not any(query in paths for task in data.tasks.values() for query in task):
        raise KinodexError(f"No query of {data.layout} is there, such as {wanted[0]}. Give --videos their folder.")
    report_left_out("missing", [video for video in wanted if video not in paths], wanted)
    if out:
        runs.claim(Path(absolute(out)), runs.OUTCOMES_FILE)
    descriptor = Path(name) if config.get("method") == "dml" and isinstance(data, Copies) else None
    with closing(
        Workspace(data.source, DEFAULT_MODEL if descriptor else name, workspace, effort, on_progress)
    ) as space:
        read: Collection[str]
        if isinstance(data, Captioned) and protocol == "paper":
            done, read = _by_paper(space, data.only(paths), frames or data.paper_frames, pooling, all_captions)
        else:
            narrated_by, prompt = config.get("narrated_by") or (False, None)
            read = passes = space.index(
                paths, speech=speech, narrate=not narration and narrated_by, prompt=prompt, narration=narration
            )
            _require_some(passes)
            if isinstance(data, Copies):
                done = video_video.by_copies(space, data, passes, descriptor)
            else:
                done = text_video.by_search(space, data.only(passes), passes, every_caption=all_captions)
        report_left_out("unreadable", [video for video in paths if video not in read], wanted)
        missing = [video for video in wanted if video not in read]
        if out:
            title = f"{Path(name).name} on {data.source.name}"
            runs.write_runs(Path(absolute(out)), title, done, lambda video: space.thumbnails(paths[video]))
            Path(absolute(out), "missing.txt").write_text(
                "".join(f"{printable(v)}\n" for v in missing), encoding="utf-8"
            )
    lines = [run.outcome.figures() | {"missing": len(missing)} for run in done]
    for line, run in zip(lines, done, strict=True):
        if against:
            if run.outcome.task not in earlier:
                raise KinodexError(f"{against} holds no run of {run.outcome.task} to pair this one with.")
            line["against"] = run.outcome.against(earlier[run.outcome.task])
    return lines


def report_left_out(why: str, videos: Sequence[str], among: Sequence[str]) -> None:
    if videos:
        names = printable(", ".join(videos[:_NAMED])) + ", ..." * (len(videos) > _NAMED)
        _log.warning(
            "Left out as %s: %s of %s (%s).",
            why,
            f"{len(videos):,}",
            counted(among, "video"),
            names,
        )


def _chosen(data: Captioned, split: Split | Literal["all"] | None, seen: Collection[str]) -> Captioned:
    """Unless told otherwise: the test split if there is one, and no video that the model was trained or chosen on."""
    has_splits = any(caption.split for caption in data.captions)
    chosen = data if split == "all" or not (split or has_splits) else data.part(split or "test")
    if seen and split is None:
        known, videos = set(seen), chosen.videos()
        unseen = {v for v in videos if v not in data.paths or sampled_digest(data.paths[v]).hex() not in known}
        if len(unseen) < len(videos):
            _log.warning(
                "Leaving out %s that the model was trained on. --split all keeps them.",
                counted(len(videos) - len(unseen), "video"),
            )
            chosen = chosen.only(unseen)
    if not chosen.captions:
        raise KinodexError(f"{data.source} has no videos to test on. Choose some with --split, such as --split all.")
    return chosen


def _by_paper(
    space: Workspace, data: Captioned, frames: int, pooling: Pooling, every: bool
) -> tuple[list[Run], list[str]]:
    vectors = space.even_vectors([(data.paths[video], data.paper_span) for video in data.videos()], frames)
    clips = {video: its for video, its in zip(data.videos(), vectors, strict=True) if its is not None}
    _require_some(clips)
    captions, gallery = data.only(clips).whole_video_captions(every=every), list(clips)
    queries = np.array([sentence.vector for sentence in space.sentences([caption.text for caption in captions])])
    scores = text_video.pooled_scores(queries, clips.values(), pooling)
    return [
        text_video.text_to_video(captions, gallery, scores),
        text_video.video_to_text(captions, gallery, scores.T),
    ], gallery


def _require_some(read: Collection[str]) -> None:
    if not read:
        raise KinodexError("None of the videos could be read. `kinodex index` on them says why.")
