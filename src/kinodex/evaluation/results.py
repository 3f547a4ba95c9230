"""A finished task, and the folder that keeps it: TREC files, each query's figures, and a page of the worst failures."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from kinodex.errors import KinodexError
from kinodex.evaluation.metrics import Outcome
from kinodex.evaluation.records import RunRecord
from kinodex.pages import render_page
from kinodex.text import read_text

OUTCOMES_FILE = "outcomes.json"
RECORD_FILE = "record.json"
DEPTH = 100
_FAILURES = 24
# Nearer to zero, the gaps between floats are too small to write sensibly.
_LEAST_SPACED = np.float32(0.01)
_GOOD_OVERLAP_PERCENT = 70


class RankedNames(NamedTuple):
    ranked: list[str]
    scores: list[float]
    right: list[str]


@dataclass
class TaskResult:
    outcome: Outcome
    rankings: list[RankedNames]
    """For each query. A task about moments has none."""


class _Failure(NamedTuple):
    query: str
    verdict: str
    videos: list[tuple[str, str]]
    """Each is `wanted` or `found`, and a name."""


def claim(out: Path, mark: str) -> None:
    """Make the folder. One that holds anything is taken only if it holds `mark`, and so is ours."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        if any(out.iterdir()) and not (out / mark).exists():
            raise KinodexError(f"{out} is not empty. Give --out a new folder.")
    except OSError as error:
        raise KinodexError(f"Cannot make {out}: {error.strerror}. Give --out another folder.") from error


def read_outcomes(folder: Path) -> dict[str, Outcome]:
    try:
        return {each["task"]: Outcome(**each) for each in json.loads(read_text(folder / OUTCOMES_FILE))}
    except (KinodexError, ValueError, TypeError, KeyError) as error:
        raise KinodexError(f"{folder} holds no results. Give --against the --out folder of another run.") from error


def write_results(
    out: Path, record: RunRecord, results: Sequence[TaskResult], frames_of: Callable[[str], list[bytes]]
) -> None:
    (out / OUTCOMES_FILE).write_text(json.dumps([asdict(result.outcome) for result in results]))
    (out / RECORD_FILE).write_text(json.dumps(record, indent=1))
    for result in results:
        if result.rankings:
            _write_trec_files(out, result)
    failures = [
        (query, verdict, [(role, name, frames_of(name)) for role, name in videos])
        for query, verdict, videos in _worst_failures(results[0])
    ]
    figures = [result.outcome.figures() for result in results]
    title = f"{Path(record['model']).name} on {Path(record['dataset']).name}"
    page = render_page("kinodex.evaluation", title=title, record=record, figures=figures, failures=failures)
    (out / "report.html").write_text(page, encoding="utf-8")


def _write_trec_files(out: Path, result: TaskResult) -> None:
    task = result.outcome.task
    with (out / f"{task}.run").open("w") as run, (out / f"{task}.qrels").open("w") as qrels:
        for number, ranking in enumerate(result.rankings):
            for rank, (name, score) in enumerate(zip(ranking.ranked, _falling(ranking.scores), strict=True), 1):
                run.write(f"q{number} Q0 {_id(name)} {rank} {score!s} {_id(out.name)}\n")
            qrels.writelines(f"q{number} 0 {_id(name)} 1\n" for name in ranking.right)


def _falling(scores: Sequence[float]) -> list[np.float32]:
    """TREC's tools read float32 and break ties by name. So of equal scores, each later one is the least bit lower."""
    falling: list[np.float32] = []
    ceiling = np.float32(np.inf)
    for score in np.array(scores, np.float32):
        falling.append(np.fmin(score, ceiling))
        ceiling = falling[-1] - np.spacing(max(abs(falling[-1]), _LEAST_SPACED))
    return falling


def _worst_failures(result: TaskResult) -> list[_Failure]:
    outcome = result.outcome
    if "MnR" in outcome.values:
        losses = np.subtract(outcome.values["MnR"], 1)
        verdicts = [f"rank {rank:g}" for rank in outcome.values["MnR"]]
    elif "mAP" in outcome.values:
        losses = np.subtract(100, outcome.values["mAP"])
        verdicts = [f"AP {precision:.1f}" for precision in outcome.values["mAP"]]
    else:
        losses = np.subtract(_GOOD_OVERLAP_PERCENT, outcome.values["mIoU"])
        verdicts = [f"IoU {overlap / 100:.2f}" for overlap in outcome.values["mIoU"]]
    failures = []
    for at in np.argsort(losses)[::-1][:_FAILURES]:
        if losses[at] > 1e-9:
            videos = _mistakes(result.rankings[at]) if result.rankings else [("wanted", outcome.videos[at])]
            failures.append(_Failure(query=outcome.queries[at], verdict=verdicts[at], videos=videos))
    return failures


def _mistakes(ranking: RankedNames) -> list[tuple[str, str]]:
    leading = ranking.ranked[: len(ranking.right)]
    lost = next((name for name in ranking.right if name not in leading), ranking.right[0])
    wrong = [name for name in ranking.ranked if name not in ranking.right][:2]
    return [("wanted", lost), *(("found", name) for name in wrong)]


def _id(name: str) -> str:
    return quote(os.fsencode(name))
