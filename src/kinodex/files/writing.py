"""Making files without ever replacing one, or leaving half of one."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from kinodex.errors import KinodexError


@contextmanager
def new_file(wanted: Path, *, or_numbered: bool = False) -> Iterator[Path]:
    """An empty file to fill. With `or_numbered`, a name that is taken gives way to `name (2)`."""
    file = None
    try:
        for number in count(1):
            candidate = wanted if number == 1 else wanted.with_stem(f"{wanted.stem} ({number})")
            try:
                candidate.touch(exist_ok=False)
            except FileExistsError:
                if or_numbered:
                    continue
                raise taken(wanted) from None
            yield (file := candidate)
            return
    except BaseException as error:
        if file:
            file.unlink(missing_ok=True)
        if isinstance(error, OSError):
            raise KinodexError(f"Cannot write {wanted}: {error.strerror or error}.") from error
        raise


def taken(file: Path) -> KinodexError:
    return KinodexError(f"{file} exists, and an export never overwrites. Choose another name.")
