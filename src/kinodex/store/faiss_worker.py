"""The process that holds one FAISS index. Requests and answers are pickled, on standard input and output."""

import os
import pickle
import queue
import signal
import sys
from typing import Any, BinaryIO

import faiss
import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.lifeline import exit_with_parent


class _HeldIndex:
    """An inverted file of product-quantised vectors, at two bits a dimension."""

    _index: Any

    def train(self, vectors: Floats, lists: int) -> None:
        width = vectors.shape[1]
        parts = width if width % 2 else width // 2
        self._index = faiss.index_factory(width, f"IVF{lists},PQ{parts}x4fs", faiss.METRIC_INNER_PRODUCT)
        self._index.train(vectors)

    def add(self, vectors: Floats) -> None:
        self._index.add(vectors)

    def search(
        self, queries: Floats, count: int, probed_lists: int, allowed_bits: NDArray[np.uint8] | None
    ) -> tuple[Floats, NDArray[np.int64]]:
        selector = None if allowed_bits is None else faiss.IDSelectorBitmap(allowed_bits)
        settings = faiss.SearchParametersIVF(sel=selector, nprobe=probed_lists)
        return self._index.search(queries, count, params=settings)

    def read(self, file: str, header: bytes, offset: int) -> None:
        with open(file, "rb") as stored:
            if stored.read(len(header)) != header:
                raise FileNotFoundError(f"{file} was replaced while it was being read")
            stored.seek(offset)
            self._index = faiss.read_index(faiss.PyCallbackIOReader(stored.read))
        # An older FAISS reads indexes that it cannot filter, and that must show now.
        nothing_allowed = np.zeros(self._index.ntotal // 8 + 1, np.uint8)
        self.search(np.zeros((0, self._index.d), np.float32), 1, 1, nothing_allowed)

    def append_to(self, file: str) -> None:
        with open(file, "ab") as stored:
            faiss.write_index(self._index, faiss.PyCallbackIOWriter(stored.write))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    # Whatever FAISS prints must not end up among the answers.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    requests: queue.SimpleQueue[tuple[str, tuple[object, ...]]] = queue.SimpleQueue()

    def listen(pipe: BinaryIO) -> None:
        while True:
            requests.put(pickle.load(pipe))

    exit_with_parent(listen)
    held = _HeldIndex()
    while True:
        method, arguments = requests.get()
        try:
            answer = getattr(held, method)(*arguments)
        except (MemoryError, OSError, RuntimeError) as error:
            answer = error
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


if __name__ == "__main__":
    main()
