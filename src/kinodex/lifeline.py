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

    def watch() -> None:
        try:
            # A file of its own: the interpreter's shutdown would wait for the lock on `sys.stdin`.
            listen(open(os.dup(sys.stdin.fileno()), "rb"))  # noqa: SIM115
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
