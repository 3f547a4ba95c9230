"""The one training loop: any device, mixed precision, checks on validation, and exact resume."""

import math
import os
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from pathlib import Path

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs
from torch import Tensor

from kinodex.errors import KinodexError
from kinodex.evaluation.even_frames import Progress
from kinodex.models.dual_encoder import gpu
from kinodex.models.openvino import cpu
from kinodex.training.recipe import Plan, Recipe

STATE_FILE = "state.pt"
_SAVE_SECONDS = 60.0
_LEAST_BATCH = 8
_LEAST_STEPS = 16


@dataclass
class History:
    untrained: float
    losses: list[float] = field(default_factory=list)
    checks: list[tuple[int, float]] = field(default_factory=list)
    """Steps done, and the validation figure then."""

    @property
    def best(self) -> tuple[int, float]:
        """The last of equals: a small validation split is soon all right, and the margins grow after that."""
        return max(reversed(self.checks), key=lambda check: check[1], default=(0, self.untrained))


def start() -> Accelerator:
    """Started by `accelerate launch` or `torchrun`, it joins the other processes."""
    device = gpu.accelerator()
    if device == "cuda":
        precision = "bf16" if torch.cuda.is_bf16_supported() else "fp16"
    else:
        precision = "bf16" if device is None and "bf16" in cpu.capabilities() else "no"
    # The other processes wait while the first reads the videos, which may take days.
    patient = InitProcessGroupKwargs("nccl" if device == "cuda" else "gloo", timeout=timedelta(days=7))
    together = [patient, DistributedDataParallelKwargs(find_unused_parameters=True)]
    return Accelerator(
        cpu=device is None,
        mixed_precision=os.environ.get("ACCELERATE_MIXED_PRECISION", precision),
        kwargs_handlers=together if int(os.environ.get("WORLD_SIZE", 1)) > 1 else [],
    )


def fitting_batch(batch: int, examples: int) -> int:
    """A paper's batch would leave a small data set only a few steps."""
    return min(batch, max(examples // _LEAST_STEPS, _LEAST_BATCH))


def fit(accelerator: Accelerator, recipe: Recipe, plan: Plan, folder: Path, on_progress: Progress) -> History:
    """Leaves the recipe with the weights that did best on validation."""
    batch = min(plan.batch, recipe.examples) // accelerator.num_processes * accelerator.num_processes
    if batch < 2:
        raise KinodexError(
            "A batch needs two examples or more, and one for each process. Add videos, or raise --batch."
        )
    per_epoch = recipe.examples // batch
    steps = plan.epochs * per_epoch
    check_every = plan.check_every or per_epoch
    recipe.mixed_precision = accelerator.autocast
    recipe.to(accelerator.device)
    wrapped, optimiser = accelerator.prepare(recipe, optimiser_for(recipe, plan, steps))

    def checked(measure: Callable[[], float]) -> float:
        recipe.eval()
        with torch.no_grad():
            score = torch.tensor([measure()], dtype=torch.float32, device=accelerator.device)
        # Every process must come to the same decision.
        return round(float(accelerator.gather(score)[0]), 4)

    if (folder / STATE_FILE).exists():
        state = torch.load(folder / STATE_FILE, map_location="cpu", weights_only=True)
        history = History(**state["history"])
        best = state["best"]
        recipe.load_state_dict(state["weights"], strict=False)
        optimiser.load_state_dict(state["optimiser"])
        if accelerator.scaler:
            accelerator.scaler.load_state_dict(state["scaler"])
    else:
        history = History(checked(recipe.untrained))
        best = _changing(recipe)
    saved_at = time.monotonic()
    order = None
    for step in range(len(history.losses), steps):
        checks_since_best = sum(done > history.best[0] for done, _ in history.checks)
        if plan.patience and checks_since_best >= plan.patience:
            break
        epoch, place = divmod(step, per_epoch)
        if order is None or place == 0:
            generator = torch.Generator().manual_seed(hash((plan.seed, epoch)))
            order = torch.randperm(recipe.examples, generator=generator)
        # Chance depends on the step alone, so a resumed run draws what an unbroken one would.
        torch.manual_seed(hash((plan.seed, step, accelerator.process_index)))
        set_rates(optimiser, plan, step, steps)
        wrapped.train()
        loss = wrapped(order[place * batch : (place + 1) * batch])
        value = loss.item()
        if not math.isfinite(value):
            raise KinodexError(f"The loss became {value} at step {step + 1}. Train again with a lower --learning-rate.")
        accelerator.backward(loss)
        if plan.largest_gradient:
            accelerator.clip_grad_norm_(recipe.parameters(), plan.largest_gradient)
        optimiser.step()
        optimiser.zero_grad()
        history.losses.append(value)
        is_due = (step + 1) % check_every == 0 or step + 1 == steps
        if is_due:
            history.checks.append((step + 1, checked(recipe.validate)))
            if history.best[0] == step + 1:
                best = _changing(recipe)
        if accelerator.is_main_process and (is_due or time.monotonic() - saved_at > _SAVE_SECONDS):
            state = {
                "history": asdict(history),
                "best": best,
                "weights": _changing(recipe),
                "optimiser": optimiser.state_dict(),
                "scaler": accelerator.scaler.state_dict() if accelerator.scaler else None,
            }
            draft = folder / f"{STATE_FILE}.draft"
            torch.save(state, draft)
            draft.replace(folder / STATE_FILE)
            saved_at = time.monotonic()
        on_progress(f"Epoch {epoch + 1}: loss {value:.3f}, best validation {history.best[1]:.4g}", step + 1, steps)
    recipe.eval()
    recipe.load_state_dict(best, strict=False)
    return history


def optimiser_for(recipe: Recipe, plan: Plan, steps: int) -> torch.optim.Optimizer:
    alike = defaultdict(list)
    for name, weight in recipe.named_parameters():
        if weight.requires_grad:
            decay = plan.weight_decay if weight.ndim > 1 else 0.0
            alike[decay, recipe.haste(name, steps)].append(weight)
    # Weights that are hurried decay no faster for it.
    groups = [
        {"params": each, "decay": decay / max(haste, 1), "haste": haste} for (decay, haste), each in alike.items()
    ]
    return torch.optim.AdamW(groups, betas=plan.betas, fused=True)


def set_rates(optimiser: torch.optim.Optimizer, plan: Plan, step: int, steps: int) -> None:
    # Without Adam's corrections for bias, a step is a corrected one with another rate and epsilon.
    first, second = (1.0 if plan.corrects_bias else 1 - beta ** (step + 1) for beta in plan.betas)
    undone = first / math.sqrt(second)
    for group in optimiser.param_groups:
        group["lr"] = plan.learning_rate * group["haste"] * _rate(plan, step, steps) * undone
        group["eps"] = plan.epsilon / math.sqrt(second)
        group["weight_decay"] = group["decay"] / undone


def _rate(plan: Plan, step: int, steps: int) -> float:
    if plan.warm_up is None:
        return 1.0
    rising = math.ceil(plan.warm_up * steps)
    if step < rising:
        return (step + 1) / rising
    return (1 + math.cos(math.pi * (step - rising) / (steps - rising))) / 2


def _changing(recipe: Recipe) -> dict[str, Tensor]:
    """A copy of all but the frozen weights."""
    frozen = {name for name, weight in recipe.named_parameters(remove_duplicate=False) if not weight.requires_grad}
    return {
        name: value.detach().to("cpu", copy=True) for name, value in recipe.state_dict().items() if name not in frozen
    }
