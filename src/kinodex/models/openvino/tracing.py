"""A torch module as an OpenVINO graph: the route of what was trained here."""

import openvino
import torch

from kinodex.models.openvino.cpu import Arrays


@torch.no_grad()
def traced(module: torch.nn.Module, arguments: Arrays, *, freeze: bool = False) -> openvino.Model:
    """For one input at a time, of the shapes of `arguments`, which are given without their batch axis.

    `freeze` lets the converter take any arrangement of modules, but loses the layers' names, which int8 goes by.
    """
    example = tuple(torch.tensor(argument[None]) for argument in arguments)
    script = torch.jit.trace(module, example, check_trace=False)  # type: ignore[attr-defined]
    if freeze:
        script = torch.jit.freeze(script.eval())  # type: ignore[attr-defined]
    return openvino.convert_model(script, example_input=example, input=[list(x.shape) for x in example])
