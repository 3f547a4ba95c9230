"""Sampling the portions of one video on several threads, while the file is still read once, front to back."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import chain

from kinodex.media.sampling.portions import PortionSampler
from kinodex.media.sampling.steps import Step
from kinodex.media.types import Chunk

# A larger portion is not held in memory, but decoded as it is read.
_MOST_PORTION_BYTES = 64 * 2**20
_BEAT_SECONDS = 0.25


class Crew:
    """FFmpeg lets go of the interpreter's lock, so threads decode side by side."""

    def __init__(
        self,
        threads: int,
        new_sampler: Callable[[Callable[[], None]], PortionSampler],
        reading_sampler: PortionSampler,
        heartbeat: Callable[[], None],
    ) -> None:
        """`new_sampler` is given a heartbeat. `reading_sampler` is for the portions that this thread decodes."""
        self._threads = threads
        self._new_sampler = new_sampler
        self._reading_sampler = reading_sampler
        self._heartbeat = heartbeat
        self._progress = threading.Event()
        self._idle: queue.SimpleQueue[PortionSampler] = queue.SimpleQueue()
        self._in_hand: deque[Future[list[Chunk]]] = deque()
        self.samplers = [reading_sampler]

    def chunks(self, portions: Iterable[Iterator[Step]]) -> Iterator[Chunk]:
        """In order."""
        with ThreadPoolExecutor(self._threads) as executor:
            for portion in portions:
                held, is_whole = _hold(portion) if self._threads > 1 else ([], False)
                if is_whole and (self._in_hand or held[-1].following):
                    self._in_hand.append(executor.submit(self._sample, held))
                    yield from self._finished(most_in_hand=self._threads)
                else:
                    yield from self._finished(most_in_hand=0)
                    yield from self._reading_sampler.chunks(chain(held, portion))
            yield from self._finished(most_in_hand=0)

    def _sample(self, steps: list[Step]) -> list[Chunk]:
        try:
            sampler = self._idle.get_nowait()
        except queue.Empty:
            sampler = self._new_sampler(self._progress.set)
            self.samplers.append(sampler)
        chunks = list(sampler.chunks(steps))
        self._idle.put(sampler)
        return chunks

    def _finished(self, most_in_hand: int) -> Iterator[Chunk]:
        while self._in_hand and (len(self._in_hand) > most_in_hand or self._in_hand[0].done()):
            # A decoder that hangs must silence the heartbeat, once the others have nothing left to do.
            while not wait([self._in_hand[0]], _BEAT_SECONDS).done:
                if self._progress.is_set():
                    self._progress.clear()
                    self._heartbeat()
            yield from self._in_hand.popleft().result()


def _hold(portion: Iterator[Step]) -> tuple[list[Step], bool]:
    """As many steps as may be held, and whether that is all of them."""
    held = []
    size = 0
    for step in portion:
        held.append(step)
        size += step.gop.held_bytes
        if size > _MOST_PORTION_BYTES or (step.closes_chunk and step.continues):
            return held, False
    return held, True
