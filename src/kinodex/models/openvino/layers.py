"""A transformer's layers as OpenVINO operations on tokens [1, count, hidden], under transformers' names for weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from openvino import Node, Output
from openvino import opset15 as ops

from kinodex.arrays import Floats
from kinodex.errors import KinodexError
from kinodex.models.dual_encoder.layout import Weights

_ACTIVATIONS: dict[str, Callable[[Node], Node]] = {
    "gelu": lambda x: ops.gelu(x, "ERF"),
    "gelu_pytorch_tanh": lambda x: ops.gelu(x, "TANH"),
    "quick_gelu": lambda x: ops.swish(x, floats(1.702)),
}


def floats(values: ArrayLike) -> Node:
    return ops.constant(np.asarray(values, np.float32, order="C"), shared_memory=np.ndim(values) > 1)


def reshaped(values: Node | Output, *shape: int) -> Node:
    return ops.reshape(values, np.array(shape), special_zero=False)


def product(left: Node | Output, right: Node | Output) -> Node:
    """Each row of `left` with each row of `right`."""
    return ops.matmul(left, right, False, True)


@dataclass(frozen=True)
class Layers:
    """The part of a tower whose weights' names start with `path`. `layers / "mlp"` is a part of that."""

    weights: Weights
    config: Any
    path: str

    def __truediv__(self, name: object) -> Self:
        return replace(self, path=f"{self.path}.{name}")

    def __getitem__(self, name: str) -> Floats:
        return self.weights(f"{self.path}.{name}")

    def blocks(self) -> list[Self]:
        return [self / "encoder.layers" / number for number in range(self.config.num_hidden_layers)]

    def linear(self, tokens: Node, *parts: str) -> Node:
        """With `parts`, those layers side by side, so that their input is read and rounded once."""
        layers = [self / part for part in parts] or [self]
        weight = np.concatenate([layer["weight"] for layer in layers])
        bias = np.concatenate([layer["bias"] for layer in layers])
        multiplied = product(tokens, floats(weight))
        multiplied.friendly_name = self.path
        return multiplied + floats(bias)

    def standardised(self, tokens: Node) -> Node:
        return ops.mvn(tokens, np.array([-1]), True, self.config.layer_norm_eps, "inside_sqrt")

    def norm(self, tokens: Node) -> Node:
        return self.standardised(tokens) * floats(self["weight"]) + floats(self["bias"])

    def mlp(self, tokens: Node) -> Node:
        name = self.config.hidden_act
        if name not in _ACTIVATIONS:
            raise KinodexError(f"its activation is {name}, not one of {', '.join(_ACTIVATIONS)}")
        hidden = _ACTIVATIONS[name]((self / "fc1").linear(tokens))
        return (self / "fc2").linear(hidden)

    def attend(self, tokens: Node, bias: Node | None = None) -> Node:
        """A block's first half. `bias` is added to the logits [1, heads, count, count]."""
        heads = self.config.num_attention_heads
        count = tokens.shape[1]
        attention = self / "self_attn"
        joined = attention.linear((self / "layer_norm1").norm(tokens), "q_proj", "k_proj", "v_proj")
        by_head = np.array([0, 2, 1, 3])
        parts = [
            ops.transpose(reshaped(part, 1, count, heads, -1), by_head) for part in ops.split(joined, 2, 3).outputs()
        ]
        mixed = ops.transpose(ops.scaled_dot_product_attention(*parts, bias), by_head)
        return tokens + (attention / "out_proj").linear(reshaped(mixed, 1, count, -1))

    def feed_forward(self, tokens: Node) -> Node:
        """A block's second half."""
        return tokens + (self / "mlp").mlp((self / "layer_norm2").norm(tokens))
