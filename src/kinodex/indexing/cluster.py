"""Decoding and encoding on a Ray cluster. This process stays the library's one writer."""

import logging
import os
import pickle
import socket
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from kinodex.errors import KinodexError
from kinodex.indexing.indexer import Indexer
from kinodex.indexing.writer import fresh_pictures
from kinodex.media.types import Chunk, Job
from kinodex.media.workers.pool import Pool
from kinodex.models.model import Model, towers_of

# Ray reports usage unless told otherwise before its import.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

_FILES_IN_A_WAVE = 8192
# Small files go in groups, so that a task outlasts its overhead. A lost worker repeats one group.
_GROUP_BYTES = 32 * 2**20
_GROUP_FILES = 128
_GROUPS_PER_CORE = 8
_BLOCK_BYTES = 2**20
_TASKS_PER_GPU = 8
_CONNECT_SECONDS = 5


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
            _commit_wave(indexer, model, _dataset(jobs, sizes, model))
        except ray.exceptions.RayError as error:
            cause = str(getattr(error, "cause", error)).strip().splitlines()[-1]
            raise KinodexError(
                f"The Ray cluster failed: {cause} What was indexed is safe; run again to go on."
            ) from error


def _commit_wave(indexer: Indexer, model: Model, dataset: Any) -> None:
    next_answer = Counter[str]()
    for batch in dataset.iter_batches(batch_size=None, prefetch_batches=0):
        answers = []
        vectors = [model.bank[:0]]
        for row in batch["answer"]:
            path, number, answer, fresh = pickle.loads(bytes.fromhex(row))
            # A task that is run again sends its first answers again.
            if number == next_answer[path]:
                next_answer[path] += 1
                answers.append((path, answer))
                vectors.append(fresh)
        indexer.write(answers, np.concatenate(vectors))


def _dataset(jobs: list[Job], sizes: dict[str, int], model: Model) -> Any:
    import ray.data

    settings = ray.data.DataContext.get_current()
    settings.enable_progress_bars = False
    settings.print_on_execution_start = False
    settings.target_max_block_size = _BLOCK_BYTES
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    offered = ray.cluster_resources()
    most_files = min(max(len(jobs) // (_GROUPS_PER_CORE * int(offered.get("CPU", 1))), 1), _GROUP_FILES)
    groups: list[list[Job]] = []
    # The largest go first, so that no worker is left with one at the end.
    for job in sorted(jobs, key=lambda job: -sizes[job.path]):
        if not groups or len(groups[-1]) == most_files or sum(sizes[each.path] for each in groups[-1]) > _GROUP_BYTES:
            groups.append([])
        groups[-1].append(job)
    # A GPU outruns one decoder, so several tasks share it. Tasks, unlike actors, can move when their node is lost.
    on_gpu: dict[str, Any] = {"num_gpus": 1 / _TASKS_PER_GPU, "max_calls": 0} if offered.get("GPU") else {}
    rows = ray.data.from_items(
        [{"jobs": pickle.dumps(group).hex()} for group in groups], override_num_blocks=len(groups)
    )
    return rows.map_batches(
        _work, batch_size=None, fn_args=(towers_of(model.name), model.card.fingerprint), num_cpus=1, **on_gpu
    )


def _work(batch: dict[str, Any], name: str, fingerprint: str) -> Iterator[dict[str, list[str]]]:
    """On a worker. The answers come in a fixed order, which Ray relies on when it runs a task again."""
    model, pool = _tools(name, fingerprint)
    jobs: list[Job] = [job for row in batch["jobs"] for job in pickle.loads(bytes.fromhex(row))]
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
            yield {"answer": [pickle.dumps((asked.path, number, answer, vectors)).hex()]}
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
