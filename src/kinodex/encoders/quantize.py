"""Int8 versions of a transformer's linear layers, written so that OpenVINO runs them on integer kernels.

Inputs that come from a layer norm or from attention have a few channels far wider than the rest. They get a fixed step
for each channel, shared with the weights as in SmoothQuant (Xiao et al. 2023). The input of an MLP's second layer is
different: it is sparse, any neuron may fire, and a few tokens are a thousand times the others. No fixed step suits it,
so it is scaled token by token as it runs.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

_HEADROOM = 1.2
# GELU never falls below -0.17, so 32 of the 256 levels reach it once a token's peak counts as 1.5 or more.
_NEGATIVE_LEVELS = 32
_LEAST_PEAK = 1.5


@dataclass
class Inputs:
    """What calibration saw enter a layer, for each channel."""

    low: Tensor
    high: Tensor
    total: Tensor
    count: int


def observe(blocks: nn.Module, run_calibration: Callable[[], object]) -> dict[str, Inputs]:
    seen: dict[str, Inputs] = {}

    def record(name: str, _layer: nn.Module, arguments: tuple[Tensor]) -> None:
        tokens = arguments[0].flatten(0, -2)
        inputs = seen.setdefault(name, Inputs(tokens[0], tokens[0], torch.zeros_like(tokens[0]), 0))
        inputs.low, inputs.high = inputs.low.minimum(tokens.amin(0)), inputs.high.maximum(tokens.amax(0))
        inputs.total += tokens.sum(0)
        inputs.count += len(tokens)

    layers = [(name, layer) for name, layer in blocks.named_modules() if isinstance(layer, nn.Linear)]
    hooks = [layer.register_forward_pre_hook(partial(record, name)) for name, layer in layers]
    run_calibration()
    for hook in hooks:
        hook.remove()
    return seen


@contextmanager
def quantized(blocks: nn.Module, seen: dict[str, Inputs], weight_bits: int) -> Iterator[None]:
    """Put int8 layers in place of the observed ones for a while."""
    originals = {name: blocks.get_submodule(name) for name in seen}
    for name, layer in originals.items():
        assert isinstance(layer, nn.Linear)
        kind = _PerTokenLinear if name.endswith("fc2") else _PerChannelLinear
        blocks.set_submodule(name, kind(layer, seen[name], weight_bits))
    try:
        yield
    finally:
        for name, layer in originals.items():
            blocks.set_submodule(name, layer)


class _IntegerWeights(nn.Module):
    """Weights for inputs given as (x - centre) / step, with a bias that cancels the mean error of rounding them."""

    levels: Tensor
    scale: Tensor
    bias: Tensor

    def __init__(self, layer: nn.Linear, inputs: Inputs, bits: int, centre: Tensor, step: Tensor) -> None:
        super().__init__()
        weight = layer.weight.data * step
        scale = weight.abs().amax(1, keepdim=True).clamp(min=1e-12) / (2 ** (bits - 1) - 1)
        levels = (weight / scale).round()
        mean = inputs.total / inputs.count
        self.register_buffer("levels", levels.to(torch.int8))
        self.register_buffer("scale", scale)
        self.register_buffer("bias", layer(mean).detach() - (levels * scale) @ ((mean - centre) / step))

    def product(self, steps: Tensor, zero_level: int, bias: Tensor | None = None) -> Tensor:
        rounded = torch.fake_quantize_per_tensor_affine(steps, 1.0, zero_level, 0, 255)
        return linear(rounded, self.levels.float() * self.scale, bias)


class _PerChannelLinear(_IntegerWeights):
    gain: Tensor
    offset: Tensor

    def __init__(self, layer: nn.Linear, inputs: Inputs, bits: int) -> None:
        spread = (inputs.high - inputs.low).clamp(min=1e-4) * _HEADROOM
        step = (spread / layer.weight.data.square().mean(0).sqrt().clamp(min=1e-6)).sqrt()
        step *= (spread / step).max() / 255
        centre = (inputs.low + inputs.high) / 2
        super().__init__(layer, inputs, bits, centre, step)
        self.register_buffer("gain", 1 / step)
        self.register_buffer("offset", -centre / step)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.product(tokens * self.gain + self.offset, 128, self.bias)


class _PerTokenLinear(_IntegerWeights):
    def __init__(self, layer: nn.Linear, inputs: Inputs, bits: int) -> None:
        super().__init__(layer, inputs, bits, torch.zeros_like(inputs.low), torch.ones_like(inputs.low))

    def forward(self, tokens: Tensor) -> Tensor:
        step = tokens.amax(-1, keepdim=True).clamp(min=_LEAST_PEAK) / (255 - _NEGATIVE_LEVELS)
        return self.product(tokens * (1 / step), _NEGATIVE_LEVELS) * step + self.bias
