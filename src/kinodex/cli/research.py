"""`kinodex eval` and `kinodex train`. Neither touches a library."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import typer

from kinodex.cli.options import Context, JsonOption, LibraryOption, wants_json
from kinodex.cli.output import print_json, progress_bar, say, show
from kinodex.errors import KinodexError
from kinodex.media.types import EFFORTS, EffortName
from kinodex.models import DEFAULT_MODEL
from kinodex.text import counted


def _folder(description: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="FOLDER", description=description)


VideosOption = Annotated[str | None, _folder("Where the videos are, if not beside the annotations.")]
WorkspaceOption = Annotated[str | None, _folder("Where to keep the index and features, if not in the cache.")]
ProtocolOption = Annotated[
    Literal["search", "paper"],
    typer.Option(metavar="NAME", description="search does as `kinodex search` does; paper follows the method's paper."),
]


def evaluate(
    context: Context,
    dataset: Annotated[
        str,
        typer.Argument(
            metavar="DATASET", description="A table of `video` and `caption`, or a public set's file or folder."
        ),
    ],
    videos: VideosOption = None,
    model: Annotated[
        str, typer.Option(metavar="ID_OR_FOLDER", description="A checkpoint, or what `train` wrote.")
    ] = DEFAULT_MODEL,
    split: Annotated[
        Literal["train", "validation", "test", "all"] | None,
        typer.Option(
            metavar="NAME", description="train, validation, test or all. The default is test, if the set has one."
        ),
    ] = None,
    all_captions: Annotated[
        bool,
        typer.Option("--all-captions", description="Search for every caption, not only each video's official one."),
    ] = False,
    protocol: ProtocolOption = "search",
    frames: Annotated[
        int | None,
        typer.Option(
            ge=1, le=512, metavar="N", description="Frames of each video for --protocol paper; 12 for most sets."
        ),
    ] = None,
    pooling: Annotated[
        Literal["mean", "weighted", "search"],
        typer.Option(
            metavar="NAME", description="How --protocol paper joins frames: mean, weighted by the query, or search."
        ),
    ] = "mean",
    fusion: Annotated[
        Literal["early", "late"],
        typer.Option(metavar="NAME", description="When --protocol paper joins a DML model's frames: early or late."),
    ] = "early",
    effort: Annotated[
        EffortName | None, typer.Option(metavar="NAME", description=f"As for `index`: {', '.join(EFFORTS)}.")
    ] = None,
    speech: Annotated[bool, typer.Option("--speech", description="Search what is said, too.")] = False,
    narration: Annotated[
        str | None, typer.Option(metavar="FILE", description="Frame captions in NarVid's format.")
    ] = None,
    out: Annotated[str | None, _folder("Write TREC files, and a page of the worst failures.")] = None,
    against: Annotated[
        list[str] | None, _folder("Another run's --out, to test the difference from. Repeat it for a table.")
    ] = None,
    form: Annotated[
        Literal["text", "markdown", "latex"] | None,
        typer.Option(
            "--format", metavar="NAME", description="Print one table of all the runs: text, markdown or latex."
        ),
    ] = None,
    workspace: WorkspaceOption = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure how well search finds captioned videos and moments, or how well `copies` finds copies.

    Example: kinodex eval captions.csv --videos clips --out results
    """
    from kinodex.evaluation.evaluate import evaluate

    as_json = wants_json(context, as_json)
    if as_json and form:
        raise KinodexError("--format and --json each say how to print. Give one.")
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
            fusion=fusion,
            effort=effort,
            speech=speech,
            narration=narration,
            out=out,
            against=against,
            workspace=workspace,
            on_progress=advance,
        )
    if as_json:
        print_json(lines)
    elif form or len(against or []) > 1:
        _show_table(lines, out or "this run", form or "text")
    else:
        _show_figures(lines)
    if out:
        say(f"Wrote the results to {out}. Open report.html there to see the worst failures.")


