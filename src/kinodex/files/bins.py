"""Bins, snapshots and folders of old versions: places that some program empties without asking."""

import os
import re

from kinodex.files import storage

_BINS = [
    # Windows, and the previous versions of an SMB share
    r"\$recycle\.bin",
    r"recycler/s-1-[\d-]+",
    r"system volume information",
    r"filehistory",
    r"@gmt-[\d.-]+",
    # macOS and Time Machine
    r"\.trashes",
    r"network trash folder",
    r"\.documentrevisions-v100",
    r"backups\.backupdb",
    r"\.mobilebackups",
    r"\.timemachine",
    r"com\.apple\.timemachine\.localsnapshots",
    # The freedesktop.org trash, Snapper, Timeshift, ZFS and NetApp
    r"\.trash(-\d+)?",
    r"(share|data)/trash",
    r"[.~]snapshots?",
    r"timeshift(-btrfs)?/snapshots[^/]*",
    r"\.zfs",
    # Android's media store renames a file. Galleries and file managers keep folders of their own.
    r"\.trashed-\d+-[^/]*",
    r"\.(filesbygoogle|global)trash",
    r"\.trashbin",
    # Synology, ASUSTOR and QNAP
    r"#recycle",
    r"#snapshot",
    r"@sharesnap",
    r"\.synologyworkingdirectory",
    r"\.?@recycle",
    r"@recently-snapshot",
    r"network recycle bin( \d+)?",
    # Samba's vfs_recycle, as it comes and as it is usually set up
    r"\.recycle(d|[._ -]?bin)?",
    r"\.deleted",
    # Syncthing, Resilio Sync, Dropbox, Nextcloud, MEGA and digiKam
    r"\.stversions",
    r"\.sync/archive",
    r"\.dropbox\.cache",
    r"files_(trashbin|versions)",
    r"\.debris",
    r"\.dtrash",
]
# A person's own folder may have one of these names, so it is indexed. What lies there may still be thrown away.
_DOUBTFUL = [r"trash(can)?", r"recycle[dr]?([ _-]?bin)?", r"(recently )?deleted( items| files)?"]
_ENDS_IN_BIN = re.compile(f"/({'|'.join(_BINS)})$")
_THROUGH_BIN = re.compile(f"/({'|'.join(_BINS + _DOUBTFUL)})/")


def is_bin(path: str) -> bool:
    """Whether this very folder or file is one. What lies inside is not, so that a bin that is named gets indexed."""
    return _ENDS_IN_BIN.search(_plain(path)) is not None


def may_be_emptied(path: str) -> bool:
    """Whether a file, or the one that it links to, lies in such a place."""
    return any(_THROUGH_BIN.search(_plain(each) + "/") for each in (path, storage.real_path(path)))


def _plain(path: str) -> str:
    return path.replace(os.sep, "/").casefold()
