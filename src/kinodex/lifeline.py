"""Ties a child process's life to its parent's."""

import os
import pickle
import queue
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any, BinaryIO


def exit_with_parent(listen: Callable[[BinaryIO], object] = lambda pipe: pipe.read()) -> None:
    """Exit when standard input closes, as it does however the parent dies, even if the main thread is stuck.

    `listen` reads the pipe until then.
    """
    # The pipe is moved out of everyone else's reach. On Windows, whatever asks about standard input while it is being
    # read waits for that read to end, and NumPy's libraries ask as they load.
    pipe = open(os.dup(sys.stdin.fileno()), "rb")  # noqa: SIM115
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())

    def watch() -> None:
        try:
            listen(pipe)
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def connect_to_parent() -> tuple[queue.SimpleQueue[Any], BinaryIO]:
    """What the parent pickles to standard input, and the pipe for answers. Ctrl-C is left to the parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    # Whatever a codec or a library prints must not end up among the answers.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen(pipe: BinaryIO) -> None:
        while True:
            requests.put(pickle.load(pipe))

    exit_with_parent(listen)
    return requests, answers
