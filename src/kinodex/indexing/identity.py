"""Whether a file holds a video that the library already has."""

import os

from kinodex.files.hashes import full_digest
from kinodex.files.records import FileRecord
from kinodex.files.volumes import Volumes
from kinodex.store import Store


def recognise(store: Store, found: FileRecord, sampled_digest: bytes) -> int | None:
    """Point the file at its video, if that is known, and forget the path that it has moved from."""
    resembling = store.videos.resembling(sampled_digest)
    if not resembling:
        return None
    volumes = Volumes()
    elsewhere = [old for video in resembling for old in store.files.some_of_video(video.id, found.stamp.mtime_ns)]
    related = [old for old in elsewhere if old.path != found.path and _may_be_same_file(old, found)]
    moved = next((old for old in related if volumes.presence(old) != "present"), None)
    remounted = next((old for old in elsewhere if _is_remounted(old, found)), None)
    former = moved or remounted
    if former:
        video_id = former.video_id
        if moved and moved.volume != found.volume and volumes.presence(moved) == "unplugged":
            # Copied from another drive, which still has it.
            former = None
    else:
        digest = full_digest(found.path)
        video_id = next((video.id for video in resembling if video.digest == digest), None)
        # Some moves leave neither name nor time as it was.
        earlier = store.files.some_of_video(video_id) if video_id else []
        former = next((old for old in earlier if volumes.presence(old) == "deleted"), None)
    if video_id is not None:
        with store.database.transaction():
            if former:
                store.files.remove(former)
            store.files.put(found._replace(video_id=video_id))
    return video_id


def _may_be_same_file(old: FileRecord, new: FileRecord) -> bool:
    """With equal sampled hashes and the old path gone, this is a move, and terabytes need not be read to prove it."""
    renamed = (old.volume, old.stamp.inode) == (new.volume, new.stamp.inode)
    return old.stamp.same_content_as(new.stamp) and (renamed or _same_name(old, new))


def _is_remounted(old: FileRecord, new: FileRecord) -> bool:
    return old.path == new.path and old.volume != new.volume and old.stamp.same_content_as(new.stamp)


def _same_name(old: FileRecord, new: FileRecord) -> bool:
    return os.path.basename(old.path) == os.path.basename(new.path)
