"""Decoding and encoding on a Ray cluster. This process stays the library's one writer."""

import logging
import os
import socket
import time
from collections import Counter, deque
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from kinodex.arrays import Floats
from kinodex.errors import KinodexError
from kinodex.indexing.cluster_slots import Slot, slots_of
from kinodex.indexing.indexer import Indexer
from kinodex.indexing.writer import fresh_pictures
from kinodex.media.types import Chunk, Job
from kinodex.media.workers.pool import Answer, Pool
from kinodex.models.model import Model, towers_of

# Ray reports usage unless told otherwise before its import.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

_FILES_IN_A_WAVE = 8192
# Small files go in groups, so that a task outlasts its overhead. A lost worker repeats one group.
_GROUP_BYTES = 32 * 2**20
_GROUP_FILES = 128
_GROUPS_PER_CORE = 8
_ANSWERS_AT_ONCE = 64
_RECOUNT_SECONDS = 2
_CONNECT_SECONDS = 5


class _Encoded(NamedTuple):
    path: str
    number: int
    """Among the answers about its file."""
    answer: Answer
    vectors: Floats


def connect(address: str) -> None:
    """`address` is the head's `host:port`, `auto` for a cluster that this machine is in, or `local` to start one."""
    advice = "Give the address that `ray start --head` printed, from a machine of that cluster."
    try:
        if address not in ("auto", "local"):
            host, _, port = address.rpartition(":")
            if "/" in host or not port.isdecimal():
                raise KinodexError(f"Cannot use {address!r} as a Ray address. {advice}")
            # Ray itself would go on trying for minutes.
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
        import ray

        if not ray.is_initialized():
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, include_dashboard=False)
    except (OSError, OverflowError, RuntimeError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise KinodexError(f"Cannot reach a Ray cluster at {address}: {cause}. {advice}") from error


def run_on_ray(indexer: Indexer, model: Model) -> None:
    import ray

    # A file that looks like one in hand waits for the next wave, by when the two can be told apart.
    while jobs := list(indexer.jobs(_FILES_IN_A_WAVE)):
        sizes = {job.path: indexer.size_of(job) for job in jobs}
        try:
            _commit_wave(indexer, model, _groups(jobs, sizes, int(ray.cluster_resources().get("CPU", 1))))
        except ray.exceptions.RayError as error:
            cause = str(getattr(error, "cause", error)).strip().splitlines()[-1]
            raise KinodexError(
                f"The Ray cluster failed: {cause} What was indexed is safe; run again to go on."
            ) from error


def _commit_wave(indexer: Indexer, model: Model, groups: list[list[Job]]) -> None:
    next_number = Counter[str]()
    with closing(_results(groups, towers_of(model.name), model.card.fingerprint)) as results:
        for batch in results:
            answers = []
            vectors = [model.bank[:0]]
            for each in batch:
                # A task that is run again may send its first answers again.
                if each.number == next_number[each.path]:
                    next_number[each.path] += 1
                    answers.append((each.path, each.answer))
                    vectors.append(each.vectors)
            indexer.write(answers, np.concatenate(vectors))


def _results(groups: list[list[Job]], name: str, fingerprint: str) -> Generator[list[_Encoded]]:
    """As they come. Each group goes to whichever slot is free first, so fast nodes take more of them."""
    import ray

    # Tasks, unlike actors, can move when their node is lost. Their workers are kept, with the model loaded.
    work = ray.remote(max_calls=0, max_retries=-1)(_work)
    waiting = deque(groups)
    running: dict[Any, Slot] = {}
    slots: list[Slot] = []
    next_count = 0.0
    try:
        while waiting or running:
            if time.monotonic() > next_count:
                slots = slots_of(ray.nodes())
                next_count = time.monotonic() + _RECOUNT_SECONDS
            taken = set(running.values())
            for slot in slots:
                if waiting and slot not in taken:
                    running[work.options(**slot.task_options()).remote(waiting.popleft(), name, fingerprint)] = slot
            ray.wait(list(running), timeout=_RECOUNT_SECONDS)
            ready, _ = ray.wait(list(running), num_returns=min(len(running), _ANSWERS_AT_ONCE), timeout=0)
            references = []
            for task in ready:
                reference = next(task, None)
                if reference is None:
                    del running[task]
                else:
                    references.append(reference)
            if references:
                yield ray.get(references)
    finally:
        for task in running:
            ray.cancel(task)


def _groups(jobs: list[Job], sizes: dict[str, int], cores: int) -> list[list[Job]]:
    most_files = min(max(len(jobs) // (_GROUPS_PER_CORE * max(cores, 1)), 1), _GROUP_FILES)
    groups: list[list[Job]] = []
    # The largest go first, so that no worker is left with one at the end.
    for job in sorted(jobs, key=lambda job: -sizes[job.path]):
        if not groups or len(groups[-1]) == most_files or sum(sizes[each.path] for each in groups[-1]) > _GROUP_BYTES:
            groups.append([])
        groups[-1].append(job)
    return groups


def _work(jobs: list[Job], name: str, fingerprint: str) -> Iterator[_Encoded]:
    """On a worker. The answers come in a fixed order, which Ray relies on when it runs a task again."""
    model, pool = _tools(name, fingerprint)
    for job in jobs:
        pool.submit(job)
    unfinished = len(jobs)
    number = 0
    try:
        while unfinished and (taken := pool.take(wait=True)):
            asked, answer = taken
            vectors = model.encode_clips([fresh_pictures(answer)])
            if isinstance(answer, Chunk):
                # The writer needs to know which pictures were fresh, and not what they showed.
                bare = (s if isinstance(s.pixels, int) else replace(s, pixels=s.pixels[:0]) for s in answer.samples)
                answer = replace(answer, samples=list(bare))
            yield _Encoded(path=asked.path, number=number, answer=answer, vectors=vectors)
            if isinstance(answer, Chunk):
                number += 1
            else:
                number = 0
                unfinished -= 1
    finally:
        if unfinished:
            # Its answers must not reach the next task.
            pool.close()
            _tools.cache_clear()


@cache
def _tools(name: str, fingerprint: str) -> tuple[Model, Pool]:
    """Kept for as long as the worker's process lives."""
    os.environ["KINODEX_CORES"] = "1"
    model = Model(name)
    if model.card.fingerprint != fingerprint:
        raise KinodexError(f"A worker has other weights for {name}. Give every machine the same.")
    return model, Pool(1)
