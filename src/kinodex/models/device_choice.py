"""A torch network on the GPU for as long as that works, and then on the CPU."""

import logging
from collections.abc import Callable

from kinodex.models.devices import cause_of
from kinodex.models.dual_encoder import gpu

_log = logging.getLogger(__name__)


class OnBestDevice[Network]:
    def __init__(self, load: Callable[[str], Network]) -> None:
        """`load` gives the network on a device."""
        self._load = load
        self.device = gpu.accelerator() or "cpu"
        try:
            self._network = load(self.device)
        except RuntimeError as error:
            self._move_to_cpu(error)

    def run[Answer](self, work: Callable[[Network, str], Answer]) -> Answer:
        try:
            return work(self._network, self.device)
        except RuntimeError as error:
            self._move_to_cpu(error)
        return work(self._network, self.device)

    def _move_to_cpu(self, error: RuntimeError) -> None:
        if self.device == "cpu":
            raise error
        _log.warning("The GPU failed (%s). The CPU takes over.", cause_of(error))
        self.device = "cpu"
        self._network = self._load("cpu")
