"""Spreads comparisons over the cores, counts their progress, and stops them when the caller does."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Self

from threadpoolctl import threadpool_limits

from kinodex.cores import usable_cores

# Past this, the threads mostly wait for one another's Python.
_MOST_THREADS = 8


class Work:
    def __init__(self, on_progress: Callable[[int, int], None]) -> None:
        self._on_progress = on_progress
        self._lock = threading.Lock()
        self._done = 0.0
        self._total = 0.0
        self._is_over = False
        self._threads = ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS))
        self._running = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over = True
        self._threads.shutdown(cancel_futures=True)

    @property
    def cores_each(self) -> int:
        """For a task that starts now. The last few get more, as cores fall idle."""
        return min(max(usable_cores() // max(self._running, 1), 1), _MOST_THREADS)

    def map[Item, Answer](self, task: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
        def run(item: Item) -> Answer:
            try:
                return task(item)
            finally:
                with self._lock:
                    self._running -= 1

        items = list(items)
        self._running = len(items)
        # The products here are small, and BLAS's idle threads would spin on the cores that the checks need.
        with threadpool_limits(1, "blas"):
            return list(self._threads.map(run, items))

    def expect(self, total: float) -> None:
        """Count from nothing again."""
        self._done = 0.0
        self._total = total

    def advance(self, amount: float) -> None:
        """Also where a long task learns that nobody waits for it any more."""
        if self._is_over:
            raise CancelledError
        with self._lock:
            self._done += amount
            self._on_progress(round(min(self._done, self._total)), round(self._total))
