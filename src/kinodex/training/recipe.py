"""What the loop needs to know of a method."""

import inspect
import json
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_type_hints

import torch
from pydantic import TypeAdapter, ValidationError
from torch import Tensor, nn

from kinodex.errors import KinodexError
from kinodex.evaluation.even_frames import Progress
from kinodex.evaluation.metrics import Outcome
from kinodex.evaluation.paper_inputs import ProtocolName
from kinodex.evaluation.workspace import Workspace
from kinodex.files.storage import PathLike
from kinodex.models.trained import Config


@dataclass(frozen=True)
class Plan:
    """How to optimise. Each method's default is its paper's."""

    epochs: int = 5
    batch: int = 64
    learning_rate: float = 1e-4
    weight_decay: float = 0.2
    betas: tuple[float, float] = (0.9, 0.999)
    epsilon: float = 1e-6
    corrects_bias: bool = True
    """False makes AdamW into BertAdam."""
    warm_up: float | None = 0.1
    """The share of steps before a cosine decay begins. None keeps the rate constant."""
    largest_gradient: float | None = 1.0
    patience: int | None = None
    """How many checks may pass without a better one."""
    check_every: int | None = None
    """Steps between checks on the validation split, which otherwise come after each epoch."""
    seed: int = 0


@dataclass(frozen=True)
class Request:
    """What the user gave."""

    method: str
    protocol: ProtocolName
    dataset: Path
    model: str | None
    videos: PathLike | None
    workspace: PathLike | None
    settings: Mapping[str, Any]
    seed: int
    on_progress: Progress

    @property
    def follows_paper(self) -> bool:
        return self.protocol == "paper"

    def workspace_for(self, source: Path, model: str, *, is_plain: bool, most_tokens: int | None = None) -> Workspace:
        return Workspace(
            source,
            model,
            folder=self.workspace,
            on_progress=self.on_progress,
            is_plain=is_plain,
            most_tokens=most_tokens,
        )


@dataclass
class Product:
    config: Config
    weights: dict[str, Tensor]
    outcomes: Mapping[str, list[Outcome]]
    """On the test split, by model, such as `untrained` or `trained`."""
    split: str
    """How the data was split, in words."""
    split_is_made_up: bool
    data: dict[str, Any] = field(default_factory=dict)
    towers: tuple[Config, dict[str, Tensor]] | None = None
    """Those that were tuned with a rescorer, as `train tempme` would store them."""


class Recipe(nn.Module):
    """A method with its data. `__init__` only checks the request, so that mistakes show before any long work."""

    plan = Plan()
    measure = "the sum of recalls"
    examples: int
    """How many there are to train on, once prepared."""
    mixed_precision: Callable[[], AbstractContextManager[object]]
    """What the loop runs `forward` in, for checks that can bear it too."""

    def prepare(self) -> None:
        """Read the videos, cache whatever is frozen, and build the network."""
        raise NotImplementedError

    def forward(self, batch: Tensor) -> Tensor:
        """The loss of the examples with these numbers. Every process is given the same: see `my_share`."""
        raise NotImplementedError

    def haste(self, weight: str, steps: int) -> float:
        """How many times the learning rate this weight gets, in a run of so many steps."""
        return 1.0

    def validate(self) -> float:
        """Higher is better."""
        raise NotImplementedError

    def untrained(self) -> float:
        """What `validate` has to beat."""
        return self.validate()

    def finish(self) -> Product:
        """Called once, with the best checkpoint loaded."""
        raise NotImplementedError

    def close(self) -> None:
        pass

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


def my_share(batch: Tensor) -> Tensor:
    """This process's part of a batch, which the loop has made divisible."""
    if not torch.distributed.is_initialized():
        return batch
    return batch.chunk(torch.distributed.get_world_size())[torch.distributed.get_rank()]


def from_everyone(mine: Tensor) -> Tensor:
    """Every process's results for its share, in the batch's order and with gradients, so that all are negatives."""
    if not torch.distributed.is_initialized():
        return mine
    shares = [mine.new_empty(mine.shape) for _ in range(torch.distributed.get_world_size())]
    torch.distributed.all_gather(shares, mine.detach().contiguous())
    # Each process answers for its own share alone, and the processes' gradients are averaged rather than added.
    shares[torch.distributed.get_rank()] = mine.detach() + len(shares) * (mine - mine.detach())
    return torch.cat(shares)


def split_settings(settings: Mapping[str, Any], *takers: Callable[..., Any]) -> list[dict[str, Any]]:
    """For each of `takers`, the settings that are its keywords with defaults, as the types that it declares."""
    found: list[dict[str, Any]] = []
    offered: list[str] = []
    for taker in takers:
        hints = get_type_hints(taker.__init__ if isinstance(taker, type) else taker)  # type: ignore[misc]
        kinds = {
            name: hints.get(name, type(parameter.default))
            for name, parameter in inspect.signature(taker).parameters.items()
            if parameter.default is not parameter.empty
        }
        offered += kinds
        found.append({name: _typed(name, value, kinds[name]) for name, value in settings.items() if name in kinds})
    for name in settings:
        if name not in offered:
            raise KinodexError(f"There is no setting {name!r}. Choose from {', '.join(offered)}.")
    return found


def _typed(name: str, value: Any, kind: Any) -> Any:
    try:
        if isinstance(value, str) and (value.startswith("[") or value == "null"):
            value = json.loads(value)
        return TypeAdapter(kind).validate_python(value)
    except ValueError as error:
        reason = error.errors()[0]["msg"] if isinstance(error, ValidationError) else "It is not JSON"
        raise KinodexError(f"The setting {name} cannot be {value!r}. {reason}.") from error
