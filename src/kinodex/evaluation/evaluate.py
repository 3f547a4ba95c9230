"""The whole of `eval`."""

import logging
from collections.abc import Collection, Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from kinodex.errors import KinodexError
from kinodex.evaluation import moments, results, text_video, video_video
from kinodex.evaluation.arguments import checks_arguments
from kinodex.evaluation.datasets import Captioned, CopyBenchmark, Split
from kinodex.evaluation.layouts import read_dataset
from kinodex.evaluation.metrics import Outcome
from kinodex.evaluation.results import TaskResult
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


@checks_arguments
def evaluate(
    dataset: PathLike,
    *,
    videos: PathLike | None = None,
    model: PathLike = DEFAULT_MODEL,
    split: Literal[Split, "all"] | None = None,
    all_captions: bool = False,
    protocol: Literal["search", "paper"] = "search",
    frames: Annotated[int, Field(ge=1, le=512)] | None = None,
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
    data = read_dataset(dataset, videos)
    name = canonical_name(model)
    config = trained.read_config(name) or {}
    if protocol == "paper" and (towers_of(name) != name or isinstance(data, CopyBenchmark) or data.within_videos):
        raise KinodexError("The paper protocol measures an encoder on whole videos' captions. Leave out --protocol.")
    if protocol != "paper" and (frames or pooling != "mean"):
        raise KinodexError("--frames and --pooling belong to --protocol paper. Add that, or use --effort.")
    earlier = results.read_outcomes(Path(absolute(against))) if against else {}
    if isinstance(data, Captioned):
        data = _chosen(data, split, config.get("seen", []))
    wanted = data.videos()
    paths = _paths_found(data)
    out_folder = Path(absolute(out)) if out else None
    if out_folder:
        results.claim(out_folder, results.OUTCOMES_FILE)
    descriptor = Path(name) if config.get("method") == "dml" and isinstance(data, CopyBenchmark) else None
    space = Workspace(
        source=data.source,
        model=DEFAULT_MODEL if descriptor else name,
        folder=workspace,
        effort=effort,
        on_progress=on_progress,
    )
    with closing(space):
        read: Collection[str]
        if isinstance(data, Captioned) and protocol == "paper":
            done, read = _by_paper(space, data.only(paths), frames or data.paper_frames, pooling, all_captions)
        else:
            captioner, prompt = config.get("narrated_by") or (False, None)
            narrate = False if narration else captioner
            passes = space.index(paths, speech=speech, narrate=narrate, prompt=prompt, narration=narration)
            _require_some(passes)
            read = passes
            if isinstance(data, CopyBenchmark):
                done = video_video.by_copies(space, data, passes, descriptor)
            elif data.within_videos:
                done = [moments.moment_in_video(space, data.only(passes))]
            else:
                done = text_video.by_search(space, data.only(passes), passes, every_caption=all_captions)
        report_left_out("unreadable", [video for video in paths if video not in read], wanted)
        missing = [video for video in wanted if video not in read]
        if out_folder:
            title = f"{Path(name).name} on {data.source.name}"
            results.write_results(out_folder, title, done, lambda video: space.thumbnails(paths[video]))
            listing = "".join(f"{printable(video)}\n" for video in missing)
            (out_folder / "missing.txt").write_text(listing, encoding="utf-8")
    return [_line(result.outcome, len(missing), against, earlier) for result in done]


def report_left_out(why: str, videos: Sequence[str], among: Sequence[str]) -> None:
    if not videos:
        return
    names = printable(", ".join(videos[:_NAMED]))
    if len(videos) > _NAMED:
        names += ", ..."
    _log.warning("Left out as %s: %s of %s (%s).", why, f"{len(videos):,}", counted(among, "video"), names)


def _line(outcome: Outcome, missing: int, against: PathLike | None, earlier: dict[str, Outcome]) -> dict[str, Any]:
    line = outcome.figures() | {"missing": missing}
    if against:
        if outcome.task not in earlier:
            raise KinodexError(f"{against} holds no run of {outcome.task} to pair this one with.")
        line["against"] = outcome.against(earlier[outcome.task])
    return line


def _paths_found(data: Captioned | CopyBenchmark) -> dict[str, str]:
    wanted = data.videos()
    paths = {video: data.paths[video] for video in wanted if video in data.paths}
    if not paths:
        raise KinodexError(f"No video of {data.source} is there, such as {wanted[0]}. Give --videos their folder.")
    if isinstance(data, CopyBenchmark) and not any(query in paths for task in data.tasks.values() for query in task):
        raise KinodexError(f"No query of {data.layout} is there, such as {wanted[0]}. Give --videos their folder.")
    report_left_out("missing", [video for video in wanted if video not in paths], wanted)
    return paths


def _chosen(data: Captioned, split: Literal[Split, "all"] | None, seen: Collection[str]) -> Captioned:
    """Unless told otherwise: the test split if there is one, and no video that the model was trained or chosen on."""
    has_splits = any(caption.split for caption in data.captions)
    chosen = data if split == "all" or not (split or has_splits) else data.part(split or "test")
    if seen and split is None:
        chosen = _unseen(chosen, set(seen))
    if not chosen.captions:
        raise KinodexError(f"{data.source} has no videos to test on. Choose some with --split, such as --split all.")
    return chosen


def _unseen(data: Captioned, digests: set[str]) -> Captioned:
    videos = set(data.videos())
    seen = {video for video in videos if video in data.paths and sampled_digest(data.paths[video]).hex() in digests}
    if seen:
        _log.warning("Leaving out %s that the model was trained on. --split all keeps them.", counted(seen, "video"))
    return data.only(videos - seen)


def _by_paper(
    space: Workspace, data: Captioned, frames: int, pooling: Pooling, every: bool
) -> tuple[list[TaskResult], list[str]]:
    vectors = space.even_vectors([(data.paths[video], data.paper_span) for video in data.videos()], frames)
    clips = {video: its for video, its in zip(data.videos(), vectors, strict=True) if its is not None}
    _require_some(clips)
    captions = data.only(clips).whole_video_captions(every=every)
    gallery = list(clips)
    queries = np.array([sentence.vector for sentence in space.sentences([caption.text for caption in captions])])
    scores = text_video.pooled_scores(queries, clips.values(), pooling)
    done = [text_video.text_to_video(captions, gallery, scores), text_video.video_to_text(captions, gallery, scores.T)]
    return done, gallery


def _require_some(read: Collection[str]) -> None:
    if not read:
        raise KinodexError("None of the videos could be read. `kinodex index` on them says why.")
