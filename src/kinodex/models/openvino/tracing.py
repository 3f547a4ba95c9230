"""A torch module as an OpenVINO graph: the route of what was trained here."""

import openvino
import torch
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from kinodex.errors import KinodexError
from kinodex.models.openvino.cpu import Arrays


@torch.no_grad()
def traced(module: torch.nn.Module, arguments: Arrays) -> openvino.Model:
    """For one input at a time, of the shapes of `arguments`, which are given without their batch axis."""
    example = tuple(torch.tensor(argument[None]) for argument in arguments)
    try:
        program = torch.export.export(module, example)
    except GuardOnDataDependentSymNode as error:
        raise KinodexError("it branches on the values of a tensor, which a graph cannot do") from error
    graph = openvino.convert_model(program, input=[list(tensor.shape) for tensor in example])
    _name_layers(graph, module)
    return graph


def _name_layers(graph: openvino.Model, module: torch.nn.Module) -> None:
    """Int8 goes by the names of linear layers, and the converter leaves those only on their weights."""
    parameters = {f"{name.replace('.', '_')}:0": name for name, _ in module.named_parameters()}
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "MatMul":
            for weight in parameters.keys() & node.input_value(1).names:
                node.friendly_name = f"{parameters[weight]}/{node.friendly_name}"
