"""Why a file that was indexed cannot be opened now, and what to do about it."""

import os
from dataclasses import dataclass
from typing import Literal

from kinodex.files import storage
from kinodex.files.hashes import sampled_digest
from kinodex.files.records import FileRecord
from kinodex.files.volumes import Volumes, is_current, named_folder
from kinodex.store import Store

TroubleKind = Literal["unplugged", "deleted", "touched", "replaced", "unreadable", "forgotten"]


@dataclass(frozen=True)
class Trouble:
    kind: TroubleKind
    message: str
    rescan: str | None = None
    """A folder whose indexing may put it right."""


FORGOTTEN = Trouble("forgotten", "The library no longer has this video. Index a file that holds it, and it comes back.")
_UNREADABLE = Trouble("unreadable", "There is no permission to read this file. Change that, and open it again.")


def trouble_with(store: Store, record: FileRecord, drive: str) -> Trouble | None:
    is_local = not storage.is_url(record.path)
    if is_current(record):
        return _UNREADABLE if is_local and not os.access(record.path, os.R_OK) else None
    volumes = Volumes()
    presence = volumes.presence(record)
    folder = named_folder(record)
    unplugged = Trouble("unplugged", f"Offline. Connect {drive} to play it, or add its folder again if that has moved.")
    is_reachable = volumes.is_mounted(record) and os.path.isdir(folder) if is_local else presence != "unplugged"
    if not is_reachable:
        return unplugged
    try:
        digest = sampled_digest(record.path)
    except FileNotFoundError, NotADirectoryError:
        if os.path.islink(record.path):
            return Trouble("unplugged", f"This is a link to {os.readlink(record.path)}, which is not there.")
        message = "The file has been deleted, moved or renamed. Scan its folder again to find where it went."
        # The folder of a file that was named by itself may hold much that was never meant to be indexed.
        return Trouble(kind="deleted", message=message, rescan=folder if folder == record.root else None)
    except PermissionError:
        return _UNREADABLE
    except OSError:
        return unplugged
    if any(video.id == record.video_id for video in store.videos.resembling(digest)):
        message = "The file's date has changed since it was indexed. Scan its folder again to check its content."
        return Trouble(kind="touched", message=message, rescan=record.root)
    message = "The file has been edited or replaced since it was indexed. Scan its folder again, then search again."
    return Trouble(kind="replaced", message=message, rescan=record.root)
