"""Exports each of a trained rescorer's three steps."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from kinodex.encoders import rescoring, trained
from kinodex.encoders.card import CARD_FILE
from kinodex.encoders.model import Sentence
from kinodex.encoders.precision import write_graph
from kinodex.errors import KinodexError
from kinodex.methods.rescorer import Rescorer, Tensors, load_class


def load_rescorer(folder: Path) -> Rescorer:
    config = trained.read_config(folder) or {}
    if not issubclass(kind := load_class(config["method"]), Rescorer):
        raise KinodexError(f"{config['method']} is not a rescorer. Derive it from kinodex.Rescorer.")
    network = kind(config["width"], **config["settings"])
    network.load_state_dict(trained.read_weights(folder))
    return network.eval()


def export(checkpoint: Path, folder: Path) -> None:
    config, network = trained.read_config(checkpoint) or {}, load_rescorer(checkpoint)
    some = np.random.default_rng(0).normal(size=(3, config["width"])).astype(np.float32)
    window = rescoring.window_arrays(rescoring.Window(some, some), network.window)
    vocabulary = dict.fromkeys(config.get("vocabulary", []), 0)
    query = rescoring.query_arrays(Sentence("a dog chases a ball", some[0], some), vocabulary)
    encoded = []
    for step, given, graph in (
        (network.encode_queries, query, rescoring.QUERY_GRAPH),
        (network.encode_windows, window, rescoring.WINDOW_GRAPH),
    ):
        write_graph(_Step(network, step).eval(), given, folder / graph, freeze=True)
        encoded.append([part[0].numpy() for part in step(*(torch.tensor(each[None]) for each in given))])
    count = len(encoded[0])
    match = _Step(network, lambda *both: (network.match(both[:count], both[count:])[0],))
    write_graph(match.eval(), encoded[0] + encoded[1], folder / rescoring.MATCH_GRAPH, freeze=True)
    (folder / CARD_FILE).write_text("{}")


class _Step(nn.Module):
    def __init__(self, network: Rescorer, step: Callable[..., Tensors]) -> None:
        super().__init__()
        self.network, self._step = network, step

    def forward(self, *given: Tensor) -> Tensors:
        # Every input must reach an output, or the converter would drop it from the graph's arguments.
        first, *rest = (output.clone() for output in self._step(*given))
        return first + 0 * torch.stack([each.flatten()[0].float() for each in given]).sum(), *rest
