"""The optional parts of the install, checked for before any work that needs them."""

import os
import sys
from importlib.util import find_spec

from kinodex.errors import KinodexError

_CUDA_INDEX = "https://download.pytorch.org/whl/cu132"
_MODULES = {
    "hanet": ("spacy", "h5py"),
    "mcp": ("mcp",),
    "open-clip": ("open_clip", "torch"),
    "parquet": ("pyarrow",),
    "ray": ("ray",),
    "screen-text": ("rapidocr",),
    "speech": ("faster_whisper",),
    "torch": ("torch",),
    "train": ("accelerate", "peft", "torch"),
}
# Each needs a library that has no wheels for a later Python.
_NEWEST_PYTHON = dict.fromkeys(("hanet", "ray", "screen-text", "speech"), (3, 14))


def is_installed(extra: str) -> bool:
    return all(map(find_spec, _MODULES[extra]))


def advice(extra: str) -> str:
    newest = _NEWEST_PYTHON.get(extra)
    if newest and sys.version_info[:2] > newest:
        python = ".".join(map(str, newest))
        command = f'uv tool install ".[{extra}]" --python {python}'
        return f"It needs the {extra} extra, which needs Python {python}. In the folder of Kinodex, run: {command}"
    return f"It needs the {extra} extra. In the folder of Kinodex, run: {install_command(extra)}"


def install_command(extra: str, *, with_cuda: bool = False) -> str:
    """uv's environments have no pip, and one that it made for a tool is not even active.

    `with_cuda` also replaces a build of torch that is for the CPU alone, as PyPI's for Windows is.
    """
    if find_spec("pip"):
        cuda = f" --force-reinstall --extra-index-url {_CUDA_INDEX}" if with_cuda else ""
        return f'pip install ".[{extra}]"{cuda}'
    cuda = " --reinstall-package torch --torch-backend auto" if with_cuda else ""
    kind = "pip" if os.environ.get("VIRTUAL_ENV") == sys.prefix else "tool"
    return f'uv {kind} install ".[{extra}]"{cuda}'


def require(extra: str, purpose: str) -> None:
    """`purpose` follows "Cannot"."""
    if not is_installed(extra):
        raise KinodexError(f"Cannot {purpose}. {advice(extra)}")