def train(
    context: Context,
    method: Annotated[
        str, typer.Argument(metavar="METHOD", description="tempme, narvid, hanet, dml, or your own as module:Class.")
    ],
    dataset: Annotated[
        str,
        typer.Argument(
            metavar="DATASET", description="As for `eval`. For tempme and dml, a folder of videos serves too."
        ),
    ],
    out: Annotated[str | None, _folder("Where to write the model. The default is METHOD-model.")] = None,
    videos: VideosOption = None,
    model: Annotated[
        str | None, typer.Option(metavar="ID_OR_FOLDER", description="The checkpoint to start from.")
    ] = None,
    protocol: ProtocolOption = "search",
    epochs: Annotated[
        int | None, typer.Option(ge=0, metavar="N", description="Passes over the data. The default is the paper's.")
    ] = None,
    batch: Annotated[
        int | None, typer.Option(ge=2, metavar="N", description="Examples in each step. The default is the paper's.")
    ] = None,
    learning_rate: Annotated[
        float | None, typer.Option(ge=0, metavar="RATE", description="The default is the paper's.")
    ] = None,
    check_every: Annotated[
        int | None, typer.Option(ge=1, metavar="STEPS", description="How often to validate. The default is each epoch.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", description="The same seed gives the same model.")] = 0,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", description="One of the method's settings. Repeat it."),
    ] = None,
    workspace: WorkspaceOption = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a model, and test it on videos that it has not seen. Run it again to go on after a stop.

    Example: kinodex train narvid captions.csv --set narration=false --out my-model
    """
    from kinodex.training.train import train

    as_json = wants_json(context, as_json)
    named = dict(map(_name_and_value, settings or []))
    with progress_bar() as advance:
        done = train(
            method,
            dataset,
            out=out,
            videos=videos,
            model=model,
            protocol=protocol,
            epochs=epochs,
            batch=batch,
            learning_rate=learning_rate,
            check_every=check_every,
            seed=seed,
            settings=named,
            workspace=workspace,
            on_progress=advance,
        )
    if done is None:
        return
    if as_json:
        print_json([{name: value for name, value in vars(done).items() if name != "outcomes"}])
    else:
        _show_figures(done.figures)
    say(f"Wrote {done.folder}.")


def _name_and_value(setting: str) -> tuple[str, str]:
    name, equals, value = setting.partition("=")
    if not equals:
        raise KinodexError(f"Cannot read the setting {setting!r}. Write it as NAME=VALUE.")
    return name.strip().replace("-", "_"), value


def _show_table(lines: Sequence[Mapping[str, Any]], name: str, form: Literal["text", "markdown", "latex"]) -> None:
    from kinodex.evaluation.figure_tables import figure_table

    rows = []
    for line in lines:
        rows += line.get("others", [])
        rows.append({key: value for key, value in line.items() if key != "against"} | {"model": name})
    for row in figure_table(rows, form, f"Lead of {name}, with its 95% interval"):
        show(row)


def _show_figures(lines: Sequence[Mapping[str, Any]]) -> None:
    from kinodex.evaluation.figure_tables import change_text

    # Training gives a line for each model, and those of one task belong together.
    for line in sorted(lines, key=lambda line: line["task"] if "model" in line else ""):
        title = f"{line['task']} {line.get('model', '')}".strip()
        counts = f"{line['queries']:,} queries, {line['gallery']:,} candidates"
        if line.get("missing"):
            counts += f", {counted(line['missing'], 'video')} missing"
        show((title, "bold"), (counts, "dim"))
        for name, value in line.items():
            if isinstance(value, float):
                interval = line["intervals"].get(name)
                spread = "({:.1f} to {:.1f})".format(*interval) if interval else ""
                change = change_text(line["against"][name]) if name in line.get("against", {}) else ""
                show(f"  {name:11}", (f"{value:6.1f}", "cyan"), (f"{spread:18}", "dim"), change)
