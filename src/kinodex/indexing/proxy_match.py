"""Whether a file that is named like a proxy holds its original's footage, and whether it can be read in its place."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from kinodex.arrays import Floats
from kinodex.files.kinds import suffix_of
from kinodex.files.records import FileRecord
from kinodex.media.frames_at import FrameJob
from kinodex.media.pictures import trim_bars
from kinodex.media.types import Chunk, VideoInfo
from kinodex.media.workers.query_decoder import QueryDecoder

# A camera stops its two recordings a few frames apart. To stand in, the proxy's clock must be closer than that.
_BELONGS_SECONDS = 1.0
_STANDS_IN_SECONDS = 0.15
# Lower lets other footage pass. Higher refuses proxies that have a LUT burnt in.
_LEAST_CORRELATION = 0.85
# So much of a proxy may lie under a timecode or a watermark.
_OVERLAID_SHARE = 0.1
# In levels of 255. Past the first a search by colour would go wrong, and past the second an overlay would be indexed.
_MOST_MEAN_DIFFERENCE = 8.0
_MOST_LOCAL_DIFFERENCE = 32.0
_FLAT_LEVELS = 3.0
# Much below the model's input, detail would be lost.
_SHORTEST_SIDE = 200
_PROBE_SIDE = 256
_COMPARED_SIDE = 16
_KEYFRAME_REACH_SECONDS = 2.0
# Their proxies lay the sphere out another way, so only the lengths can be compared.
_SPHERICAL_SUFFIXES = (".360", ".insv", ".osv")


@dataclass(frozen=True)
class Proxy:
    file: FileRecord
    original: FileRecord
    original_info: VideoInfo
    stands_in: bool
    """Whether it is smaller than the original, and so like it that it can be indexed instead."""

    @property
    def name(self) -> str:
        """Tells it from any other file that a pass may have been begun with."""
        return f"{self.file.stamp.size} {self.file.stamp.mtime_ns}"


class _Probe(NamedTuple):
    info: VideoInfo
    seconds: float
    pixels: Floats


def match_proxy(decoder: QueryDecoder, file: FileRecord, original: FileRecord) -> Proxy | None:
    """None if it holds other footage. An OSError or an UnreadableError leaves that open."""
    pairs = [(_probe(decoder, file.path, 0), _probe(decoder, original.path, 0))]
    small, large = (probe.info for probe in pairs[0])
    if not (small.expected_seconds and large.expected_seconds) or _area(small) > _area(large):
        return None
    duration = min(small.expected_seconds, large.expected_seconds)
    apart_seconds = abs(small.expected_seconds - large.expected_seconds)
    if apart_seconds > _BELONGS_SECONDS:
        return None
    if suffix_of(original.path) in _SPHERICAL_SUFFIXES:
        return Proxy(file=file, original=original, original_info=large, stands_in=False)
    if not _shows_the_same(*pairs[0]):
        return None
    reach = min(_KEYFRAME_REACH_SECONDS, duration / 8)
    for seconds in (0.3 * duration, 0.6 * duration, max(0.9 * duration, duration - 2)):
        theirs = _probe(decoder, original.path, seconds, reach)
        pairs.append((_probe(decoder, file.path, theirs.seconds), theirs))
        if not _shows_the_same(*pairs[-1]):
            return None
    differences = np.abs([ours.pixels - theirs.pixels for ours, theirs in pairs])
    stands_in = (
        apart_seconds <= _STANDS_IN_SECONDS
        and _area(small) < _area(large)
        and min(small.width, small.height) >= _SHORTEST_SIDE
        and abs(small.width * large.height / (small.height * large.width) - 1) < 0.02
        and differences.mean() <= _MOST_MEAN_DIFFERENCE
        # Movement between two frames differs from probe to probe, where an overlay stays.
        and differences.min(axis=0).max() <= _MOST_LOCAL_DIFFERENCE
    )
    return Proxy(file=file, original=original, original_info=large, stands_in=bool(stands_in))


def _probe(decoder: QueryDecoder, path: str, seconds: float, early_seconds: float = 0.0) -> _Probe:
    job = FrameJob(path=path, seconds=(seconds,), longest_side=_PROBE_SIDE, early_seconds=early_seconds)
    *chunks, ending = decoder.answers(job)
    if isinstance(ending, Exception):
        raise ending
    (chunk,) = chunks
    assert isinstance(chunk, Chunk) and chunk.samples[0].picture is not None
    # An editor pads a proxy to the shape of its preset.
    image, _ = trim_bars(Image.fromarray(chunk.samples[0].picture))
    pixels = np.asarray(image.resize((_COMPARED_SIDE, _COMPARED_SIDE), Image.Resampling.BOX), np.float32)
    return _Probe(info=chunk.info, seconds=chunk.end_seconds, pixels=pixels)


def _shows_the_same(ours: _Probe, theirs: _Probe) -> bool:
    one, other = (probe.pixels.mean(axis=-1).ravel() for probe in (ours, theirs))
    plainest = np.argsort(np.abs(one - other))[: round((1 - _OVERLAID_SHARE) * len(one))]
    one = one[plainest]
    other = other[plainest]
    if max(one.std(), other.std()) < 2 * _FLAT_LEVELS and min(one.std(), other.std()) < _FLAT_LEVELS:
        return True
    return bool(one.std() and other.std() and np.corrcoef(one, other)[0, 1] >= _LEAST_CORRELATION)


def _area(info: VideoInfo) -> int:
    return info.width * info.height
