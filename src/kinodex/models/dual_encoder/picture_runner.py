"""Encoding pictures on a GPU for as long as that works, and on the CPU otherwise."""

import logging
import threading
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from kinodex.arrays import Floats, Pixels
from kinodex.errors import KinodexError
from kinodex.models import devices

# The two differ by about 0.01 through their precisions. A driver's faults are far larger.
_LEAST_AGREEMENT = 0.9
_log = logging.getLogger(__name__)
_Inputs = Sequence[Sequence[Pixels]]


class Tower(Protocol):
    def vectors(self, inputs: _Inputs) -> Floats: ...


class PictureRunner:
    def __init__(self, load_on_cpu: Callable[[], Tower], load_on_gpu: Callable[[str], Tower]) -> None:
        self.gpu = devices.find_gpu()
        """None if there is none, or once it has failed."""
        self._load_on_cpu = load_on_cpu
        self._load_on_gpu = load_on_gpu
        self._on_cpu: Tower | None = None
        self._on_gpu: Tower | None = None
        self._advice = None if self.gpu else devices.advice_on_idle_gpu()
        self._seen = 0
        self._gpu_lock = threading.Lock()
        self._cpu_lock = threading.Lock()

    def vectors(self, inputs: _Inputs) -> Floats:
        """Thread-safe. A lone picture, such as a query, is not worth the seconds that a GPU takes to load."""
        with self._gpu_lock:
            self._seen += len(inputs)
            if self._seen > 1 and self._advice:
                _log.warning("%s", self._advice)
                self._advice = None
            if self._seen > 1 and self.gpu:
                try:
                    return self._vectors_on(self.gpu, inputs)
                except Exception as error:  # torch, its drivers and the loading of weights share no narrower base.
                    _log.warning(
                        "The GPU failed (%s). The CPU takes over, with the same results.", devices.cause_of(error)
                    )
                    self.gpu = None
                    self._on_gpu = None
        return self._cpu_tower().vectors(inputs)

    def _vectors_on(self, gpu: str, inputs: _Inputs) -> Floats:
        if self._on_gpu is None:
            self._on_gpu = self._load_on_gpu(gpu)
            products = self._on_gpu.vectors(inputs[:1]) * self._cpu_tower().vectors(inputs[:1])
            if not products.sum(axis=-1).mean() >= _LEAST_AGREEMENT:
                raise KinodexError("its vectors differ from the CPU's")
        vectors = self._on_gpu.vectors(inputs)
        if not np.isfinite(vectors).all():
            raise KinodexError("its vectors are not numbers")
        return vectors

    def _cpu_tower(self) -> Tower:
        with self._cpu_lock:
            if self._on_cpu is None:
                self._on_cpu = self._load_on_cpu()
            return self._on_cpu
