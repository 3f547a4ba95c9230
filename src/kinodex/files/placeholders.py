"""Files that a cloud drive shows but does not hold, and would download if they were read."""

import errno
import os
import stat

from kinodex.files.kinds import looks_like_video
from kinodex.files.volume_ids import mounted_from

PLACEHOLDER = "a cloud placeholder, which a scan never downloads; make it available offline"
_WINDOWS_RECALL_ON_ACCESS = 0x400000 | 0x40000 | stat.FILE_ATTRIBUTE_OFFLINE
_MACOS_DATALESS = 0x40000000
# File systems keep small files inside their own records, where they take no blocks.
_INLINE_BYTES = 4096
# Windows' drives as WSL shows them, where taking no blocks is the only sign of OneDrive's placeholders.
_WINDOWS_MOUNTS = ("9p", "drvfs")


def is_icloud_stub(path: str) -> bool:
    return path.endswith(".icloud") and looks_like_video(path.removesuffix(".icloud"))


def is_flagged(status: os.stat_result) -> bool:
    """Whether Windows or macOS says that it is one."""
    on_windows = getattr(status, "st_file_attributes", 0) & _WINDOWS_RECALL_ON_ACCESS
    return bool(on_windows or getattr(status, "st_flags", 0) & _MACOS_DATALESS)


def is_hollow(path: str, status: os.stat_result, mount: str) -> bool:
    """Whether it has a size but no data. Some FUSE and network drives report no blocks for any file."""
    if getattr(status, "st_blocks", None) != 0 or status.st_size <= _INLINE_BYTES:
        return False
    kind, source = mounted_from(mount)
    if kind in _WINDOWS_MOUNTS and (source == "drvfs" or source[1:2] == ":"):
        return True
    try:
        with open(path, "rb", buffering=0) as file:
            # Nothing is read. A drive that keeps no track of holes answers that data begins at once.
            file.seek(0, os.SEEK_DATA)
    except OSError as error:
        return error.errno == errno.ENXIO
    return False
