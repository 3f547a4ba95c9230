"""The folder that `train` writes: `config.json`, and the weights that were trained in `model.safetensors`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinodex.errors import KinodexError

if TYPE_CHECKING:
    from torch import Tensor

FORMAT = 1
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
OWN_TOWERS = "./towers"
"""The `base` of a rescorer whose towers were tuned with it. They lie inside its folder, and move with it."""
Config = dict[str, Any]


def read_config(folder: Path | str) -> Config | None:
    """None for anything but a folder of ours, such as a hub's name or a plain checkpoint."""
    if not Path(folder).is_absolute():
        return None
    try:
        config = json.loads((Path(folder) / CONFIG_FILE).read_bytes())
    except OSError, ValueError:
        return None
    if not isinstance(config, dict) or not {"method", "format"} <= config.keys():
        return None
    if config["format"] != FORMAT:
        raise KinodexError(f"The model {folder} has format {config['format']}, newer than this Kinodex reads. Upgrade.")
    if config.get("base") == OWN_TOWERS:
        config["base"] = str(Path(folder) / OWN_TOWERS)
    return config


def read_weights(folder: Path) -> dict[str, Tensor]:
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        return load_file(folder / WEIGHTS_FILE)
    except (OSError, SafetensorError) as error:
        raise KinodexError(f"The weights in {folder} are missing or damaged. Copy them again, or retrain.") from error


def save(folder: Path, config: Config, weights: dict[str, Tensor]) -> None:
    from safetensors.torch import save as as_bytes

    # Its own `save_file` would leave the file readable by this user alone.
    copies = {name: weight.detach().cpu().contiguous().clone() for name, weight in weights.items()}
    (folder / WEIGHTS_FILE).write_bytes(as_bytes(copies))
    # Last, and all at once, since it marks the folder as a model.
    draft = folder / f"{CONFIG_FILE}.draft"
    draft.write_text(json.dumps({"format": FORMAT} | config, indent=1))
    draft.replace(folder / CONFIG_FILE)
