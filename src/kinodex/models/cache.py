"""Models prepared for this machine, kept in the user's cache folder. What is found damaged is prepared again."""

import io
import json
import logging
import os
import platform
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import xxhash

from kinodex import extras
from kinodex.errors import KinodexError, reason_for
from kinodex.models import checkpoints, eviction, trained
from kinodex.models.card import CARD_FILE
from kinodex.models.dual_encoder import merging_schedule
from kinodex.models.manifest import MANIFEST_FILE, DamagedFileError, Manifest
from kinodex.models.openvino import compiled
from kinodex.models.openvino.cpu import CpuGraph, processor_name

# Raise this when an export made by earlier code would no longer do.
_RECIPE = 6
_DRAFT_FOLDER = "draft"
_log = logging.getLogger(__name__)


def cache_folder() -> Path:
    return Path(os.environ.get("KINODEX_CACHE") or platformdirs.user_cache_path("kinodex"))


def prepared_folder(name: str, part: str = "towers") -> Path:
    """Where the export of a model is, or will be. A change of processor or local weights moves it.

    The environment has no say: every release of OpenVINO that Kinodex accepts reads the graphs of every other.
    """
    facts: list[object] = [_RECIPE, name, part, _machine(), *merging_schedule.fingerprint_facts()]
    if os.path.isabs(name) and os.path.isdir(name):
        files = [*checkpoints.weight_files(Path(name)), *sorted(Path(name).glob("*config.json"))]
        facts += [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        config = trained.read_config(name)
        if config and "base" in config:
            facts.append(prepared_folder(config["base"]).name)
    return cache_folder() / "models" / xxhash.xxh3_64_hexdigest(ascii(facts).encode())


def _machine() -> str:
    return f"{platform.machine()} {processor_name()}"


def prepare(name: str, part: str = "towers", import_path: str | None = None) -> Path:
    """Download and export a model, unless that has been done."""
    return PreparedModel(name, part=part, import_path=import_path).folder


class PreparedModel:
    """The files of one export. Each is checked when it is read, so start-up pays only for what it uses."""

    def __init__(self, name: str, part: str = "towers", import_path: str | None = None) -> None:
        """`part` is one that `export_process` knows. `import_path` holds the code of a researcher's own method."""
        self.name = name
        self.folder = prepared_folder(name, part)
        self._part = part
        self._import_path = import_path
        self._origin = eviction.Origin(name=name, part=part, machine=_machine())
        manifest = Manifest.load(self.folder)
        self._manifest = manifest if manifest and manifest.has_sizes(self.folder) else self._mended()
        self._origin.note_use(self.folder)
        self._fingerprint: str | None = None
        self.card: dict[str, Any] = json.loads(self.read(CARD_FILE))
        self._fingerprint = self.card.get("fingerprint")

    def read(self, file: str, start: int = 0, stop: int | None = None) -> bytes:
        with suppress(DamagedFileError):
            return self._manifest.read(self.folder, file, start, stop)
        self.mend()
        try:
            return self._manifest.read(self.folder, file, start, stop)
        except DamagedFileError as error:
            raise KinodexError(
                f"{self.folder / file} was damaged as soon as it was written. Check the disk."
            ) from error

    def arrays(self, file: str) -> Any:
        """From a `.npy` or `.npz` file."""
        return np.load(io.BytesIO(self.read(file)))

    def checked_folder(self, prefix: str = "") -> Path:
        """For a library that opens files by itself: the folder, once those that begin with `prefix` are checked."""
        files = [file for file in self._manifest.sizes if file.startswith(prefix)]
        if not all(self._manifest.is_intact(self.folder, file) for file in files):
            self.mend()
        return self.folder

    def graph(self, file: str, floats: str, *, for_one_input: bool = False) -> CpuGraph:
        load = partial(
            CpuGraph,
            self.folder / file,
            for_one_input=for_one_input,
            keep_compiled=True,
            check_files=lambda: self.checked_folder(f"{Path(file).stem}."),
        )
        if floats != "f32":
            # This processor, or this release of OpenVINO, may lack a kernel in that precision.
            with suppress(RuntimeError):
                return load(floats)
        return load("f32")

    def mend(self) -> None:
        """Check every byte, and prepare the model again if any is wrong."""
        self._manifest = self._mended()
        compiled.remove_damaged_below(self.folder)
        card = json.loads((self.folder / CARD_FILE).read_bytes())
        if self._fingerprint not in (None, card.get("fingerprint")):
            raise KinodexError(f"The weights of {self.name} changed while it was in use. Run the command again.")

    def _mended(self) -> Manifest:
        checkpoint = checkpoints.fetch(self.name, self._part)
        if trained.read_config(checkpoint) or checkpoints.weight_files(checkpoint)[0].suffix != ".safetensors":
            extras.require("torch", f"prepare the model {self.name}")
        try:
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            with eviction.lock_of(self.folder):
                # Another process may have seen to it meanwhile.
                manifest = Manifest.load(self.folder)
                if manifest and all(manifest.is_intact(self.folder, file) for file in manifest.sizes):
                    return manifest
                self._announce()
                return self._export(checkpoint, self._import_path or (manifest.import_path if manifest else None))
        except OSError as error:
            raise KinodexError(
                f"Cannot prepare the model {self.name} in {self.folder}: {reason_for(error)}. "
                "Check the free space, or set KINODEX_CACHE to another folder."
            ) from error

    def _announce(self) -> None:
        if (self.folder / MANIFEST_FILE).exists():
            _log.warning("The cached copy of %s is damaged. Preparing it again can take a few minutes.", self.name)
        else:
            _log.info("Preparing %s for this machine. This happens once, and can take a few minutes.", self.name)

    def _export(self, checkpoint: Path, import_path: str | None) -> Manifest:
        draft = self.folder / _DRAFT_FOLDER
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        self._origin.note_use(self.folder)
        try:
            _run_export(self.name, [self._part, str(checkpoint), str(draft)], import_path)
            manifest = Manifest.of(draft, import_path)
            _install(draft, manifest, self.folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        eviction.remove_outdated(self.folder)
        return manifest


def damaged_files(folder: Path) -> list[str]:
    """Reads every byte of an export. One with no manifest has nothing to be checked against."""
    if not (folder / MANIFEST_FILE).exists():
        return []
    manifest = Manifest.load(folder)
    if manifest is None:
        return [MANIFEST_FILE]
    damaged = [file for file in manifest.sizes if not manifest.is_intact(folder, file)]
    return damaged + [file.relative_to(folder).as_posix() for file in compiled.damaged_below(folder)]


def discard(folder: Path) -> None:
    """Remove an export, which is made again when it is next wanted."""
    with eviction.lock_of(folder):
        shutil.rmtree(folder, ignore_errors=True)


def _run_export(name: str, arguments: list[str], import_path: str | None) -> None:
    """In another process, so that the libraries and gigabytes that exporting needs are gone afterwards."""
    command = [sys.executable, "-P", "-m", "kinodex.models.export_process", *arguments]
    env = dict(os.environ)
    if import_path:
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), import_path]))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, stdout=2, env=env) as export:
        assert export.stderr
        complaints = export.stderr.read().decode(errors="replace").strip().splitlines()
    if export.returncode:
        _log.debug("\n".join(complaints))
        cause = complaints[-1] if complaints else f"exit status {export.returncode}"
        raise KinodexError(f"Cannot prepare the model {name}: {cause}. Check its files and the free space.")


def _install(draft: Path, manifest: Manifest, folder: Path) -> None:
    """Only what differs is replaced, and by renaming, since other processes may be using the rest."""
    for file in sorted(manifest.sizes, key=lambda file: file == CARD_FILE):
        if not manifest.is_intact(folder, file):
            (folder / file).parent.mkdir(exist_ok=True)
            (draft / file).replace(folder / file)
    compiled.replace_below(folder, draft)
    manifest.save(draft)
    (draft / MANIFEST_FILE).replace(folder / MANIFEST_FILE)
