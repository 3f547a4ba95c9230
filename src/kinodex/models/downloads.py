"""Checking a downloaded checkpoint against the hashes that the hub gave for it."""

import hashlib
import io
import logging
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from kinodex.errors import KinodexError

_log = logging.getLogger(__name__)
_LONGEST_TIMEOUT_SECONDS = 24 * 3600


def bound_timeouts() -> None:
    """People set the hub's very high to mean none, and its HTTP client overflows on one of over 24 days."""
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_TIMEOUT_SECONDS)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _LONGEST_TIMEOUT_SECONDS)


def folder_of(name: str) -> Path | None:
    """None for a model that is not in the hub's cache."""
    from huggingface_hub import try_to_load_from_cache

    # A folder's path is no name on the hub.
    with suppress(ValueError):
        for file in ("config.json", "open_clip_config.json"):
            config = try_to_load_from_cache(name, file)
            if isinstance(config, str):
                return Path(config).parent
    return None


def mend(checkpoint: Path) -> list[Path]:
    """Download again each file that is damaged, and give those. A folder of the user's own has no hashes."""
    repository = checkpoint.parent.parent
    if checkpoint.parent.name != "snapshots" or not repository.name.startswith("models--") or not checkpoint.is_dir():
        return []
    from huggingface_hub import hf_hub_download

    bound_timeouts()
    name = repository.name.removeprefix("models--").replace("--", "/")
    damaged = {file: expected for file, expected in _hashes(name, checkpoint).items() if not _has_hash(file, expected)}
    for file, expected in damaged.items():
        _log.warning("The downloaded %s of %s is damaged. Downloading it again.", file.name, name)
        problem = f"{file} is damaged, and cannot be downloaded again"
        try:
            hf_hub_download(name, file.name, revision=checkpoint.name, cache_dir=repository.parent, force_download=True)
        except Exception as error:  # The hub's errors and those of its HTTP client share no narrower base.
            raise KinodexError(f"{problem} ({type(error).__name__}). Check the connection.") from error
        if not _has_hash(file, expected):
            raise KinodexError(f"{problem} intact. Check the disk.")
    return list(damaged)


def _hashes(name: str, checkpoint: Path) -> dict[Path, str]:
    """A file links to a blob that is named after its hash. On Windows it may not, and the hub's listing serves."""
    import huggingface_hub

    listed = {}
    # Earlier releases of the hub's client keep no listing.
    with suppress(Exception):
        tree = huggingface_hub.get_cached_repo_tree(name, revision=checkpoint.name, cache_dir=checkpoint.parents[2])
        listed = {entry.path: entry.blob_id for entry in tree}
    hashes = {}
    for file in checkpoint.iterdir():
        expected = file.readlink().name if file.is_symlink() else listed.get(file.name, "")
        if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", expected):
            hashes[file] = expected
    return hashes


def _has_hash(file: Path, expected: str) -> bool:
    try:
        status = file.stat()
        return _matches(file, expected, status.st_size, (status.st_mtime_ns, status.st_ctime_ns))
    except OSError:
        return False


@cache
def _matches(file: Path, expected: str, size: int, _changed: object) -> bool:
    """`expected` is a SHA-256, or Git's hash of a blob. For a large file, that blob is only a pointer to it."""
    with file.open("rb") as opened:
        sha256 = hashlib.file_digest(opened, "sha256").hexdigest()
        pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{sha256}\nsize {size}\n".encode()
        if expected in (sha256, _git_hash(io.BytesIO(pointer), len(pointer))):
            return True
        opened.seek(0)
        return expected == _git_hash(opened, size)


def _git_hash(contents: io.BufferedIOBase, size: int) -> str:
    digest = hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)
    return hashlib.file_digest(contents, lambda: digest).hexdigest()
