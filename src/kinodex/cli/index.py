"""`kinodex index`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from kinodex.cli.options import Context, JsonOption, LibraryOption, PathsArgument, begin
from kinodex.cli.output import print_json, progress_bar, say
from kinodex.errors import LibraryBusyError
from kinodex.files import storage
from kinodex.files.storage import absolute
from kinodex.indexing.report import IndexReport
from kinodex.library import Library
from kinodex.media.types import EffortName
from kinodex.models import PROMPTS
from kinodex.store.database import UnwritableError
from kinodex.text import clock, counted


def index(
    context: Context,
    paths: PathsArgument = None,
    effort: Annotated[EffortName | None, typer.Option(help="Speed against recall; balanced unless given.")] = None,
    model: Annotated[
        str | None, typer.Option(metavar="ID_OR_FOLDER", help="A checkpoint, or what `train` wrote.")
    ] = None,
    speech: Annotated[bool, typer.Option("--speech", help="Transcribe what is said, with Whisper.")] = False,
    speech_model: Annotated[str | None, typer.Option(metavar="ID_OR_FOLDER", help="Another Whisper.")] = None,
    narrate: Annotated[bool, typer.Option("--narrate", help="Caption the frames, for NarVid and `describe`.")] = False,
    captioner: Annotated[
        str | None, typer.Option(metavar="ID_OR_FOLDER", help="Another vision-language model.")
    ] = None,
    prompt: Annotated[str | None, typer.Option(metavar="|".join(PROMPTS), help="What the captioner is asked.")] = None,
    narration: Annotated[str | None, typer.Option(metavar="FILE", help="Import captions in NarVid's format.")] = None,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Decode and encode on this Ray cluster.")] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep running, and index footage as it arrives.")] = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Index what is new or changed. With no PATH, look again at everything indexed before."""
    opened, as_json = begin(context, library, as_json)
    options: dict[str, Any] = {"effort": effort, "speech": speech_model or speech, "ray": ray}
    options |= {"narrate": captioner or narrate or bool(prompt), "prompt": prompt}
    with _indexing_bar() as on_progress:
        report = opened.index(*paths or [], **options, model=model, narration=narration, on_progress=on_progress)
    summarise(report, as_json=as_json)
    if watch:
        say("Watching for new footage. Press Ctrl-C to stop.")
        told = set(report.problems)
        for report in opened.watch(*paths or [], **options):
            report.problems = [problem for problem in report.problems if problem not in told]
            told.update(report.problems)
            if report.has_news:
                summarise(report, as_json=as_json)


def index_first(library: Library, paths: list[str]) -> None:
    """For commands that index what is new below their paths before they answer."""
    present = [path for path in paths if path and storage.exists(absolute(path))]
    if absent := [path for path in paths if path not in present]:
        # This refuses a path that the library does not know. One that is offline is used as it stands.
        library.status(absent)
    try:
        with _indexing_bar() as on_progress:
            report = library.index(present, on_progress=on_progress)
    except LibraryBusyError:
        say("Another process is indexing. Using what is ready.", "yellow")
    except UnwritableError:
        if library.model_name is None:
            raise
        say(f"The library {library.folder} is read-only or its disk is full. Using what is indexed already.", "yellow")
    else:
        if report.has_news:
            summarise(report)


@contextmanager
def _indexing_bar() -> Iterator[Callable[[IndexReport], None]]:
    with progress_bar() as advance:
        yield lambda report: advance(
            f"{report.stage}: {counted(report.indexed, 'new file')}, {clock(report.footage_seconds)} of footage",
            report.stage_done,
            report.stage_total,
        )


def summarise(report: IndexReport, *, as_json: bool = False) -> None:
    for problem in report.problems:
        say(f"{problem.state}: {problem.path}: {problem.reason}", "yellow")
    parts = [f"Indexed {counted(report.indexed, 'file')} in {report.elapsed_seconds:.1f} s"]
    if report.footage_seconds:
        parts[0] += f" ({clock(report.footage_seconds)} of footage, {counted(report.frames_encoded, 'frame')} encoded)"
    left_out = sum(problem.state in ("skipped", "failed") for problem in report.problems)
    others = {"moved or copied": report.recognised, "unchanged": report.unchanged, "left out": left_out}
    parts += [f"{clock(report.sound_seconds)} of sound transcribed"] if report.sound_seconds else []
    parts += [f"{counted(report.frames_captioned, 'frame')} captioned"] if report.frames_captioned else []
    parts += [f"{counted(report.subtitle_files, 'subtitle file')} read"] if report.subtitle_files else []
    say("; ".join(parts + [f"{count:,} {what}" for what, count in others.items() if count]) + ".")
    if as_json:
        print_json([report])
