"""The kinds of file that public annotations come in."""

import json
import pickle
from collections import OrderedDict, defaultdict
from pathlib import Path
from typing import Any

from kinodex.errors import KinodexError
from kinodex.text import read_text

_CONTAINERS = {
    **{
        (module, kind.__name__): kind for module in ("builtins", "__builtin__") for kind in (set, frozenset, list, dict)
    },
    **{("collections", kind.__name__): kind for kind in (OrderedDict, defaultdict)},
}


def read_json(file: Path) -> Any:
    try:
        return json.loads(read_text(file))
    except json.JSONDecodeError as error:
        raise KinodexError(f"Line {error.lineno} of {file} is not JSON: {error.msg}.") from error


def read_pickle(file: Path) -> Any:
    class DataOnly(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if (module, name) not in _CONTAINERS:
                raise pickle.UnpicklingError(f"it would run {module}.{name}")
            return _CONTAINERS[module, name]

    try:
        with file.open("rb") as opened:
            return DataOnly(opened, encoding="utf-8").load()
    except (OSError, EOFError, ValueError, TypeError, pickle.UnpicklingError) as error:
        raise KinodexError(f"Cannot read {file}: {error}. Only plain data is read from a pickle.") from error


def numbered_lines(file: Path) -> list[tuple[int, str]]:
    """Those that are not blank."""
    return [(number, line.strip()) for number, line in enumerate(read_text(file).split("\n"), 1) if line.strip()]
