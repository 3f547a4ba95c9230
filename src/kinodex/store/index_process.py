"""A compressed vector index, held by a process of its own."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.cores import usable_cores
from kinodex.isolation import Isolated


class IndexProcess(Isolated):
    def __init__(self) -> None:
        # Idle threads would otherwise spin, on the cores that the caller needs next.
        threads = {"OMP_NUM_THREADS": str(usable_cores()), "OMP_WAIT_POLICY": "PASSIVE"}
        super().__init__(Path(__file__).with_name("index_worker.py"), "The vector index", threads)

    def train(self, vectors: Floats, lists: int) -> None:
        """Begin an empty index, whose vectors are clustered into that many lists."""
        self.call("train", vectors, lists)

    def add(self, vectors: Floats) -> None:
        self.call("add", vectors)

    def search(
        self, queries: Floats, count: int, *, probed_lists: int = 1, allowed: NDArray[np.bool_] | None = None
    ) -> tuple[Floats, NDArray[np.int64]]:
        """Rough products and rows [queries, count]. Where there were no more, the row is -1."""
        allowed_bits = None if allowed is None or allowed.all() else np.packbits(allowed, bitorder="little")
        return self.call("search", queries, count, probed_lists, allowed_bits)

    def read(self, file: Path, header: bytes, offset: int) -> None:
        """Take the index that lies at `offset`, if the file still begins with `header`."""
        self.call("read", str(file), header, offset)

    def append_to(self, file: Path) -> None:
        self.call("append_to", str(file))
