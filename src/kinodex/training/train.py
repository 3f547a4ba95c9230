"""The whole of `train`."""

import json
import logging
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from kinodex import extras
from kinodex.errors import KinodexError
from kinodex.evaluation.arguments import checks_arguments
from kinodex.evaluation.even_frames import Progress
from kinodex.evaluation.metrics import Outcome
from kinodex.evaluation.paper_inputs import ProtocolName
from kinodex.evaluation.records import RunRecord, run_record
from kinodex.evaluation.results import claim
from kinodex.files import storage
from kinodex.files.hashes import full_digest
from kinodex.files.storage import PathLike, absolute
from kinodex.models import cache, trained
from kinodex.models.checkpoints import canonical_name

if TYPE_CHECKING:
    from kinodex.training.recipe import Product, Recipe, Request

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
    run: RunRecord
    outcomes: Mapping[str, list[Outcome]] = field(repr=False)
    """By model, how each query behind `figures` fared, so that two runs can be paired."""


@checks_arguments
def train(
    method: str,
    dataset: PathLike,
    *,
    out: PathLike | None = None,
    videos: PathLike | None = None,
    model: PathLike | None = None,
    protocol: ProtocolName = "search",
    epochs: NonNegativeInt | None = None,
    batch: PositiveInt | None = None,
    learning_rate: NonNegativeFloat | None = None,
    check_every: PositiveInt | None = None,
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

    from kinodex.training import captioned, loop, model_card
    from kinodex.training.recipe import Request

    source = absolute(dataset)
    storage.require(source)
    request = Request(
        method=method,
        protocol=protocol,
        dataset=Path(source),
        model=None if model is None else canonical_name(model),
        videos=videos,
        workspace=workspace,
        settings=settings or {},
        seed=seed,
        on_progress=on_progress,
    )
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
        plan = recipe.plan
        if not request.follows_paper:
            plan = replace(plan, batch=loop.fitting_batch(plan.batch, recipe.examples))
        plan = replace(plan, **given)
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
    record = run_record(
        model=product.config.get("base") or product.config.get("backbone") or "precomputed features",
        protocol=protocol,
        dataset=request.dataset.name,
        split=product.split,
        split_is_made_up=product.split_is_made_up,
        method=method,
        settings=dict(request.settings),
        **asdict(plan),
    )
    figures = captioned.compared(product.outcomes)
    model_card.write_card(folder, method, record | product.data, verdict, figures)
    model_card.write_curves(folder, history)
    trained.save(folder, product.config | _saved_towers(folder, product) | {"run": record}, product.weights)
    lock.release()
    for leftover in (loop.STATE_FILE, RUN_FILE, f"{RUN_FILE}.lock"):
        (folder / leftover).unlink(missing_ok=True)
    if ":" in method:
        # Exported while its module is known to be at hand.
        cache.prepare(str(folder), "rescorer", import_path=_home_of(method))
    return Training(
        folder=str(folder),
        steps=len(history.losses),
        best_step=step,
        validation=score,
        untrained_validation=history.untrained,
        figures=figures,
        run=record,
        outcomes=product.outcomes,
    )


def _saved_towers(folder: Path, product: Product) -> trained.Config:
    """Writes the towers that were tuned with a rescorer, and gives what its config must then say."""
    from kinodex.models.dual_encoder.export_towers import fingerprint

    if product.towers is None:
        return {}
    inner = folder / trained.OWN_TOWERS
    inner.mkdir(exist_ok=True)
    trained.save(inner, *product.towers)
    return {"base": trained.OWN_TOWERS, "encoder": fingerprint(inner)}


def _home_of(method: str) -> str:
    """The folder from which its top package is imported."""
    module, _, _ = method.partition(":")
    top = sys.modules[module.partition(".")[0]]
    return os.path.dirname(next(iter(getattr(top, "__path__", [top.__file__]))))


def _recipe(request: Request) -> Recipe:
    from kinodex.methods.rescorer import rescorer_class
    from kinodex.training import dml, hanet, narvid, rescorers, tempme

    own: dict[str, Callable[[Request], Recipe]] = {
        "dml": dml.DmlRecipe,
        "hanet": hanet.HANetRecipe,
        "narvid": narvid.PaperNarVidRecipe if request.follows_paper else narvid.NarVidRecipe,
        "tempme": tempme.tempme_recipe,
    }
    if request.method in own:
        return own[request.method](request)
    if ":" not in request.method:
        raise KinodexError(f"There is no method {request.method!r}. Choose tempme, narvid, hanet, dml or module:Class.")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    return rescorers.RescorerRecipe(request, rescorer_class(request.method))


def _claim(folder: Path, request: Request, given: Mapping[str, Any], processes: int) -> FileLock:
    """A folder with a state in it belongs to the run that left it."""
    from kinodex.evaluation.layouts import main_file
    from kinodex.training.loop import STATE_FILE

    table = main_file(request.dataset)
    asked = {
        "method": request.method,
        "protocol": request.protocol,
        "dataset": request.dataset,
        "model": request.model,
        "videos": request.videos,
        "table": table and table.is_file() and full_digest(table).hex(),
        "processes": processes,
    }
    run = json.dumps(asked | dict(given) | dict(request.settings), default=str, sort_keys=True, indent=1)
    claim(folder, RUN_FILE)
    lock = FileLock(folder / f"{RUN_FILE}.lock")
    try:
        lock.acquire(timeout=0)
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
