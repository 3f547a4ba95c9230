"""Running an exported tower on the CPU with OpenVINO."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinodex.media.types import Floats


@cache
def _core() -> Any:
    import openvino

    return openvino.Core()


def processor_name() -> str:
    return f"{_core().get_property('CPU', 'FULL_DEVICE_NAME').strip()} ({', '.join(capabilities())})"


def capabilities() -> list[str]:
    """Of `bf16`, `fp16` and `int8`, those that this CPU runs natively."""
    offered = _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return [name.lower() for name in ("BF16", "FP16", "INT8") if name in offered]


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class CpuTower:
    """Runs one input at a time on each core, so that no core waits for another and no result depends on a batch."""

    def __init__(self, graph: Path, floats: str, *, for_one_input: bool = False) -> None:
        import openvino

        settings = {
            "INFERENCE_PRECISION_HINT": floats,
            # The decoders share these cores.
            "ENABLE_CPU_PINNING": False,
            "NUM_STREAMS": 1 if for_one_input else usable_cores(),
        }
        self._queue = openvino.AsyncInferQueue(_core().compile_model(graph, "CPU", settings))
        self._queue.set_callback(self._collect)

    def __call__(self, inputs: Sequence[Sequence[NDArray[Any]]]) -> Floats:
        """Unit vectors [count, width] for the tower's arguments, each given without its batch axis."""
        vectors: list[Floats | None] = [None] * len(inputs)
        for position, arguments in enumerate(inputs):
            self._queue.start_async([argument[None] for argument in arguments], (vectors, position))
        self._queue.wait_all()
        stacked = np.array(vectors, np.float32)
        return stacked / np.linalg.norm(stacked, axis=1, keepdims=True)

    @staticmethod
    def _collect(request: Any, place: tuple[list[Floats | None], int]) -> None:
        vectors, position = place
        vectors[position] = request.get_output_tensor(0).data[0].copy()
