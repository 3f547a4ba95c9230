"""Int8 for the linear layers in a graph's transformer blocks, written so that OpenVINO runs them on integer kernels.

Inputs that come from a layer norm or from attention have a few channels far wider than the rest. They get a fixed step
for each channel, shared with the weights as in SmoothQuant (Xiao et al. 2023). The input of an MLP's second layer is
different: it is sparse, any neuron may fire, and a few tokens are a thousand times the others. No fixed step suits it,
so it is scaled token by token as it runs.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from openvino import Model, Node
from openvino import opset15 as ops

from kinodex.arrays import Floats
from kinodex.models.openvino.cpu import Arrays, CpuGraph
from kinodex.models.openvino.layers import floats, product

_IN_A_BLOCK = re.compile(r"encoder\.layers\.\d+\.")
_HEADROOM = 1.2
# GELU never falls below -0.17, so 32 of the 256 levels reach it once a token's peak counts as 1.5 or more.
_NEGATIVE_LEVELS = 32
_LEAST_PEAK = 1.5


class Seen(NamedTuple):
    """What calibration saw enter a layer, for each channel."""

    low: Floats
    high: Floats
    mean: Floats


def observe(graph: Model, calibration: Sequence[Arrays], others: Sequence[Arrays]) -> tuple[dict[str, Seen], Floats]:
    """What `calibration` brings to each linear layer, by its name, and the first output for `others`. In float32."""
    layers = _linear_layers(graph)
    figures = []
    for layer in layers:
        tokens = layer.input_value(0)
        all_but_channels = np.arange(len(tokens.partial_shape) - 1)
        for reduce in (ops.reduce_min, ops.reduce_max, ops.reduce_mean):
            figures.append(ops.unsqueeze(reduce(tokens, all_but_channels), 0).output(0))
    watched = CpuGraph(Model([graph.results[0].input_value(0), *figures], graph.get_parameters()), "f32")
    _, *columns = zip(*watched(calibration), strict=True)
    seen = {
        layer.friendly_name: Seen(low=np.min(lows, 0), high=np.max(highs, 0), mean=np.mean(means, 0))
        for layer, lows, highs, means in zip(layers, columns[::3], columns[1::3], columns[2::3], strict=True)
    }
    return seen, watched.vectors(others)


def quantized(graph: Model, seen: dict[str, Seen], weight_bits: int) -> Model:
    """Changes `graph`, and returns it."""
    for layer in _linear_layers(graph):
        name = layer.friendly_name
        tokens = layer.input_value(0).node
        weight = layer.input_value(1).node.data
        rounded = _per_token if "fc2" in name else _per_channel
        layer.output(0).replace(rounded(tokens, weight, seen[name], weight_bits).output(0))
    return graph


def _linear_layers(graph: Model) -> list[Node]:
    return [
        node
        for node in graph.get_ordered_ops()
        if node.get_type_name() == "MatMul"
        and node.input_value(1).node.get_type_name() == "Constant"
        and _IN_A_BLOCK.search(node.friendly_name)
    ]


def _per_channel(tokens: Node, weight: Floats, seen: Seen, bits: int) -> Node:
    spread = (seen.high - seen.low).clip(min=1e-4) * _HEADROOM
    weight_spread = np.sqrt(np.einsum("oi,oi->i", weight, weight) / len(weight)).clip(min=1e-6)
    step = np.sqrt(spread / weight_spread)
    step *= (spread / step).max() / 255
    centre = (seen.low + seen.high) / 2
    steps = tokens * floats(1 / step) + floats(-centre / step)
    multiplied, at_mean = _integer_product(steps, 128, weight * step, bits, (seen.mean - centre) / step)
    return multiplied + floats(weight @ seen.mean - at_mean)


def _per_token(tokens: Node, weight: Floats, seen: Seen, bits: int) -> Node:
    peak = ops.maximum(ops.reduce_max(tokens, np.array([-1]), keep_dims=True), floats(_LEAST_PEAK))
    step = peak * floats(1 / (255 - _NEGATIVE_LEVELS))
    multiplied, at_mean = _integer_product(tokens * (floats(1) / step), _NEGATIVE_LEVELS, weight, bits, seen.mean)
    return multiplied * step + floats(weight @ seen.mean - at_mean)


def _integer_product(steps: Node, zero_level: int, weight: Floats, bits: int, mean: Floats) -> tuple[Node, Floats]:
    """Also gives the product for the `mean` input, so that a bias can cancel the mean error of rounding the weights."""
    scale = np.abs(weight).max(axis=1, keepdims=True).clip(min=1e-12) / (2 ** (bits - 1) - 1)
    levels = np.rint(weight / scale)
    ends = floats(-zero_level), floats(255 - zero_level)
    restored = ops.convert(ops.constant(levels.astype(np.int8)), "f32") * floats(scale)
    return product(ops.fake_quantize(steps, *ends, *ends, 256), restored), levels @ mean * scale[:, 0]
