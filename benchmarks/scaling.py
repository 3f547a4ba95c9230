"""Whether one long file indexes as fast as its pieces, and how much of the work cannot be shared among cores.

WHOLE is a video, and PIECES a folder with the same footage in several files.
"""

import argparse
import tempfile
import time
from pathlib import Path

import psutil
from harness import report

from kinodex import Library
from kinodex.indexing.writer import Writer
from kinodex.models import DEFAULT_MODEL
from kinodex.models.model import Model


def shares(path: Path, model: str) -> dict:
    """Of all CPU time: the writer's, and that of the thread which hands out jobs and calls the writer."""
    writing = 0.0
    write = Writer.write

    def timed_write(*arguments):
        nonlocal writing
        started = time.thread_time()
        write(*arguments)
        writing += time.thread_time() - started

    Writer.write = timed_write
    with tempfile.TemporaryDirectory() as folder, Library(folder) as library:
        cpu_before = sum(psutil.Process().cpu_times()[:4])
        main_before = time.thread_time()
        done = library.index(path, model=model)
        main = time.thread_time() - main_before
        cpu = sum(psutil.Process().cpu_times()[:4]) - cpu_before
    Writer.write = write
    return {
        "seconds": round(done.elapsed_seconds, 1),
        "footage_seconds": round(done.footage_seconds),
        "cores_busy": round(cpu / done.elapsed_seconds, 2),
        "writer_percent": round(100 * writing / cpu, 2),
        "main_thread_percent": round(100 * main / cpu, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+", metavar="WHOLE PIECES")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a tiny one leaves decoding as all the work")
    args = parser.parse_args()
    Model(args.model)
    for path in args.paths:
        report(path=path.name, **shares(path, args.model))


if __name__ == "__main__":
    main()
