"""From a model's name to a folder of its weights. The only code that opens a connection."""

import json
import os
from pathlib import Path

from kinodex.errors import KinodexError

_MODEL_TYPES = ("clip", "siglip", "siglip2")
_SMALL_FILES = ["*.json", "*.model", "merges.txt"]
_WEIGHT_FILES = ("model*.safetensors", "pytorch_model*.bin")


def canonical_name(model: str | os.PathLike[str]) -> str:
    """An absolute path for a folder, so that a library finds it from anywhere; a hub id as it is."""
    folder = Path(model).expanduser()
    return str(folder.resolve()) if os.fspath(model) and folder.is_dir() else os.fspath(model)


def weight_files(checkpoint: Path) -> list[Path]:
    return next((found for pattern in _WEIGHT_FILES if (found := sorted(checkpoint.glob(pattern)))), [])


def fetch(name: str, also: tuple[str, ...] = ()) -> Path:
    """The checkpoint's folder, downloaded unless it is on this machine. `also` allows further types of model."""
    if os.path.isabs(name):
        checkpoint = Path(name)
        _check_type(name, checkpoint, also)
    else:
        checkpoint = _download(name, also)
    if not weight_files(checkpoint):
        raise KinodexError(f"The model {name} has no weights. Give a checkpoint in transformers' format.")
    return checkpoint


def _download(name: str, also: tuple[str, ...]) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        weights = try_to_load_from_cache(name, "model.safetensors")
        if isinstance(weights, str) and Path(weights).with_name("preprocessor_config.json").exists():
            _check_type(name, Path(weights).parent, also)
            return Path(weights).parent
        # The small files come first, so that the wrong kind of model is refused before its weights are fetched.
        checkpoint = Path(snapshot_download(name, allow_patterns=_SMALL_FILES))
        _check_type(name, checkpoint, also)
        for pattern in _WEIGHT_FILES:
            if weight_files(Path(snapshot_download(name, allow_patterns=pattern))):
                break
    except KinodexError:
        raise
    except Exception as error:  # The hub's errors and those of its HTTP client share no narrower base.
        raise KinodexError(
            f"Cannot download the model {name} ({type(error).__name__}). "
            "Check the name and the connection, or give --model a folder that holds the checkpoint."
        ) from error
    return checkpoint


def model_type(checkpoint: Path) -> str | None:
    return json.loads((checkpoint / "config.json").read_bytes()).get("model_type")


def _check_type(name: str, checkpoint: Path, also: tuple[str, ...]) -> None:
    try:
        kind = model_type(checkpoint)
    except (OSError, ValueError) as error:
        raise KinodexError(f"The model {name} has no readable config.json. Give a checkpoint's folder.") from error
    if kind not in _MODEL_TYPES + also:
        raise KinodexError(f"The model {name} is of type {kind}. Give a SigLIP or CLIP checkpoint.")
