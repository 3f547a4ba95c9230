"""Exports each of a trained rescorer's three steps."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from kinodex.arrays import Floats
from kinodex.errors import KinodexError
from kinodex.methods.rescorer import Rescorer, Tensors, load_class
from kinodex.models import trained
from kinodex.models.card import CARD_FILE
from kinodex.models.model import Sentence
from kinodex.models.openvino.cpu import Arrays, CpuGraph, unit
from kinodex.models.openvino.precision import save
from kinodex.models.openvino.tracing import traced
from kinodex.models.rescorers import rescoring


def load_rescorer(folder: Path) -> Rescorer:
    config = trained.read_config(folder) or {}
    if not issubclass(kind := load_class(config["method"]), Rescorer):
        raise KinodexError(f"{config['method']} is not a rescorer. Derive it from kinodex.Rescorer.")
    network = kind(config["width"], **config["settings"])
    network.load_state_dict(trained.read_weights(folder))
    return network.eval()


@torch.no_grad()
def export(checkpoint: Path, folder: Path) -> None:
    config, network = trained.read_config(checkpoint) or {}, load_rescorer(checkpoint)
    query, window = _example(config, "a dog chases a ball", 3)
    asked, shown = _in_torch(network.encode_queries, query), _in_torch(network.encode_windows, window)

    def match(*both: Tensor) -> Tensors:
        return (network.match(both[: len(asked)], both[len(asked) :])[0],)

    steps: dict[str, tuple[Callable[..., Tensors], Arrays]] = {
        rescoring.QUERY_GRAPH: (network.encode_queries, query),
        rescoring.WINDOW_GRAPH: (network.encode_windows, window),
        rescoring.MATCH_GRAPH: (match, [*asked, *shown]),
    }
    for name, (step, given) in steps.items():
        save(traced(_Step(network, step).eval(), given, freeze=True), folder / name)

    def views(run: Callable[[str, Arrays], Arrays]) -> Floats:
        query, window = _example(config, "two men carry a red box up the stairs", 5)
        return run(rescoring.MATCH_GRAPH, [*run(rescoring.QUERY_GRAPH, query), *run(rescoring.WINDOW_GRAPH, window)])[0]

    # The converter mistranslates a few operations without a word, and a trace may hold to its example.
    exported = views(lambda name, given: CpuGraph(folder / name, "f32")([given])[0])
    if not np.allclose(exported, views(lambda name, given: _in_torch(steps[name][0], given)), rtol=1e-2, atol=1e-3):
        raise KinodexError("its exported scores differ from torch's, so one of its operations must be rewritten")
    (folder / CARD_FILE).write_text("{}")


def _example(config: trained.Config, text: str, length: int) -> tuple[Arrays, Arrays]:
    """A query and a window."""
    tokens, frames, captions = unit(np.random.default_rng(length).normal(size=(3, length, config["width"])))
    vocabulary = {word: number for number, word in enumerate(config.get("vocabulary", []))}
    query = rescoring.query_arrays(Sentence(text, tokens[-1], tokens), vocabulary)
    return query, rescoring.window_arrays(rescoring.Window(frames, captions), config["window"])


def _in_torch(step: Callable[..., Tensors], given: Arrays) -> Arrays:
    return [output[0].numpy() for output in step(*(torch.tensor(each[None]) for each in given))]


class _Step(nn.Module):
    def __init__(self, network: Rescorer, step: Callable[..., Tensors]) -> None:
        super().__init__()
        self.network, self._step = network, step

    def forward(self, *given: Tensor) -> Tensors:
        # Every input must reach an output, or the converter would drop it from the graph's arguments.
        first, *rest = (output.clone() for output in self._step(*given))
        return first + 0 * torch.stack([each.flatten()[0].float() for each in given]).sum(), *rest
