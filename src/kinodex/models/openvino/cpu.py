"""Running an exported network on the CPU with OpenVINO."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.cores import usable_cores
from kinodex.models.openvino import compiled

Arrays = Sequence[NDArray[Any]]
_FIRST_CALL = threading.Lock()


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


def fastest_floats() -> str:
    native = capabilities()
    if "bf16" in native:
        return "bf16"
    return "f16" if "fp16" in native else "f32"


def unit(vectors: NDArray[Any]) -> Floats:
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


class CpuGraph:
    """Runs one input at a time on each core, so that no core waits for another and no result depends on a batch."""

    def __init__(
        self,
        graph: Any,
        floats: str,
        *,
        for_one_input: bool = False,
        keep_compiled: bool = False,
        check_files: Callable[[], object] = lambda: None,
    ) -> None:
        """`graph` is a file or a model. `for_one_input` puts all the cores on each input instead.

        `keep_compiled` makes the next load of a file quicker. `check_files` is called before the graph's are read.
        """
        streams = 1 if for_one_input else usable_cores()
        settings = {
            "INFERENCE_PRECISION_HINT": floats,
            "NUM_STREAMS": streams,
            # The decoders share these cores.
            "ENABLE_CPU_PINNING": False,
        }
        if "KINODEX_CORES" in os.environ:
            settings["INFERENCE_NUM_THREADS"] = usable_cores()
        kept = compiled.load(_core(), graph, settings) if keep_compiled else None
        if kept:
            self._compiled, self._weights = kept
        else:
            check_files()
            self._compiled = _core().compile_model(graph, "CPU", settings)
            if keep_compiled:
                compiled.keep(self._compiled, graph, settings)
        self._local = threading.local()
        # One to spare, so that a core never waits for Python to hand over the next input.
        self._callers = ThreadPoolExecutor(streams + 1)
        # OpenVINO's binding can deadlock on the GIL if two threads both make their process's first call.
        blanks = [
            np.zeros(list(port.partial_shape.get_min_shape())[1:], port.element_type.to_dtype())
            for port in self._compiled.inputs
        ]
        with _FIRST_CALL:
            self._callers.submit(self._infer, blanks).result()

    def __call__(self, inputs: Sequence[Arrays]) -> list[Arrays]:
        """The outputs for each list of arguments. Neither has a batch axis. Thread-safe."""
        return list(self._callers.map(self._infer, inputs))

    def vectors(self, inputs: Sequence[Arrays]) -> Floats:
        """The first outputs, as unit vectors [count, ..., width]."""
        return unit(np.array([outputs[0] for outputs in self(inputs)], np.float32))

    def _infer(self, arguments: Arrays) -> Arrays:
        if not hasattr(self._local, "request"):
            self._local.request = self._compiled.create_infer_request()
        outputs = self._local.request.infer([argument[None] for argument in arguments])
        return [output[0] for output in outputs.to_tuple()]
