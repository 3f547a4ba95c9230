"""Several models' figures as one table, for a terminal, a Markdown page or a LaTeX paper."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from kinodex.text import printable

TableFormat = Literal["text", "markdown", "latex"]
_LATEX_WORDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}


def figure_table(lines: Sequence[Mapping[str, Any]], form: TableFormat, change_title: str) -> list[str]:
    """A row for each line, which has a `task`, a `model`, its figures, and perhaps a change under `against`."""
    metrics = list(dict.fromkeys(name for line in lines for name in metrics_in(line)))
    tasks = list(dict.fromkeys(line["task"] for line in lines))
    rows = [["Task", "Model", *metrics, change_title]]
    for line in sorted(lines, key=lambda line: tasks.index(line["task"])):
        figures = [f"{line[name]:.1f}" if name in line else "" for name in metrics]
        first = metrics_in(line)[0]
        change = f"{first} {change_text(line['against'][first])}" if "against" in line else ""
        rows.append([line["task"], line["model"], *figures, change])
    if not any(row[-1] for row in rows[1:]):
        rows = [row[:-1] for row in rows]
    return table_lines(rows, form)


def metrics_in(line: Mapping[str, Any]) -> list[str]:
    return [name for name, value in line.items() if isinstance(value, float)]


def change_text(paired: Mapping[str, Any]) -> str:
    low, high = paired["interval"]
    return f"{paired['difference']:+.1f} ({low:+.1f} to {high:+.1f}, p {paired['p']:.3f})"


def table_lines(rows: Sequence[Sequence[str]], form: TableFormat) -> list[str]:
    """The first row is the header. Cells stay text, whatever they hold."""
    cells = [[printable(cell) for cell in row] for row in rows]
    count = len(cells[0])
    if form == "markdown":
        header, *body = (f"| {' | '.join(map(_for_markdown, row))} |" for row in cells)
        return [header, "|---" * count + "|", *body]
    if form == "latex":
        header, *body = (" & ".join(map(_for_latex, row)) + r" \\" for row in cells)
        return [
            rf"\begin{{tabular}}{{{'l' * count}}}",
            r"\hline",
            header,
            r"\hline",
            *body,
            r"\hline",
            r"\end{tabular}",
        ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]


def _for_markdown(cell: str) -> str:
    # An underscore inside a word is no emphasis.
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", cell)


def _for_latex(cell: str) -> str:
    def escaped(found: re.Match[str]) -> str:
        return f"\\{_LATEX_WORDS[found[0]]}{{}}" if found[0] in _LATEX_WORDS else f"\\{found[0]}"

    return re.sub(r"[\\~^<>|&%$#_{}]", escaped, cell)
