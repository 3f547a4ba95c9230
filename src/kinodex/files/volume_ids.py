"""Names for drives that outlast an unplugging, where the system has them."""

import ctypes
import os
import re
import struct
import sys
import uuid
from contextlib import suppress
from pathlib import Path

_BY_UUID = Path("/dev/disk/by-uuid")
_MOUNT_TABLE = Path("/proc/self/mountinfo")
# From macOS's <sys/attr.h>.
_ATTR_BIT_MAP_COUNT = 5
_ATTR_VOL_INFO = 0x80000000
_ATTR_VOL_UUID = 0x00040000
_ATTR_VOL_MOUNTEDDEVICE = 0x00008000
# A Mac's root is a snapshot that each update replaces. The user's files are on this volume.
_MAC_DATA = "/System/Volumes/Data"
_NUMBERED = re.compile(r"(?P<number>[0-9a-f]+)-(?P<made>0|-?\d{5,})")
# FAT has no date for its root, and gives 1970 or 1980 for every card.
_FIRST_REAL_DATE = 400_000_000


def volume_id(mount: str) -> str:
    """The volume's UUID or serial number, or a share's address. Failing those, a number that may change."""
    if sys.platform == "win32":
        lasting: str | None = _serial_id(os.stat(mount).st_dev)
    elif sys.platform == "darwin":
        lasting = _id_on_macos(mount)
    else:
        lasting = _id_on_linux(mount)
    return lasting or _numbered_id(mount)


def is_numbered(volume: str) -> bool:
    """Whether it is the kind of id that may change. Libraries of formats 1 and 2 mostly hold no other."""
    return _NUMBERED.fullmatch(volume) is not None


def numbered_id_fits(volume: str, mount: str) -> bool:
    """Whether it is certain, from a numbered id alone, that it was given to the drive now at `mount`."""
    parts = _NUMBERED.fullmatch(volume)
    if parts is None:
        return False
    if sys.platform == "win32":
        return _serial_id(int(parts["number"], 16)) == _serial_id(os.stat(mount).st_dev)
    if sys.platform == "darwin":
        # The number is the slot's rather than the drive's, but the moment of formatting lasts.
        return int(parts["made"]) > _FIRST_REAL_DATE and _numbered_id(mount).endswith(f"-{parts['made']}")
    return volume == _numbered_id(mount)


def mounted_from(mount: str) -> tuple[str, str]:
    """On Linux, the type of the file system at `mount` and where it comes from."""
    found = "", ""
    with suppress(OSError):
        for line in os.fsdecode(_MOUNT_TABLE.read_bytes()).splitlines():
            place, _, origin = line.partition(" - ")
            if _unescaped(place.split(" ")[4]) == mount:
                kind, source = origin.split(" ")[:2]
                found = kind, _unescaped(source)
    return found


def _numbered_id(mount: str) -> str:
    status = os.stat(mount)
    number = os.statvfs(mount).f_fsid if hasattr(os, "statvfs") else 0
    return f"{number or status.st_dev:x}-{getattr(status, 'st_birthtime', 0):.0f}"


def _serial_id(device: int) -> str:
    """The lower half of an NTFS serial number, which is how libraries have it stored."""
    return f"serial {device & 0xFFFFFFFF:08x}"


def _id_on_linux(mount: str) -> str | None:
    device = os.stat(mount).st_dev
    for link in _BY_UUID.glob("*"):
        with suppress(OSError):
            if link.stat().st_rdev == device:
                return link.name
    return _share_id(mounted_from(mount)[1])


def _id_on_macos(mount: str) -> str | None:
    if mount == "/" and os.path.isdir(_MAC_DATA):
        mount = _MAC_DATA
    # A share may make up a UUID each time, so its address comes first.
    if device := _volume_attribute(mount, _ATTR_VOL_MOUNTEDDEVICE):
        (offset,) = struct.unpack_from("=i", device)
        if share := _share_id(os.fsdecode(device[offset:].partition(b"\0")[0])):
            return share
    found = _volume_attribute(mount, _ATTR_VOL_UUID)[:16]
    return f"uuid {uuid.UUID(bytes=found)}" if len(found) == 16 and any(found) else None


def _volume_attribute(mount: str, attribute: int) -> bytes:
    """What getattrlist(2) answers, without the length that comes first. Empty if the volume has no such thing."""
    request = struct.pack("=2H5I", _ATTR_BIT_MAP_COUNT, 0, 0, _ATTR_VOL_INFO | attribute, 0, 0, 0)
    reply = ctypes.create_string_buffer(2048)
    failed = ctypes.CDLL(None).getattrlist(os.fsencode(mount), request, reply, ctypes.c_size_t(len(reply)), 0)
    (length,) = struct.unpack_from("=I", reply.raw)
    return b"" if failed else reply.raw[4:length]


def _share_id(source: str) -> str | None:
    """From //server/share or server:/folder. Whoever is logged in is left out, with any password."""
    if not (source.startswith("//") or (":" in source and not source.startswith("/"))):
        return None
    return f"share {source.rpartition('@')[2].lstrip('/')!a}"


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field)
