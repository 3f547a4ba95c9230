"""The whole of `eval`."""

import logging
import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from kinodex.errors import KinodexError
from kinodex.evaluation import moments, results, text_video, video_video
from kinodex.evaluation.arguments import checks_arguments
from kinodex.evaluation.datasets import Captioned, CopyBenchmark, Split, digest_of
from kinodex.evaluation.even_frames import Progress
from kinodex.evaluation.layouts import read_dataset
from kinodex.evaluation.metrics import Outcome
from kinodex.evaluation.paper_inputs import ProtocolName
from kinodex.evaluation.paper_protocol import PaperPooling, PaperProtocol
from kinodex.evaluation.records import run_record
from kinodex.evaluation.results import TaskResult
from kinodex.evaluation.workspace import Workspace
from kinodex.files.storage import PathLike, absolute
from kinodex.media.types import EffortName
from kinodex.models import DEFAULT_MODEL, trained
from kinodex.models.checkpoints import canonical_name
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
    protocol: ProtocolName = "search",
    frames: Annotated[int, Field(ge=1, le=512)] | None = None,
    pooling: PaperPooling = "mean",
    fusion: Literal["early", "late"] = "early",
    effort: EffortName | None = None,
    speech: bool = False,
    narration: PathLike | None = None,
    out: PathLike | None = None,
    against: PathLike | Sequence[PathLike] | None = None,
    workspace: PathLike | None = None,
    on_progress: Progress = lambda *_: None,
) -> list[dict[str, Any]]:
    """The figures of each task, in percent but for ranks. No library of the user's is read or changed.

    `out` is a folder for TREC files and a report, and `against` one or more such folders, to pair this run with.
    `frames`, `pooling` and `fusion` belong to the papers' protocol.
    """
    data = read_dataset(dataset, videos)
    name = canonical_name(model)
    config = trained.read_config(name) or {}
    asked = {
        "frames": frames,
        "pooling": pooling != "mean",
        "fusion": fusion != "early",
        "effort": effort,
        "speech": speech,
        "narration": narration,
    }
    _check_options(data, protocol, [option for option, value in asked.items() if value])
    folders = [against] if isinstance(against, str | os.PathLike) else against or []
    earlier = {str(folder): results.read_outcomes(Path(absolute(folder))) for folder in folders}
    chosen_split = _chosen_split(data, split)
    made_up = _made_up(data, chosen_split)
    paper = None
    if isinstance(data, Captioned):
        data = _chosen(data, chosen_split, [] if split else config.get("seen", []))
        if made_up:
            report_made_up(data, made_up)
        if protocol == "paper":
            file = Path(absolute(narration)) if narration else None
            paper = PaperProtocol.of(name, config, data, frames=frames, pooling=pooling, narration_file=file)
    wanted = data.videos()
    found = _found(data, data.paths if paper is None or paper.features is None else paper.features)
    paths = {video: data.paths[video] for video in found if video in data.paths}
    out_folder = Path(absolute(out)) if out else None
    if out_folder:
        results.claim(out_folder, results.OUTCOMES_FILE)
    is_descriptor = config.get("method") == "dml" and isinstance(data, CopyBenchmark) and protocol == "search"
    space = Workspace(
        data.source,
        DEFAULT_MODEL if is_descriptor else name,
        folder=workspace,
        on_progress=on_progress,
        effort=effort,
        is_plain=protocol == "paper",
        most_tokens=paper.tokens if paper else None,
    )
    with closing(space):
        read: Collection[str]
        options: dict[str, Any]
        if isinstance(data, Captioned) and paper:
            options = {"frames": paper.sampling.frames, "tokens": paper.tokens, "pooling": pooling}
            read = windows = paper.windows(space, data, found)
            _require_some(read)
            done = paper.results(space, data, windows, every_caption=all_captions)
        elif isinstance(data, CopyBenchmark) and protocol == "paper":
            options = {"fusion": fusion}
            read = vectors = video_video.dml_vectors(space, paths, fusion)
            _require_some(read)
            done = video_video.by_cosine(data, vectors)
        else:
            options = {"effort": effort or "balanced", "speech": speech}
            captioner, prompt = config.get("narrated_by") or (False, None)
            narrate = False if narration else captioner
            read = passes = space.index(paths, speech=speech, narrate=narrate, prompt=prompt, narration=narration)
            _require_some(read)
            done = _by_search(space, data, passes, Path(name) if is_descriptor else None, every_caption=all_captions)
        report_left_out("unreadable", [video for video in found if video not in read], wanted)
        missing = [video for video in wanted if video not in read]
        record = run_record(
            model=name,
            protocol=protocol,
            dataset=str(data.source),
            split=chosen_split,
            split_is_made_up=bool(made_up),
            seed=config.get("run", {}).get("seed"),
            all_captions=all_captions,
            narration=narration and absolute(narration),
            training=config.get("run"),
            **options,
        )
        if out_folder:
            results.write_results(
                out_folder, record, done, lambda video: space.even.thumbnails(paths[video]) if video in paths else []
            )
            listing = "".join(f"{printable(video)}\n" for video in missing)
            (out_folder / "missing.txt").write_text(listing, encoding="utf-8")
    shared = {"missing": len(missing), "run": record}
    return [result.outcome.figures() | shared | _compared(result.outcome, earlier) for result in done]


