"""What is noted of a file when it is seen."""

from typing import Literal, NamedTuple


class Stamp(NamedTuple):
    """What the file system says of a file. While it stays the same, the file is not read again."""

    size: int
    mtime_ns: int
    ctime_ns: int
    inode: str

    def untouched_since(self, other: Stamp) -> bool:
        """Inodes are left out: FAT and network drives make them up anew at each mount."""
        return self[:3] == other[:3]

    def same_content_as(self, other: Stamp) -> bool:
        """The part that a move, a remount or a change of owner leaves alone."""
        return self[:2] == other[:2]


class FileRecord(NamedTuple):
    path: str
    volume: str
    """Tells one drive from another that is mounted in the same place."""
    mount: str
    root: str
    """The file or folder that the user named."""
    stamp: Stamp
    video_id: int | None = None
    state: Literal["skipped", "failed"] | None = None
    reason: str | None = None
    try_again: bool = False
    """Whether the trouble may pass without a change to the file."""
    proxy_of: int | None = None
    """The video that it is a proxy of. It then has none of its own."""
