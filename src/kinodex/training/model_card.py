"""What is written beside a trained model for people to read: its card, and its curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kinodex.evaluation.figure_tables import figure_table
from kinodex.training.loop import History

_WIDTH = 420
_HEIGHT = 220
_MARGIN = 44


def write_card(
    folder: Path, title: str, facts: Mapping[str, Any], verdict: str, figures: Sequence[Mapping[str, Any]]
) -> None:
    lines = [f"# {title}", "", *(f"- {name}: {_code(value)}" for name, value in facts.items()), "", verdict, ""]
    if figures:
        lines += ["## On the test split", "", *figure_table(figures, "markdown", "Change, with its 95% interval")]
    lines += ["", "![Loss and validation](curves.svg)", ""]
    (folder / "README.md").write_text("\n".join(lines), encoding="utf-8")


def write_curves(folder: Path, history: History) -> None:
    checks = {0: history.untrained} | dict(history.checks)
    rows = (f"{step},{loss},{checks.get(step, '')}\n" for step, loss in enumerate(["", *history.losses]))
    (folder / "curves.csv").write_text("step,loss,validation\n" + "".join(rows))
    panels = _panel(0, "loss", dict(enumerate(history.losses, 1))) + _panel(_WIDTH, "validation", checks)
    size = f'width="{2 * _WIDTH}" height="{_HEIGHT}"'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">'
    (folder / "curves.svg").write_text(f'{svg}<rect {size} fill="white"/>{panels}</svg>\n')


def _panel(left: int, title: str, values: Mapping[int, float]) -> str:
    if not values:
        return ""
    low = min(values.values())
    high = max(values.values())
    last = max(*values, 1)
    xs = np.interp(list(values), (0, last), (_MARGIN, _WIDTH - 10))
    ys = np.interp(list(values.values()), (low, high + 1e-9), (_HEIGHT - 24, 24))
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
    return (
        f'<g transform="translate({left})"><polyline points="{points}" fill="none" stroke="steelblue"/>'
        f'<text x="{_MARGIN}" y="14" font-weight="bold">{title}</text><text y="28">{high:.4g}</text>'
        f'<text y="{_HEIGHT - 24}">{low:.4g}</text><text x="{_WIDTH - 70}" y="{_HEIGHT - 6}">step {last}</text></g>'
    )


def _code(value: object) -> str:
    return "`" + " ".join(str(value).replace("`", "'").split()) + "`"
