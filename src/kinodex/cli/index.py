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
from kinodex.media.types import EFFORTS, EffortName
from kinodex.models import PROMPTS
from kinodex.store.database import UnwritableError
from kinodex.text import clock, counted

_MOST_KINDS = 20
_MOST_PATHS = 5


def index(
    context: Context,
    paths: PathsArgument = None,
    effort: Annotated[
        EffortName | None,
        typer.Option(metavar="|".join(EFFORTS), description="How closely to look; balanced unless given."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="ID_OR_FOLDER", description="A checkpoint, or what `train` wrote.")
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", description="Leave out what matches, as in .gitignore, now and in later runs."),
    ] = None,
    speech: Annotated[bool, typer.Option("--speech", description="Transcribe what is said, with Whisper.")] = False,
    speech_model: Annotated[str | None, typer.Option(metavar="ID_OR_FOLDER", description="Another Whisper.")] = None,
    narrate: Annotated[
        bool, typer.Option("--narrate", description="Caption the frames, for NarVid and `describe`.")
    ] = False,
    captioner: Annotated[
        str | None, typer.Option(metavar="ID_OR_FOLDER", description="Another vision-language model.")
    ] = None,
    prompt: Annotated[
        str | None, typer.Option(metavar="|".join(PROMPTS), description="What the captioner is asked.")
    ] = None,
    narration: Annotated[
        str | None, typer.Option(metavar="FILE", description="Import captions in NarVid's format.")
    ] = None,
    screen_text: Annotated[
        bool, typer.Option("--screen-text", description="Read what is written in the picture: captions, signs, slides.")
    ] = False,
    faces: Annotated[
        bool, typer.Option("--faces", description="Find and group faces, for `people` and --person.")
    ] = False,
    without: Annotated[
        list[str] | None,
        typer.Option(
            metavar="STAGE", description="Stop giving new footage here speech, narrate, screen-text or faces."
        ),
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", description="Decode and encode on this Ray cluster.")
    ] = None,
    watch: Annotated[
        bool, typer.Option("--watch", description="Keep running, and index footage as it arrives.")
    ] = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Index what is new or changed. With no PATH, look again at everything indexed before.

    Example: kinodex index ~/Videos --exclude private/ --speech
    """
    opened, as_json = begin(context, library, as_json)
    options: dict[str, Any] = {
        "effort": effort,
        "speech": speech_model or speech,
        "narrate": captioner or narrate or bool(prompt),
        "prompt": prompt,
        "screen_text": screen_text,
        "faces": faces,
        "without": without or [],
        "ray": ray,
    }
    paths = paths or []
    with _indexing_bar() as on_progress:
        report = opened.index(
            *paths, **options, exclude=exclude or [], model=model, narration=narration, on_progress=on_progress
        )
    summarise(report, as_json=as_json)
    if watch:
        say("Watching for new footage. Press Ctrl-C to stop.")
        told = set(report.problems)
        kept = [path for path in paths if absolute(path) not in report.excluded]
        for report in opened.watch(*kept, **options):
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
        yield lambda report: advance(_progress(report), report.stage_done, report.stage_total)


def _progress(report: IndexReport) -> str:
    if report.stage == "Indexing":
        footage = f"{clock(report.stage_done)} of about {clock(report.stage_total)} of footage"
        return f"Indexing: {counted(report.indexed, 'new file')}, {footage}"
    if report.stage_total:
        read = f", {clock(report.stage_seconds)} read" if report.stage_seconds else ""
        return f"{report.stage}: {report.stage_done:,} of {report.stage_total:,}{read}"
    return f"{report.stage}: {counted(report.stage_done, 'file')}"


def summarise(report: IndexReport, *, as_json: bool = False) -> None:
    for problem in report.problems:
        say(f"{problem.state}: {problem.path}: {problem.reason}", "yellow")
    if report.passed_over:
        kinds = [f"{count:,} {suffix or 'without an extension'}" for suffix, count in report.passed_over.items()]
        say(f"Passed over, as not video: {_some_of(kinds, _MOST_KINDS)}.")
    if report.excluded:
        say(f"Excluded: {_some_of(report.excluded, _MOST_PATHS)}.")
    if report.offline:
        say(f"Not there, and so not looked at: {_some_of(report.offline, _MOST_PATHS)}.", "yellow")
    if report.withdrawn:
        say(
            f"No longer searched, being excluded: {counted(report.withdrawn, 'file')}. `kinodex prune` frees the space."
        )
    work = "; ".join(_work_done(report)) or "nothing new"
    left_out = sum(problem.state in ("skipped", "failed") for problem in report.problems)
    others = {"moved or copied": report.recognised, "unchanged": report.unchanged, "left out": left_out}
    counts = "".join(f"; {count:,} {what}" for what, count in others.items() if count)
    say(f"{work[0].upper()}{work[1:]} in {report.elapsed_seconds:.1f} s{counts}.")
    if as_json:
        print_json([report])


def _work_done(report: IndexReport) -> Iterator[str]:
    if report.indexed:
        amount = f"{clock(report.footage_seconds)} of footage, {counted(report.frames_encoded, 'frame')} encoded"
        yield f"indexed {counted(report.indexed, 'file')} ({amount})"
    if report.proxies:
        yield f"paired {counted(report.proxies, 'proxy file')} with originals"
    if transcribed := report.text_tracks.get("speech"):
        yield f"transcribed {counted(transcribed, 'video')} ({clock(report.sound_seconds)} of sound)"
    if narrated := report.text_tracks.get("narration"):
        yield f"narrated {counted(narrated, 'video')} ({counted(report.frames_captioned, 'frame')} captioned)"
    if screens := report.text_tracks.get("screen_text"):
        yield f"read the text on screen in {counted(screens, 'video')}"
    if searched := report.text_tracks.get("faces"):
        yield f"looked for faces in {counted(searched, 'video')}"
    if report.subtitle_files:
        yield f"read {counted(report.subtitle_files, 'subtitle file')}"


def _some_of(things: list[str], most: int) -> str:
    rest = f", and {len(things) - most:,} more that `index --json` lists" if len(things) > most else ""
    return ", ".join(things[:most]) + rest
