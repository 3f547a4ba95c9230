"""Prepares a checkpoint for this machine: `python -m kinodex.models.export_process PART CHECKPOINT FOLDER`."""

import sys
import traceback
from importlib import import_module
from pathlib import Path

from kinodex.errors import KinodexError
from kinodex.lifeline import exit_with_parent

_EXPORTERS = {
    "towers": "dual_encoder.export_towers",
    "rescorer": "rescorers.export_rescorer",
    "captioner": "captioner",
    "speech": "speech",
    "sentences": "sentences.export",
}


def export(part: str, checkpoint: str, folder: str) -> None:
    exporter = import_module(f"kinodex.models.{_EXPORTERS[part]}")
    exporter.export(Path(checkpoint), Path(folder))


if __name__ == "__main__":
    exit_with_parent()
    if sys.argv[1] == "speech" and any(Path(sys.argv[2]).glob("*.safetensors")):
        # CTranslate2 would import torch, and their OpenMP runtimes clash.
        sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        export(*sys.argv[1:])
    except KinodexError as error:
        sys.exit(str(error).rstrip("."))
    except Exception as error:  # The parent shows the last line, and a converter's message may run to hundreds.
        traceback.print_exc()
        sys.exit(f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")
