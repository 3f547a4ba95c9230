"""Looking at footage. Whatever is decoded here is decoded in a worker, so a bad file costs that worker only."""

import math
import os
import threading
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from kinodex.errors import KinodexError, NotFoundError, UnreadableError
from kinodex.export.selection import video_meant
from kinodex.export.thumbnails import shaped_thumbnail
from kinodex.files.records import FileRecord
from kinodex.files.storage import PathLike, absolute
from kinodex.files.volumes import is_current
from kinodex.files.writing import new_file
from kinodex.library.catalogue import Catalogue
from kinodex.library.trouble import Trouble, trouble_with
from kinodex.media.track_formats import FileTracks
from kinodex.media.workers.errands import ClipErrand, FrameErrand, PictureErrand, TracksErrand
from kinodex.search.hits import IndexedVideo, indexed_video

MAX_PREVIEW_SECONDS = 60
_ROUNDING_SECONDS = 0.002
# The largest picture takes a gigabyte to decode.
_ONE_PICTURE = threading.Lock()


@dataclass(frozen=True)
class VideoDetails(IndexedVideo):
    size: int
    """In bytes."""
    modified: float
    """In seconds since 1970, as it was when it was indexed."""
    thumbnail_id: int | None
    has_proxy: bool
    """Whether a proxy is online, from which frames and previews can be made without the file."""
    trouble: Trouble | None


class Viewing(Catalogue):
    def details(self, video_id: int, path: str = "") -> VideoDetails:
        """A video, and why it cannot be opened if it cannot. `path` chooses among its online files."""
        with self.store.database.snapshot():
            video = indexed_video(self.store, video_id, path)
            record = next(each for each in self.store.files.at(video.path) if each.video_id == video_id)
            return self._detailed(video, record)

    def files_of(self, video_id: int) -> list[VideoDetails]:
        """The same for each file that holds it."""
        with self.store.database.snapshot():
            video = indexed_video(self.store, video_id)
            return [self._detailed(video, record) for record in self.store.files.of_video(video_id)]

    def online_path(self, video_id: int) -> str:
        """A file that holds the video now. Without one, the error says why."""
        video = self.details(video_id)
        if video.trouble:
            raise NotFoundError(f"Cannot open {video.path}. {video.trouble.message}")
        return video.path

    def still(self, thumbnail_id: int) -> Image.Image:
        """A hit's picture, in the shape that a player shows. It is there even if the file is offline."""
        with self.store.database.snapshot():
            return shaped_thumbnail(self.store, thumbnail_id)

    def frame(self, video: int | PathLike, time: float, *, side: int = 1024) -> Image.Image:
        """The frame at a time, at most `side` pixels long, of an indexed video by its id or of any file by its path.

        Where an indexed video's frame cannot be had, as when it is offline, the nearest thumbnail stands in.
        """
        if not 0 <= time < math.inf or side < 1:
            raise KinodexError(f"There is no frame at {time} s, {side} pixels long. Give numbers above zero.")
        if not isinstance(video, int):
            return self._decoded_frame(absolute(video), time, side)
        duration = self.video(video).duration
        if time > duration:
            raise KinodexError(f"The video lasts {duration} s, and has no frame at {time} s.")
        try:
            return self._decoded_frame(self._file_to_show(video), min(time, duration - _ROUNDING_SECONDS), side)
        except NotFoundError, UnreadableError:
            thumbnail_id = self._thumbnail_at(video, time)
            if thumbnail_id is None:
                raise
            return self.still(thumbnail_id)

    def picture(self, path: PathLike) -> Image.Image:
        """A picture file as a viewer shows it, scaled down if it is very large."""
        with _ONE_PICTURE:
            return self._decoder.outcome(PictureErrand(absolute(path)))

    def tracks(self, video: int | PathLike) -> FileTracks:
        """The formats in an indexed video, by its id, or in any file, by its path."""
        path = self.online_path(video) if isinstance(video, int) else absolute(video)
        return self._decoder.outcome(TracksErrand(path))

    def preview(self, video: int | PathLike, start: float, end: float, to: PathLike) -> str:
        """Write up to a minute of a video as a small MP4 that any browser plays, from its proxy if that is there."""
        if not (start >= 0 and 0 < end - start <= MAX_PREVIEW_SECONDS):
            raise KinodexError(f"A preview ends after its start, and lasts {MAX_PREVIEW_SECONDS} s at most.")
        if isinstance(video, int) or any(record.video_id for record in self.store.files.at(self._as_stored(video))):
            path = self._file_to_show(video)
        else:
            (path,) = self._existing([video])
        target = Path(absolute(to))
        with new_file(target) as draft:
            self._decoder.outcome(ClipErrand(path=path, start=start, end=end, target=draft, preview=True))
        return str(target)

    def _detailed(self, video: IndexedVideo, record: FileRecord) -> VideoDetails:
        drive = os.path.basename(record.mount) or os.path.basename(record.root)
        return VideoDetails(
            **vars(replace(video, path=record.path, online=is_current(record), drive=drive)),
            size=record.stamp.size,
            modified=record.stamp.mtime_ns / 1e9,
            thumbnail_id=self._thumbnail_at(video.id, video.duration / 2),
            has_proxy=self.proxy_of(video.id) is not None,
            trouble=trouble_with(self.store, record, drive),
        )

    def _decoded_frame(self, path: str, time: float, side: int) -> Image.Image:
        return self._decoder.outcome(FrameErrand(path=path, seconds=time, longest_side=side))

    def _file_to_show(self, video: int | PathLike) -> str:
        with self.store.database.snapshot():
            found = self._video_meant(video)
            proxy = self.proxy_of(found.id)
        if proxy or found.online:
            return proxy or found.path
        # This says why, unless the file has the right size and date and yet holds other footage.
        self.online_path(found.id)
        raise NotFoundError(f"{found.path} is another video now. Connect {found.drive}, or index it again.")

    def _thumbnail_at(self, video_id: int, seconds: float) -> int | None:
        done = self.store.videos.pass_over(video_id, self.store.encoder)
        if done is None:
            return None
        return next(iter(self.store.samples.at(done.id, seconds).id.tolist()), None)

    def _video_meant(self, video: int | PathLike) -> IndexedVideo:
        if isinstance(video, int):
            return video_meant(self.store, self.video(video).path, video)
        return video_meant(self.store, self._as_stored(video))
