"""Cuts laid out in frames, as every timeline format needs them."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import PurePath, PurePosixPath, PureWindowsPath
from urllib.parse import quote

from kinodex.errors import KinodexError, NotFoundError
from kinodex.export.selection import Cut, by_query, holds_other_footage
from kinodex.export.timelines import timecode
from kinodex.files import storage
from kinodex.media.decoding.source import open_video
from kinodex.media.types import Timing
from kinodex.search.hits import IndexedVideo
from kinodex.store import Store
from kinodex.text import printable

# As many video tracks as Final Cut 7's XML has.
MAX_LANES = 99
_USUAL_SOUND_RATE = 48_000


@dataclass(frozen=True)
class MediaFile:
    """A source. Frames are counted at its own rate."""

    name: str
    url: str
    width: int
    height: int
    rate: Fraction
    length: int
    origin: int
    """The frames from midnight to its start timecode."""
    drop_frame: bool
    sound_channels: tuple[int, ...]
    """Of each sound track."""
    sound_rate: int
    first_seconds: float

    def frames_at(self, rate: Fraction) -> int:
        return max(math.floor(self.length * rate / self.rate), 1)

    def origin_at(self, rate: Fraction) -> int:
        """The same hour, minute and second of timecode, at another rate."""
        if rate == self.rate:
            return self.origin
        labels = timecode.label_count(self.origin, self.rate, drop_frame=self.drop_frame)
        label = timecode.write_label(labels * round(rate) // max(round(self.rate), 1), rate, drop_frame=False)
        if self.drops_at(rate):
            label = label.replace(":", ";")
        return timecode.read_label(label, rate)[0]

    def drops_at(self, rate: Fraction) -> bool:
        return self.drop_frame and timecode.can_drop(rate)


@dataclass(frozen=True)
class TimelineClip:
    """Every out point is exclusive."""

    media: MediaFile
    query: str
    first: int
    """Its in point in the source's own frames, counted from the first, as `stop` is."""
    stop: int
    source_in: int
    """The same in frames of the sequence, as the rest are."""
    duration: int
    record_in: int
    lane: int
    """0 for the story itself, and from 1 for its alternatives."""

    @property
    def source_out(self) -> int:
        return self.source_in + self.duration

    @property
    def record_out(self) -> int:
        return self.record_in + self.duration

    @property
    def enabled(self) -> bool:
        """An alternative would hide the clip below it."""
        return self.lane == 0


@dataclass(frozen=True)
class EditSequence:
    title: str
    rate: Fraction
    slots: list[list[TimelineClip]]
    """They follow one another. Each is a clip and its alternatives, which start together."""

    @property
    def model(self) -> MediaFile:
        """The source whose size and kind of timecode the sequence takes."""
        return self.slots[0][0].media

    @property
    def drop_frame(self) -> bool:
        return self.model.drops_at(self.rate)

    @property
    def duration(self) -> int:
        return max(clip.record_out for clip in self.slots[-1])

    def clips(self) -> Iterator[TimelineClip]:
        return (clip for slot in self.slots for clip in slot)

    def lanes(self) -> list[list[TimelineClip]]:
        count = max(map(len, self.slots))
        return [[slot[lane] for slot in self.slots if lane < len(slot)] for lane in range(count)]


def sequence_of(store: Store, cuts: Sequence[Cut], *, title: str, alternatives: bool) -> EditSequence:
    groups = by_query(cuts) if alternatives else [[cut] for cut in cuts]
    if max(map(len, groups)) > MAX_LANES:
        raise KinodexError(f"A timeline has {MAX_LANES} tracks at most. Ask for fewer hits of each query.")
    videos = {(cut.video.id, cut.video.path): cut.video for cut in cuts}
    for video in videos.values():
        # An editing program would link to it without a word.
        if not video.online and holds_other_footage(store, video):
            raise NotFoundError(f"{video.path} now holds other footage. Connect {video.drive}, or index it again.")
    media = {key: _media_file(video, _timing(store, video)) for key, video in videos.items()}
    rate = timecode.timecode_rate(next(iter(media.values())).rate)
    slots = []
    record_in = 0
    for group in groups:
        slot = [
            _clip(cut, media[cut.video.id, cut.video.path], rate=rate, record_in=record_in, lane=lane)
            for lane, cut in enumerate(group)
        ]
        slots.append(slot)
        record_in = max(clip.record_out for clip in slot)
    return EditSequence(title=_plain(title), rate=rate, slots=slots)


def _timing(store: Store, video: IndexedVideo) -> Timing:
    """Older libraries hold less of it, or none, so the file itself is asked."""
    stored = store.videos.timing(video.id)
    if stored and (stored.sound_channels is not None or not video.online):
        return stored
    if not video.online:
        raise KinodexError(f"The frame rate of {video.path} is not in the library. Connect {video.drive}.")
    with open_video(video.path) as source:
        return source.timing


def _media_file(video: IndexedVideo, timing: Timing) -> MediaFile:
    rate = timecode.exact_rate(Fraction(timing.rate))
    origin, drop_frame = timecode.read_label(timing.timecode, rate)
    sound_channels = timing.sound_channels
    if sound_channels is None:
        sound_channels = (2,) if timing.has_sound else ()
    return MediaFile(
        name=_plain(_parsed(video.path).name),
        url=_plain(video.path) if storage.is_url(video.path) else _file_url(video.path),
        width=video.width,
        height=video.height,
        rate=rate,
        length=max(round((video.duration - timing.first_seconds) * rate), 1),
        origin=origin,
        drop_frame=drop_frame,
        sound_channels=tuple(sound_channels),
        sound_rate=timing.sound_rate or _USUAL_SOUND_RATE,
        first_seconds=timing.first_seconds,
    )


def _parsed(path: str) -> PurePath:
    """As the system that indexed it reads it. A library may have come from another."""
    return PureWindowsPath(path) if PureWindowsPath(path).is_absolute() else PurePosixPath(path)


def _file_url(path: str) -> str:
    parsed = _parsed(path)
    quoted = quote(os.fsencode(parsed.as_posix()), safe="/:" if parsed.drive else "/")
    if parsed.drive.endswith(":"):
        return f"file:///{quoted}"
    # A share's server is the URL's host.
    return f"file:{quoted}" if parsed.drive else f"file://{quoted}"


def _clip(cut: Cut, media: MediaFile, *, rate: Fraction, record_in: int, lane: int) -> TimelineClip:
    first = round((cut.start - media.first_seconds) * media.rate)
    first = min(max(first, 0), media.length - 1)
    stop = round((cut.end - media.first_seconds) * media.rate)
    stop = min(max(stop, first + 1), media.length)
    # Where the two rates differ, both ends round inwards, so that no frame of a neighbouring shot flashes up.
    scale = rate / media.rate
    available = media.frames_at(rate)
    source_in = min(math.ceil(first * scale), available - 1)
    source_out = min(source_in + round((stop - first) * scale), math.ceil(stop * scale), available)
    return TimelineClip(
        media=media,
        query=_plain(cut.given.query),
        first=first,
        stop=stop,
        source_in=source_in,
        duration=max(source_out - source_in, 1),
        record_in=record_in,
        lane=lane,
    )


def _plain(text: str) -> str:
    """Line breaks would start new events in an EDL, and XML has no way to write some characters."""
    return re.sub("[\ufffe\uffff]", "?", printable(text))
