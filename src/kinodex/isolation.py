"""An object that lives in a process of its own, whose methods are called through a pipe.

FAISS, torch and CTranslate2 each bring an OpenMP runtime, and on macOS and Windows two in one process can abort it.
"""

import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from kinodex.errors import KinodexError
from kinodex.lifeline import connect_to_parent


class IsolationError(KinodexError):
    """The process has ended, or could not do what it was asked."""


class Isolated:
    """The process ends when nothing refers to this any more. Thread-safe."""

    def __init__(self, program: Path, title: str, environment: Mapping[str, str] | None = None) -> None:
        """Returns at once, while `program` starts and calls `serve`. Messages begin with `title`."""
        self._title = title
        # Not multiprocessing, which would run the user's script again.
        self._process = subprocess.Popen(
            [sys.executable, "-P", program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, **(environment or {})},
        )
        self._lock = threading.Lock()
        self._stop = weakref.finalize(self, _stop, self._process)

    def is_running(self) -> bool:
        return self._process.poll() is None

    def call(self, method: str, *arguments: object) -> Any:
        """The system's own errors are raised as they are."""
        assert self._process.stdin and self._process.stdout
        with self._lock:
            try:
                pickle.dump((method, arguments), self._process.stdin, pickle.HIGHEST_PROTOCOL)
                self._process.stdin.flush()
                answer, failure = pickle.load(self._process.stdout)
            except (EOFError, OSError, ValueError, pickle.UnpicklingError) as error:
                self._stop()
                raise IsolationError(
                    f"{self._title} was stopped or could not start; memory may be short. Try again."
                ) from error
            except BaseException:
                # After an interruption, the next call would get this one's answer.
                self._stop()
                raise
        if isinstance(failure, OSError):
            raise failure
        if failure:
            raise IsolationError(f"{self._title} failed ({failure}). Run `kinodex doctor`.")
        return answer


def serve(held: object) -> NoReturn:
    """The other end: answers calls of `held`'s methods until the parent is gone."""
    calls, answers = connect_to_parent()
    while True:
        pickle.dump(_outcome(held, *calls.get()), answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


def _outcome(held: object, method: str, arguments: tuple[object, ...]) -> tuple[object, OSError | str | None]:
    try:
        return getattr(held, method)(*arguments), None
    except OSError as error:
        return None, error
    except Exception as error:  # As text, since a library's own class would import that library in the parent.
        return None, f"{type(error).__name__}: {error}"


def _stop(process: subprocess.Popen[bytes]) -> None:
    # Leaving the block closes its pipes and waits.
    with suppress(OSError), process:
        process.kill()
