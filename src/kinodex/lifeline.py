"""Ties a child process's life to its parent's."""

import os
import sys
import threading
from collections.abc import Callable
from typing import BinaryIO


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
