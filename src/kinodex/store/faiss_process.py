"""A FAISS index, held by a process of its own.

FAISS, torch and CTranslate2 each bring an OpenMP runtime, and on macOS and Windows two in one process can crash it.
"""

import os
import pickle
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinodex.arrays import Floats
from kinodex.cores import usable_cores
from kinodex.errors import KinodexError

# By its path, since importing the rest of this package would delay every search of a large library.
_COMMAND = [sys.executable, "-P", str(Path(__file__).with_name("faiss_worker.py"))]


class FaissError(KinodexError):
    """The index's process has ended, or could not do what it was asked."""


class FaissProcess:
    """It ends when nothing refers to it any more. Thread-safe."""

    def __init__(self) -> None:
        """Returns at once, while the process starts."""
        # Idle threads would otherwise spin, on the cores that the caller needs next.
        threads = {"OMP_NUM_THREADS": str(usable_cores()), "OMP_WAIT_POLICY": "PASSIVE"}
        self._process = subprocess.Popen(
            _COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=os.environ | threads
        )
        self._lock = threading.Lock()
        self.close = weakref.finalize(self, _stop, self._process)

    def is_running(self) -> bool:
        return self._process.poll() is None

    def train(self, vectors: Floats, lists: int) -> None:
        """Begin an empty index, whose vectors are clustered into that many lists."""
        self._ask("train", vectors, lists)

    def add(self, vectors: Floats) -> None:
        self._ask("add", vectors)

    def search(
        self, queries: Floats, count: int, *, probed_lists: int = 1, allowed: NDArray[np.bool_] | None = None
    ) -> tuple[Floats, NDArray[np.int64]]:
        """Rough products and rows [queries, count]. Where there were no more, the row is -1."""
        allowed_bits = None if allowed is None or allowed.all() else np.packbits(allowed, bitorder="little")
        return self._ask("search", queries, count, probed_lists, allowed_bits)

    def read(self, file: Path, header: bytes, offset: int) -> None:
        """Take the index that lies at `offset`, if the file still begins with `header`."""
        self._ask("read", str(file), header, offset)

    def append_to(self, file: Path) -> None:
        self._ask("append_to", str(file))

    def _ask(self, method: str, *arguments: object) -> Any:
        assert self._process.stdin and self._process.stdout
        with self._lock:
            try:
                pickle.dump((method, arguments), self._process.stdin, pickle.HIGHEST_PROTOCOL)
                self._process.stdin.flush()
                answer = pickle.load(self._process.stdout)
            except (EOFError, OSError, ValueError, pickle.UnpicklingError) as error:
                self.close()
                raise FaissError(
                    "The vector index's process was stopped or could not start; memory may be short. Try again."
                ) from error
            except BaseException:
                # After an interruption, the next request would get this one's answer.
                self.close()
                raise
        if isinstance(answer, OSError):
            raise answer
        if isinstance(answer, Exception):
            raise FaissError(f"The vector index failed ({answer!r}). Run `kinodex doctor` to build it again.")
        return answer


def _stop(process: subprocess.Popen[bytes]) -> None:
    # Leaving the block closes its pipes and waits.
    with suppress(OSError), process:
        process.kill()
