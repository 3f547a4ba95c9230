"""`kinodex eval` and `kinodex train`. Neither touches a library."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import typer

from kinodex.cli.options import Context, JsonOption, LibraryOption, wants_json
from kinodex.cli.output import print_json, progress_bar, say, show
from kinodex.errors import KinodexError
from kinodex.media.types import EffortName
from kinodex.models import DEFAULT_MODEL


def _folder(description: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="FOLDER", help=description)


VideosOption = Annotated[str | None, _folder("Where the videos are, if not beside the annotations.")]
WorkspaceOption = Annotated[str | None, _folder("Where to keep the index and features, if not in the cache.")]


def evaluate(
    context: Context,
    dataset: Annotated[str, typer.Argument(help="A table of `video` and `caption`, or a public set's file or folder.")],
    videos: VideosOption = None,
    model: Annotated[
        str, typer.Option(metavar="ID_OR_FOLDER", help="A checkpoint, or what `train` wrote.")
    ] = DEFAULT_MODEL,
    split: Annotated[
        Literal["train", "validation", "test", "all"] | None, typer.Option(help="Test, if there is one.")
    ] = None,
    all_captions: Annotated[bool, typer.Option("--all-captions", help="Not only each video's official one.")] = False,
    protocol: Annotated[
        Literal["search", "paper"], typer.Option(help="What `search` does, or fixed frames.")
    ] = "search",
    frames: Annotated[
        int | None, typer.Option(min=1, max=512, help="For the paper protocol; 12 for most sets.")
    ] = None,
    pooling: Annotated[Literal["mean", "weighted"], typer.Option(help="For the paper protocol.")] = "mean",
    effort: EffortName | None = None,
    speech: Annotated[bool, typer.Option("--speech", help="Search what is said, too.")] = False,
    narration: Annotated[str | None, typer.Option(metavar="FILE", help="Frame captions in NarVid's format.")] = None,
    out: Annotated[str | None, _folder("Write TREC files, and a page of the worst failures.")] = None,
    against: Annotated[str | None, _folder("Another run's --out, to test the difference from.")] = None,
    workspace: WorkspaceOption = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure retrieval on captioned videos, or on a benchmark of copies."""
    from kinodex.evaluation.evaluate import evaluate

    as_json = wants_json(context, as_json)
    with progress_bar() as advance:
        lines = evaluate(
            dataset,
            videos=videos,
            model=model,
            split=split,
            all_captions=all_captions,
            protocol=protocol,
            frames=frames,
            pooling=pooling,
            effort=effort,
            speech=speech,
            narration=narration,
            out=out,
            against=against,
            workspace=workspace,
            on_progress=advance,
        )
    print_json(lines) if as_json else _show_figures(lines)
    if out:
        say(f"Wrote report.html and the TREC files to {out}.")


def train(
    context: Context,
    method: Annotated[str, typer.Argument(help="tempme, narvid, hanet, dml, or your own as module:Class.")],
    dataset: Annotated[str, typer.Argument(help="As for `eval`. For tempme and dml, a folder of videos serves too.")],
    out: Annotated[str | None, _folder("For the model; METHOD-model unless given.")] = None,
    videos: VideosOption = None,
    model: Annotated[str | None, typer.Option(metavar="ID_OR_FOLDER", help="The checkpoint to start from.")] = None,
    epochs: Annotated[int | None, typer.Option(min=0)] = None,
    batch: Annotated[int | None, typer.Option(min=2)] = None,
    learning_rate: Annotated[float | None, typer.Option(min=0)] = None,
    check_every: Annotated[int | None, typer.Option(min=1, metavar="STEPS", help="Each epoch unless given.")] = None,
    seed: int = 0,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A method's setting.")
    ] = None,
    workspace: WorkspaceOption = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a model, and test it on videos that it has not seen. Run it again to go on after a stop."""
    from kinodex.training.train import train

    as_json = wants_json(context, as_json)
    if odd := next((setting for setting in settings or [] if "=" not in setting), None):
        raise KinodexError(f"Cannot read the setting {odd!r}. Write it as NAME=VALUE.")
    named = (setting.partition("=") for setting in settings or [])
    with progress_bar() as advance:
        done = train(
            method,
            dataset,
            out=out,
            videos=videos,
            model=model,
            epochs=epochs,
            batch=batch,
            learning_rate=learning_rate,
            check_every=check_every,
            seed=seed,
            settings={name.strip().replace("-", "_"): value for name, _, value in named},
            workspace=workspace,
            on_progress=advance,
        )
    if done:
        print_json([done]) if as_json else _show_figures(done.figures)
        say(f"Wrote {done.folder}.")


def _show_figures(lines: Sequence[Mapping[str, Any]]) -> None:
    for line in sorted(lines, key=lambda line: line["task"] if "model" in line else ""):
        missing = f", {line['missing']:,} videos missing" if line.get("missing") else ""
        counts = f"{line['queries']:,} queries, {line['gallery']:,} candidates{missing}"
        show((" ".join([line["task"], line.get("model", "")]).strip(), "bold"), (counts, "dim"))
        for name, value in line.items():
            if isinstance(value, float):
                interval, change = line["intervals"].get(name), line.get("against", {}).get(name)
                paired = change and "{:+.1f} ({:+.1f} to {:+.1f}, p {:.3f})".format(
                    change["difference"], *change["interval"], change["p"]
                )
                spread = "({:.1f} to {:.1f})".format(*interval) if interval else ""
                show(f"  {name:11}", (f"{value:6.1f}", "cyan"), (f"{spread:18}", "dim"), paired or "")
