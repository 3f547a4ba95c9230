"""Paths that Windows opens only in their extended form, and names that it forbids. Plain text work, on any system."""

import ntpath

_EXTENDED = "\\\\?\\"
_EXTENDED_SHARE = "\\\\?\\UNC\\"
# Of a path's 260 characters, a folder must leave twelve for a name.
_LONGEST_PLAIN = 247


def is_forbidden(name: str) -> bool:
    """Whether Windows refuses it, or takes it for something else: a device, a stream, or the name less its end."""
    # On its own, `a:b` would be read as a drive and a name.
    return ntpath.isreserved(f".\\{name}")


def extended(path: str) -> str:
    """In the form that opens it even if it is long, or was named on another system. Any other stays as it is."""
    drive, below = ntpath.splitdrive(path.replace("/", "\\"))
    names = below.split("\\")
    is_whole = bool(drive) and below.startswith("\\") and not {".", ".."} & set(names)
    if not is_whole or drive.startswith((_EXTENDED, "\\\\.\\")):
        return path
    if len(path) <= _LONGEST_PLAIN and not any(map(is_forbidden, names)):
        return path
    return (_EXTENDED_SHARE + drive[2:] if drive.startswith("\\\\") else _EXTENDED + drive) + below


def plain(path: str) -> str:
    """As people and editing programs write it. A volume that has no letter has no such form."""
    if path.upper().startswith(_EXTENDED_SHARE):
        return "\\\\" + path[len(_EXTENDED_SHARE) :]
    bare = path.removeprefix(_EXTENDED)
    return bare if bare[1:2] == ":" else path
