"""When a file last changed in any way. Unlike its modification time, no program sets this back."""

import ctypes
import os
import sys
from functools import cache
from typing import Any

from kinodex.files import storage

# From Windows' headers.
_FILE_READ_ATTRIBUTES = 0x80
_SHARE_EVERYTHING = 0x7
_OPEN_EXISTING = 3
_FILE_FLAG_BACKUP_SEMANTICS = 0x02000000
_FILE_FLAG_OPEN_NO_RECALL = 0x00100000
_FILE_BASIC_INFO = 0
_TICKS_BEFORE_1970 = 116_444_736_000_000_000
_NS_PER_TICK = 100


def change_time_ns(path: str, status: os.stat_result) -> int:
    """On Windows, `st_ctime` is when the file was made, so the drive is asked. FAT keeps no such time."""
    if sys.platform == "win32":
        kernel = _kernel32()
        flags = _FILE_FLAG_BACKUP_SEMANTICS | _FILE_FLAG_OPEN_NO_RECALL
        opening = _FILE_READ_ATTRIBUTES, _SHARE_EVERYTHING, None, _OPEN_EXISTING, flags, None
        handle = ctypes.c_void_p(kernel.CreateFileW(storage.native(path), *opening))
        if handle.value != ctypes.c_void_p(-1).value:
            # When it was made, read, written and changed, and then its attributes.
            facts = (ctypes.c_int64 * 5)()
            answered = kernel.GetFileInformationByHandleEx(handle, _FILE_BASIC_INFO, facts, ctypes.sizeof(facts))
            kernel.CloseHandle(handle)
            changed_ns = (facts[3] - _TICKS_BEFORE_1970) * _NS_PER_TICK
            if answered and 0 < changed_ns < 2**63:
                return changed_ns
    return status.st_ctime_ns


@cache
def _kernel32() -> Any:
    kernel = ctypes.WinDLL("kernel32")  # type: ignore[attr-defined]
    kernel.CreateFileW.restype = ctypes.c_void_p
    return kernel
