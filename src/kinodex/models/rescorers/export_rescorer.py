"""Exports each of a trained rescorer's three steps."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from kinodex.arrays import Floats
from kinodex.errors import KinodexError
from kinodex.methods.rescorer import Rescorer, Tensors, rescorer_class
from kinodex.models import trained
from kinodex.models.card import CARD_FILE
from kinodex.models.encoder import Sentence
from kinodex.models.openvino.cpu import Arrays, CpuGraph, unit
from kinodex.models.openvino.precision import save
from kinodex.models.openvino.tracing import traced
from kinodex.models.rescorers import rescoring


def load_rescorer(folder: Path) -> Rescorer:
    config = trained.read_config(folder) or {}
    kind = rescorer_class(config["method"])
    network = kind(config["width"], **config["settings"])
    network.load_state_dict(trained.read_weights(folder))
    return network.eval()


@torch.no_grad()
def export(checkpoint: Path, folder: Path) -> None:
    config = trained.read_config(checkpoint) or {}
    network = load_rescorer(checkpoint)
    query, window = _example(config, "a dog chases a ball", 3)
    asked = _in_torch(network.encode_queries, query)
    shown = _in_torch(network.encode_windows, window)

    def match(*both: Tensor) -> Tensors:
        return (network.match(both[: len(asked)], both[len(asked) :])[0],)

    steps: dict[str, tuple[Callable[..., Tensors], Arrays]] = {
        rescoring.QUERY_GRAPH: (network.encode_queries, query),
        rescoring.WINDOW_GRAPH: (network.encode_windows, window),
        rescoring.MATCH_GRAPH: (match, [*asked, *shown]),
    }
    for name, (step, given) in steps.items():
        graph = traced(_TracedStep(network, step).eval(), given)
        save(graph, folder / name)

    def views(run: Callable[[str, Arrays], Arrays]) -> Floats:
        query, window = _example(config, "two men carry a red box up the stairs", 5)
        encoded = [*run(rescoring.QUERY_GRAPH, query), *run(rescoring.WINDOW_GRAPH, window)]
        return run(rescoring.MATCH_GRAPH, encoded)[0]

    # The converter mistranslates a few operations without a word.
    exported = views(lambda name, given: CpuGraph(folder / name, "f32")([given])[0])
    expected = views(lambda name, given: _in_torch(steps[name][0], given))
    if not np.allclose(exported, expected, rtol=1e-2, atol=1e-3):
        raise KinodexError("its exported scores differ from torch's, so one of its operations must be rewritten")
    (folder / CARD_FILE).write_text("{}")


def _example(config: trained.Config, text: str, length: int) -> tuple[Arrays, Arrays]:
    """A query and a window."""
    tokens, frames, captions = unit(np.random.default_rng(length).normal(size=(3, length, config["width"])))
    sentence = Sentence(text=text, vector=tokens[-1], tokens=tokens)
    (query,) = rescoring.QueryReader(config)([sentence])
    return query, rescoring.window_arrays(rescoring.Window(frames, captions), config["window"])


def _in_torch(step: Callable[..., Tensors], given: Arrays) -> Arrays:
    return [output[0].numpy() for output in step(*(torch.tensor(each[None]) for each in given))]


class _TracedStep(nn.Module):
    def __init__(self, network: Rescorer, step: Callable[..., Tensors]) -> None:
        super().__init__()
        self.network = network
        self._step = step

    def forward(self, *given: Tensor) -> Tensors:
        # Every input must reach an output, or the converter would drop it from the graph's arguments.
        first, *rest = (output.clone() for output in self._step(*given))
        nothing = 0 * torch.stack([each.flatten()[0].float() for each in given]).sum()
        return first + nothing, *rest
