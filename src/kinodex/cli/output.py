"""Printing. File names and queries stay text, whatever they hold."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import cache
from typing import Any, TextIO

from rich.console import Console
from rich.text import Text

from kinodex.text import printable

_SHOWN_COPIES = 3
_json_stream: TextIO | None = None


@cache
def console(*, stderr: bool) -> Console:
    return Console(stderr=stderr, soft_wrap=True, highlight=False)


def _safe(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return printable(text).encode(encoding, "backslashreplace").decode(encoding)


def say(message: str, style: str = "") -> None:
    """A line for the person at the terminal, kept apart from results."""
    console(stderr=True).print(Text(_safe(message), style))


def show(*cells: str | tuple[str, str]) -> None:
    """A line of results. A cell is a text, or a text and its style."""
    styled = [(cell, "") if isinstance(cell, str) else cell for cell in cells]
    out = console(stderr=False)
    if out.is_terminal:
        out.print(Text("  ").join(Text(_safe(text), style) for text, style in styled))
    else:
        print("  ".join(_safe(text) for text, _ in styled).rstrip())


def show_other_files(paths: list[str]) -> None:
    """Below a result, the files that hold the same footage."""
    for path in paths[:_SHOWN_COPIES]:
        show("    ", ("also in", "dim"), path)
    if len(paths) > _SHOWN_COPIES:
        show("    ", (f"and {len(paths) - _SHOWN_COPIES:,} more, which --json lists", "dim"))


def keep_stdout_for_json() -> None:
    """Whatever a library prints from now on, as Ray does when it loses a node, goes to standard error."""
    global _json_stream
    _json_stream = sys.stdout
    sys.stdout = sys.stderr


def print_json(records: Iterable[Any]) -> None:
    for record in records:
        print(json.dumps(record if isinstance(record, dict) else asdict(record)), file=_json_stream, flush=True)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Gives a function of (description, done, total). The bar appears with its first call, and only on a terminal."""
    terminal = console(stderr=True)
    bar = None

    def advance(description: str, done: int, total: int) -> None:
        nonlocal bar
        if bar is None:
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=terminal, transient=True, redirect_stdout=False))
            bar.add_task(description)
        bar.update(bar.task_ids[0], description=description, total=total, completed=done)

    with ExitStack() as stack:
        yield advance if terminal.is_terminal else lambda *_: None