def report_made_up(data: Captioned, splits: Sequence[str]) -> None:
    _log.warning(
        "%s has no %s split of its own, so one was made up from a hash of each video's name.%s",
        printable(data.source.name),
        " or ".join(splits),
        " Its figures cannot be compared with published ones." if "test" in splits else "",
    )


def report_left_out(why: str, videos: Sequence[str], among: Sequence[str]) -> None:
    if not videos:
        return
    names = printable(", ".join(videos[:_NAMED]))
    if len(videos) > _NAMED:
        names += ", ..."
    _log.warning("Left out as %s: %s of %s (%s).", why, f"{len(videos):,}", counted(among, "video"), names)


def _check_options(data: Captioned | CopyBenchmark, protocol: ProtocolName, given: Sequence[str]) -> None:
    """One that would change nothing is refused."""
    if protocol == "search":
        unused = [option for option in given if option in ("frames", "pooling", "fusion")]
        if unused:
            raise KinodexError(f"--{unused[0]} belongs to --protocol paper. Add that, or leave it out.")
        return
    if isinstance(data, Captioned) and data.within_videos:
        raise KinodexError(f"The paper protocol ranks whole videos, and {data.layout} moments. Leave out --protocol.")
    taken = ("frames", "pooling", "narration") if isinstance(data, Captioned) else ("fusion",)
    unused = [option for option in given if option not in taken]
    if unused:
        raise KinodexError(f"--{unused[0]} has no part in --protocol paper on {data.source.name}. Leave it out.")


def _by_search(
    space: Workspace,
    data: Captioned | CopyBenchmark,
    passes: Mapping[str, int],
    descriptor: Path | None,
    *,
    every_caption: bool,
) -> list[TaskResult]:
    if isinstance(data, CopyBenchmark):
        return video_video.by_copies(space, data, passes, descriptor)
    if data.within_videos:
        return [moments.moment_in_video(space, data.only(passes))]
    return text_video.by_search(space, data.only(passes), passes, every_caption=every_caption)


def _compared(outcome: Outcome, earlier: Mapping[str, Mapping[str, Outcome]]) -> dict[str, Any]:
    """`others` has each earlier run's figures and this one's change from it. `against` repeats the first change."""
    others = []
    for folder, outcomes in earlier.items():
        if outcome.task not in outcomes:
            raise KinodexError(f"{folder} holds no run of {outcome.task} to pair this one with.")
        other = outcomes[outcome.task]
        others.append({"model": folder} | other.figures() | {"against": outcome.against(other)})
    return {"against": others[0]["against"], "others": others} if others else {}


def _found(data: Captioned | CopyBenchmark, available: Collection[str]) -> list[str]:
    wanted = data.videos()
    found = [video for video in wanted if video in available]
    if not found:
        raise KinodexError(f"No video of {data.source} is there, such as {wanted[0]}. Give --videos their folder.")
    if isinstance(data, CopyBenchmark) and not any(query in available for its in data.tasks.values() for query in its):
        raise KinodexError(f"No query of {data.layout} is there, such as {wanted[0]}. Give --videos their folder.")
    report_left_out("missing", [video for video in wanted if video not in available], wanted)
    return found


def _made_up(data: Captioned | CopyBenchmark, split: Literal[Split, "all"]) -> list[Split]:
    if isinstance(data, CopyBenchmark) or split == "all":
        return []
    # A validation split that is made up is taken out of the training videos.
    return data.lacking("train", "validation") if split == "train" else data.lacking(split)


def _chosen_split(data: Captioned | CopyBenchmark, asked: Literal[Split, "all"] | None) -> Literal[Split, "all"]:
    """Unless told otherwise, the test split if there is one. A copy benchmark is all test."""
    if isinstance(data, CopyBenchmark):
        return "all"
    return asked or ("test" if any(caption.split for caption in data.captions) else "all")


def _chosen(data: Captioned, split: Literal[Split, "all"], seen: Collection[str]) -> Captioned:
    """Less the videos whose hashes are in `seen`, which the model was trained or chosen on."""
    chosen = data if split == "all" else data.part(split)
    if seen:
        chosen = _unseen(chosen, set(seen))
    if not chosen.captions:
        raise KinodexError(f"{data.source} has no videos to test on. Choose some with --split, such as --split all.")
    return chosen


def _unseen(data: Captioned, digests: set[str]) -> Captioned:
    videos = set(data.videos())
    seen = {video for video in videos if video in data.paths and digest_of(data.paths[video]).hex() in digests}
    if seen:
        _log.warning("Leaving out %s that the model was trained on. --split all keeps them.", counted(seen, "video"))
    return data.only(videos - seen)


def _require_some(read: Collection[str]) -> None:
    if not read:
        raise KinodexError("None of the videos could be read. `kinodex index` on them says why.")
