"""`kinodex train`."""

from typing import Annotated, Literal

import typer

from kinodex.cli.options import Context, JsonOption, LibraryOption
from kinodex.cli.output import print_json, progress_bar, say, show


def train(
    context: Context,
    method: Annotated[Literal["dml"], typer.Argument(help="What to train.")],
    dataset: Annotated[str, typer.Argument(help="A folder of unrelated videos, or a table of `video` and `copy`.")],
    out: Annotated[str, typer.Option(metavar="FOLDER", help="A new folder for the model.")] = "dml-model",
    distractors: Annotated[str | None, typer.Option(metavar="FOLDER", help="More unrelated videos.")] = None,
    backbone: Annotated[
        str, typer.Option(metavar="ID_OR_FOLDER", help="A ResNet, SigLIP or CLIP checkpoint.")
    ] = "microsoft/resnet-50",
    epochs: Annotated[int, typer.Option(min=1)] = 10,
    learning_rate: Annotated[float, typer.Option(min=0)] = 1e-4,
    seed: int = 0,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a descriptor for `copies --shortlist`, and test it on unseen videos. No library is touched."""
    from kinodex.training.dml import train_dml

    with progress_bar() as advance:
        outcome = train_dml(
            dataset,
            out,
            distractors=distractors,
            backbone=backbone,
            epochs=epochs,
            learning_rate=learning_rate,
            seed=seed,
            on_progress=advance,
        )
    figures = outcome.mean_average_precision
    if as_json or context.obj.as_json:
        print_json([outcome])
    else:
        for fusion, figure in figures.items():
            show((f"{fusion:9}", "bold"), f"mAP {figure:.3f}")
    if max(figures["early"], figures["late"]) < figures["untrained"]:
        say("Training did not beat the untrained descriptor on held-out videos.", "yellow")
    say(f"Trained on {outcome.triplets:,} triplets ({outcome.hard_triplets:,} hard), and wrote {outcome.folder}.")
