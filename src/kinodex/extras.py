"""The optional parts of the install, checked for before any work that needs them."""

from importlib.util import find_spec

from kinodex.errors import KinodexError

_MODULES = {
    "hanet": ("spacy", "h5py"),
    "mcp": ("mcp",),
    "open-clip": ("open_clip", "torch"),
    "parquet": ("pyarrow",),
    "ray": ("ray", "pyarrow"),
    "screen-text": ("rapidocr",),
    "speech": ("faster_whisper",),
    "torch": ("torch",),
    "train": ("accelerate", "peft", "torch"),
}


def is_installed(extra: str) -> bool:
    return all(map(find_spec, _MODULES[extra]))


def advice(extra: str) -> str:
    return f'It needs the {extra} extra. In the folder of Kinodex, run: pip install ".[{extra}]"'


def require(extra: str, purpose: str) -> None:
    """`purpose` follows "Cannot"."""
    if not is_installed(extra):
        raise KinodexError(f"Cannot {purpose}. {advice(extra)}")
