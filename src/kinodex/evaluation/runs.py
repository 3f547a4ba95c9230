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
from kinodex.pages import render_page
from kinodex.text import read_text

OUTCOMES_FILE = "outcomes.json"
DEPTH = 100
_FAILURES = 24


class Answer(NamedTuple):
    ranked: list[str]
    right: list[str]


@dataclass
class Run:
    outcome: Outcome
    answers: list[Answer]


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


def write_runs(out: Path, title: str, runs: Sequence[Run], frames_of: Callable[[str], list[bytes]]) -> None:
    (out / OUTCOMES_FILE).write_text(json.dumps([asdict(run.outcome) for run in runs]))
    for run in (run for run in runs if run.answers):
        with (
            (out / f"{run.outcome.task}.run").open("w") as ranked,
            (out / f"{run.outcome.task}.qrels").open("w") as right,
        ):
            for number, answer in enumerate(run.answers):
                # The score is the place counted from the end, since TREC's tools would break our ties by name.
                for rank, name in enumerate(answer.ranked, 1):
                    ranked.write(f"q{number} Q0 {_id(name)} {rank} {len(answer.ranked) + 1 - rank} kinodex\n")
                right.writelines(f"q{number} 0 {_id(name)} 1\n" for name in answer.right)
    first = runs[0]
    losses = first.outcome.values.get("MnR") or [100 - value for value in first.outcome.values["mAP"]]
    perfect = 1 if "MnR" in first.outcome.values else 0
    failures = []
    for at in (at for at in np.argsort(losses)[::-1][:_FAILURES] if losses[at] > perfect + 1e-9):
        answer = first.answers[at]
        wrong = [name for name in answer.ranked if name not in answer.right][:2]
        lost = next((name for name in answer.right if name not in answer.ranked[: len(answer.right)]), answer.right[0])
        verdict = f"rank {losses[at]:g}" if perfect else f"AP {100 - losses[at]:.1f}"
        rows = [("wanted", lost), *(("found", name) for name in wrong)]
        failures.append((first.outcome.queries[at], verdict, [(role, name, frames_of(name)) for role, name in rows]))
    figures = [run.outcome.figures() for run in runs]
    page = render_page("kinodex.evaluation", title=title, figures=figures, failures=failures)
    (out / "report.html").write_text(page, encoding="utf-8")


def _id(name: str) -> str:
    return quote(os.fsencode(name))
