"""Compiled graphs, kept beside their sources because loading one is quicker than compiling it.

OpenVINO's own cache would run a damaged one without a word. Here each has its checksum in its name.
"""

import mmap
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import xxhash

_KEPT_SECONDS = 30 * 24 * 3600


def folder_for(graph: Path) -> Path:
    return graph.with_suffix(".compiled")


def load(core: Any, graph: Path, settings: dict[str, Any]) -> tuple[Any, object] | None:
    """A compiled model and the memory that holds its weights, which must outlive it. None if none is intact."""
    import openvino

    for file in folder_for(graph).glob(f"{_key(settings)}-*.blob"):
        contents = _intact_contents(file)
        if contents is not None:
            tensor = openvino.Tensor(np.frombuffer(contents, np.uint8), shared_memory=True)
            with suppress(RuntimeError):
                return core.import_model(tensor, "CPU", settings), tensor
        with suppress(OSError):
            file.unlink()
    return None


def keep(model: Any, graph: Path, settings: dict[str, Any]) -> None:
    """On a full or read-only disk, the graph is simply compiled again next time."""
    contents = model.export_model().getbuffer()
    draft = folder_for(graph) / f"{uuid4().hex}.draft"
    with suppress(OSError):
        draft.parent.mkdir(exist_ok=True)
        _remove_old(draft.parent)
        try:
            draft.write_bytes(contents)
            draft.replace(draft.with_name(f"{_key(settings)}-{xxhash.xxh3_64_hexdigest(contents)}.blob"))
        finally:
            draft.unlink(missing_ok=True)


def damaged_below(folder: Path) -> list[Path]:
    return [file for file in folder.glob("*.compiled/*-*.blob") if _intact_contents(file) is None]


def remove_damaged_below(folder: Path) -> None:
    for file in damaged_below(folder):
        with suppress(OSError):
            file.unlink()


def replace_below(folder: Path, draft: Path) -> None:
    """Drop what was compiled from a folder's earlier graphs, and take what was compiled in `draft`."""
    for stale in folder.glob("*.compiled"):
        shutil.rmtree(stale, ignore_errors=True)
    for file in draft.glob("*.compiled/*.blob"):
        # Windows refuses while another process has the same one open.
        with suppress(OSError):
            (folder / file.parent.name).mkdir(exist_ok=True)
            file.replace(folder / file.relative_to(draft))


def _remove_old(folder: Path) -> None:
    """Most are those of an earlier OpenVINO. One that is still wanted takes a second or two to compile again."""
    for file in folder.iterdir():
        with suppress(OSError):
            if time.time() - file.stat().st_mtime > _KEPT_SECONDS:
                file.unlink()


def _key(settings: dict[str, Any]) -> str:
    """Unlike a graph, a compiled one serves only the release that made it."""
    import openvino

    return xxhash.xxh3_64_hexdigest(ascii((openvino.get_version(), settings)).encode())


def _intact_contents(file: Path) -> mmap.mmap | None:
    try:
        with file.open("rb") as opened:
            # Copy-on-write, since OpenVINO takes only writable arrays. Nothing is written, so processes share it.
            contents = mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_COPY)
    except OSError, ValueError:
        return None
    return contents if file.stem.endswith(xxhash.xxh3_64_hexdigest(contents)) else None
