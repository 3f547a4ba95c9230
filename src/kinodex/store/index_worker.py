"""The program that holds one vector index for an `IndexProcess`."""

from importlib.util import find_spec
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.isolation import serve

_HAS_FAISS = find_spec("faiss") is not None
if _HAS_FAISS:
    import faiss
else:
    from kinodex.store.numpy_index import NumpyIndex


class _FaissIndex:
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

    def read(self, stored: BinaryIO) -> None:
        self._index = faiss.read_index(faiss.PyCallbackIOReader(stored.read))
        # An older FAISS reads indexes that it cannot filter, and that must show now.
        nothing_allowed = np.zeros(self._index.ntotal // 8 + 1, np.uint8)
        self.search(np.zeros((0, self._index.d), np.float32), 1, 1, nothing_allowed)

    def write(self, stored: BinaryIO) -> None:
        faiss.write_index(self._index, faiss.PyCallbackIOWriter(stored.write))


class _HeldIndex:
    def __init__(self) -> None:
        self._index = _FaissIndex() if _HAS_FAISS else NumpyIndex()
        self.train = self._index.train
        self.add = self._index.add
        self.search = self._index.search

    def read(self, file: str, header: bytes, offset: int) -> None:
        with open(file, "rb") as stored:
            if stored.read(len(header)) != header:
                raise FileNotFoundError(f"{file} was replaced while it was being read")
            stored.seek(offset)
            self._index.read(stored)

    def append_to(self, file: str) -> None:
        with open(file, "ab") as stored:
            self._index.write(stored)


if __name__ == "__main__":
    serve(_HeldIndex())
