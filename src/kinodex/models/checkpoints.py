"""From a model's name to a folder of its weights. With `downloads`, the only code that opens a connection."""

import json
import os
import re
from pathlib import Path

from kinodex import extras
from kinodex.errors import KinodexError
from kinodex.models import downloads, trained

OPEN_CLIP_CONFIG = "open_clip_config.json"
_KINDS: dict[str, tuple[tuple[str, ...], str]] = {
    "towers": (("clip", "siglip", "siglip2", "open_clip"), "SigLIP or CLIP"),
    "backbone": (("clip", "siglip", "siglip2", "resnet"), "ResNet, SigLIP or CLIP"),
    "speech": (("whisper",), "Whisper"),
    "sentences": (("bert",), "BERT sentence"),
}
_SMALL_FILES = ["*.json", "*.model", "*.jinja", "merges.txt"]
_WEIGHT_FILES = (
    "model*.safetensors",
    "pytorch_model*.bin",
    "open_clip_model.safetensors",
    "open_clip_pytorch_model.bin",
)


def canonical_name(model: str | os.PathLike[str]) -> str:
    """An absolute path for a folder, so that a library finds it from anywhere; a hub id as it is."""
    folder = Path(model).expanduser()
    return str(folder.resolve()) if os.fspath(model) and folder.is_dir() else os.fspath(model)


def weight_files(checkpoint: Path) -> list[Path]:
    for pattern in _WEIGHT_FILES:
        files = sorted(checkpoint.glob(pattern))
        if files:
            return files
    return []


def fetch(name: str, part: str = "towers") -> Path:
    """The checkpoint's folder, downloaded unless it is intact on this machine. `part` says what it is wanted for."""
    config = trained.read_config(name)
    if config:
        if config["method"] == "dml":
            raise KinodexError(f"The model {name} finds copies, not sentences. Give it to `copies --shortlist`.")
        if "base" not in config:
            raise KinodexError(f"The model {name} was trained on precomputed features, so it cannot search videos.")
        fetch(config["base"])
        trained_file = Path(name) / trained.WEIGHTS_FILE
        if not trained_file.exists():
            raise KinodexError(f"{trained_file} is missing. Copy the model again, or retrain it.")
        return Path(name)
    checkpoint = _checked(name, Path(name), part) if os.path.isabs(name) else _download(name, part)
    if not weight_files(checkpoint):
        raise KinodexError(f"The model {name} has no weights. Give a checkpoint in transformers' or OpenCLIP's format.")
    return checkpoint


def base_of(checkpoint: Path) -> Path:
    """The plain checkpoint that a trained model was tuned from. A plain one is its own."""
    config = trained.read_config(checkpoint)
    return base_of(fetch(config["base"])) if config else checkpoint


def _download(name: str, part: str) -> Path:
    from huggingface_hub import snapshot_download

    downloads.bound_timeouts()
    try:
        cached = downloads.folder_of(name)
        if cached and _is_whole(cached, part):
            return _checked(name, cached, part)
        # The small files come first, so that the wrong kind of model is refused before its weights are fetched.
        checkpoint = _checked(name, Path(snapshot_download(name, allow_patterns=_SMALL_FILES)), part)
        for pattern in _WEIGHT_FILES:
            if weight_files(Path(snapshot_download(name, allow_patterns=pattern))):
                break
    except KinodexError:
        raise
    except Exception as error:  # The hub's errors and those of its HTTP client share no narrower base.
        raise KinodexError(
            f"Cannot download the model {name} ({type(error).__name__}). Check the name and the connection, "
            f"or run `hf download {name} --local-dir FOLDER` elsewhere and give that folder."
        ) from error
    return checkpoint


def _is_whole(checkpoint: Path, part: str) -> bool:
    """A download may have been stopped, or made by a program that needed less of it."""
    weights = weight_files(checkpoint)
    shards = re.search(r"-of-(\d+)", weights[0].name) if weights else None
    has_no_processor = part == "sentences" or (checkpoint / OPEN_CLIP_CONFIG).exists()
    companion = "tokenizer.json" if has_no_processor else "preprocessor_config.json"
    return len(weights) >= (int(shards[1]) if shards else 1) and (checkpoint / companion).exists()


def model_type(checkpoint: Path) -> str | None:
    """A checkpoint that is in both formats is read in transformers', which needs no torch."""
    config = checkpoint / "config.json"
    is_open_clip = (checkpoint / OPEN_CLIP_CONFIG).exists()
    kind = None if is_open_clip and not config.exists() else json.loads(config.read_bytes()).get("model_type")
    return "open_clip" if is_open_clip and kind not in _KINDS["towers"][0] else kind


def _checked(name: str, checkpoint: Path, part: str) -> Path:
    downloads.mend(checkpoint)
    try:
        kind = model_type(checkpoint)
    except (OSError, ValueError) as error:
        raise KinodexError(f"The model {name} has no readable config.json. Give a checkpoint's folder.") from error
    if part == "captioner":
        from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

        kinds = tuple(MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES)
        wanted = "vision-language"
    else:
        kinds, wanted = _KINDS[part]
    if kind not in kinds:
        raise KinodexError(f"The model {name} is of type {kind}. Give a {wanted} checkpoint.")
    if kind == "open_clip":
        extras.require("open-clip", f"read the model {name}, which is in OpenCLIP's format")
    return checkpoint
