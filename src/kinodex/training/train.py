"""The whole of `train`."""

import json
import logging
import os
import sys
from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from kinodex import extras
from kinodex.errors import KinodexError
from kinodex.evaluation.runs import claim
from kinodex.evaluation.workspace import Progress
from kinodex.files import storage
from kinodex.files.hashes import full_digest
from kinodex.files.storage import PathLike, absolute
from kinodex.models import cache, trained
from kinodex.models.checkpoints import canonical_name

if TYPE_CHECKING:
    from kinodex.training.recipe import Recipe, Request

RUN_FILE = "run.json"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Training:
    folder: str
    steps: int
    best_step: int
    validation: float
    untrained_validation: float
    figures: list[dict[str, Any]]
    """On the test split, a line for each task and model."""


def train(
    method: str,
    dataset: PathLike,
    *,
    out: PathLike | None = None,
    videos: PathLike | None = None,
    model: PathLike | None = None,
    epochs: int | None = None,
    batch: int | None = None,
    learning_rate: float | None = None,
    check_every: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    workspace: PathLike | None = None,
    on_progress: Progress = lambda *_: None,
) -> Training | None:
    """Train `tempme`, `narvid`, `hanet`, `dml` or `module:Class` into the folder `out`. No library is touched.

    The same call goes on from where a stopped one got to. Of several processes, all but the first return None.
    """
    extras.require("train", "train")
    import torch

    from kinodex.training import card, loop
    from kinodex.training.recipe import Request

    storage.require(source := absolute(dataset))
    base = None if model is None else canonical_name(model)
    request = Request(method, Path(source), base, videos, workspace, settings or {}, seed, on_progress)
    folder = Path(absolute(out or f"{method.rpartition(':')[2].lower()}-model"))
    given: dict[str, Any] = {
        "epochs": epochs,
        "batch": batch,
        "learning_rate": learning_rate,
        "check_every": check_every,
        "seed": seed,
    }
    given = {name: value for name, value in given.items() if value is not None}
    with closing(_recipe(request)) as recipe:
        accelerator = loop.start()
        with accelerator.main_process_first():
            lock = _claim(folder, request, given, accelerator.num_processes) if accelerator.is_main_process else None
            torch.manual_seed(seed)
            recipe.prepare()
        plan = replace(replace(recipe.plan, batch=loop.fitting_batch(recipe.plan.batch, recipe.examples)), **given)
        history = loop.fit(accelerator, recipe, plan, folder, on_progress)
        accelerator.end_training()
        if lock is None:
            return None
        with torch.no_grad():
            product = recipe.finish()
    step, score = history.best
    verdict = f"On validation, {recipe.measure} was {history.untrained:.4g} untrained and {score:.4g} at step {step}."
    if score < history.untrained:
        verdict += " Training made it worse than the untrained model."
    _log.log(logging.WARNING if score < history.untrained else logging.INFO, "%s", verdict)
    facts = {"base model": product.config.get("base") or product.config.get("backbone")} | product.data
    card.write_card(
        folder, method, facts | {"settings": dict(request.settings)} | asdict(plan), verdict, product.figures
    )
    card.write_curves(folder, history)
    trained.save(folder, product.config, product.weights)
    lock.release()
    for leftover in (loop.STATE_FILE, RUN_FILE, f"{RUN_FILE}.lock"):
        (folder / leftover).unlink(missing_ok=True)
    if ":" in method:
        # Exported while its module is known to be at hand.
        cache.prepare(str(folder), "rescorer", import_path=_home_of(method))
    return Training(str(folder), len(history.losses), step, score, history.untrained, product.figures)


def _home_of(method: str) -> str:
    """The folder from which its top package is imported."""
    top = sys.modules[method.partition(":")[0].partition(".")[0]]
    return os.path.dirname(next(iter(getattr(top, "__path__", [top.__file__]))))


def _recipe(request: "Request") -> "Recipe":
    from kinodex.methods.rescorer import Rescorer, load_class
    from kinodex.training import dml, hanet, rescorers, tempme

    own = {"dml": dml.DmlRecipe, "hanet": hanet.HANetRecipe, "tempme": tempme.tempme_recipe}
    if request.method in own:
        return own[request.method](request)
    if request.method != "narvid" and ":" not in request.method:
        raise KinodexError(f"There is no method {request.method!r}. Choose tempme, narvid, hanet, dml or module:Class.")
    if ":" in request.method and os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    if not issubclass(kind := load_class(request.method), Rescorer):
        raise KinodexError(f"{request.method} is not a rescorer. Derive it from kinodex.Rescorer.")
    return rescorers.RescorerRecipe(request, kind)


def _claim(folder: Path, request: "Request", given: Mapping[str, Any], processes: int) -> FileLock:
    """A folder with a state in it belongs to the run that left it."""
    from kinodex.evaluation.layouts import main_file
    from kinodex.training.loop import STATE_FILE

    table = main_file(request.dataset)
    asked = {"method": request.method, "dataset": request.dataset, "model": request.model, "videos": request.videos}
    asked |= {"table": table and table.is_file() and full_digest(table).hex(), "processes": processes}
    run = json.dumps(asked | dict(given) | dict(request.settings), default=str, sort_keys=True, indent=1)
    claim(folder, RUN_FILE)
    try:
        (lock := FileLock(folder / f"{RUN_FILE}.lock")).acquire(timeout=0)
    except Timeout:
        raise KinodexError(
            f"Another process is training into {folder}. Wait for it, or give --out a new folder."
        ) from None
    if (folder / STATE_FILE).exists():
        if (folder / RUN_FILE).read_text() != run:
            lock.release()
            raise KinodexError(
                f"{folder} holds a run with other settings or data. Repeat its {RUN_FILE}, or give --out a new folder."
            )
        _log.info("Going on from where the last run stopped.")
    (folder / RUN_FILE).write_text(run)
    return lock
