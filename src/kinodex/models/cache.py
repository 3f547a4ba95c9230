"""Models prepared for this machine, kept in the user's cache folder."""

import logging
import os
import platform
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import platformdirs
import xxhash

from kinodex import extras
from kinodex.errors import KinodexError
from kinodex.models import checkpoints, trained
from kinodex.models.card import CARD_FILE
from kinodex.models.openvino.cpu import processor_name

# Raise this when an export made by earlier code would no longer do.
_RECIPE = 5
_log = logging.getLogger(__name__)


def cache_folder() -> Path:
    return Path(os.environ.get("KINODEX_CACHE") or platformdirs.user_cache_path("kinodex"))


def prepared_folder(name: str, part: str = "towers") -> Path:
    """Where the export of a model is, or will be. A change of machine, runtime or local weights moves it."""
    facts: list[object] = [
        _RECIPE,
        name,
        part,
        platform.machine(),
        processor_name(),
        version("openvino"),
        # With torch, the export also finds out whether there is a GPU.
        extras.is_installed("torch") and version("torch"),
    ]
    if os.path.isabs(name) and os.path.isdir(name):
        files = [*checkpoints.weight_files(Path(name)), *sorted(Path(name).glob("*config.json"))]
        facts += [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        if (config := trained.read_config(name)) and "base" in config:
            facts.append(prepared_folder(config["base"]).name)
    return cache_folder() / "models" / xxhash.xxh3_64_hexdigest(ascii(facts).encode())


def prepare(name: str, part: str = "towers", import_path: str | None = None) -> Path:
    """Download and export a model, unless that has been done. `part` is one that `export` knows.

    `import_path` is a folder that holds the code of a researcher's own method.
    """
    folder = prepared_folder(name, part)
    if (folder / CARD_FILE).exists():
        return folder
    from filelock import FileLock

    checkpoint = checkpoints.fetch(name, part)
    if trained.read_config(checkpoint) or checkpoints.weight_files(checkpoint)[0].suffix != ".safetensors":
        extras.require("torch", f"prepare the model {name}")
    if shutil.which("nvidia-smi") and not extras.is_installed("torch"):
        _log.warning("The NVIDIA GPU will not be used. %s", extras.advice("torch"))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / CARD_FILE).exists():
            _log.info("Preparing %s for this machine. This happens once, and takes about half a minute.", name)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            # Another process, so that the libraries and gigabytes that exporting needs are gone afterwards.
            command = [sys.executable, "-P", "-m", "kinodex.models.export", part, str(checkpoint), str(folder)]
            env = dict(os.environ)
            if import_path:
                env["PYTHONPATH"] = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), import_path]))
            with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, stdout=2, env=env) as export:
                assert export.stderr
                complaints = export.stderr.read().decode(errors="replace").strip().splitlines()
            if export.returncode or not (folder / CARD_FILE).exists():
                _log.debug("\n".join(complaints))
                cause = complaints[-1] if complaints else f"exit status {export.returncode}"
                raise KinodexError(f"Cannot prepare the model {name}: {cause}. Check its files and the free space.")
    return folder
