"""A video's GOPs, dealt into chunks and portions. Nothing is decoded here, so every run deals them alike."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

from kinodex.media.decoding.packets import Gop

CHUNK_SECONDS = 30.0
_EARLY_SHARE = 0.9
_REPEAT_TOLERANCE = 0.03
# By default, x264 and x265 stop at 250.
_FULL_GOP_FRAMES = 240


@dataclass(frozen=True)
class Step:
    """A GOP and its place in the video."""

    gop: Gop
    following: Gop | None
    chunk: int
    closes_chunk: bool
    portion: int
    """A portion is a chunk that opens with a keyframe, and those that lean on it. It needs no other to be decoded."""
    rhythm_seconds: float
    """How long the encoder lets a GOP run, as far as can be told yet."""

    @property
    def continues(self) -> bool:
        """Whether the following GOP cannot be decoded without this one."""
        return self.following is not None and not self.following.stands_alone

    def ends_early(self, rhythm_seconds: float) -> bool:
        """An encoder that breaks its rhythm of keyframes has seen a cut."""
        return self.following is not None and self.gop.length_seconds < _EARLY_SHARE * rhythm_seconds


class _Rhythm:
    """The longest GOP sets it. One that is only the longest of several uneven ones is more likely a long shot."""

    def __init__(self) -> None:
        self._longest_seconds = 0.0
        self._count = 0
        self._is_sure = False

    @property
    def seconds(self) -> float:
        return self._longest_seconds if self._is_sure or self._count < 2 else math.inf

    def note(self, gop: Gop) -> None:
        self._count += 1
        if math.isclose(gop.length_seconds, self._longest_seconds, rel_tol=_REPEAT_TOLERANCE):
            self._is_sure = True
        elif gop.length_seconds > self._longest_seconds:
            self._longest_seconds = gop.length_seconds
            self._is_sure = len(gop.sizes) >= _FULL_GOP_FRAMES


def steps_of(gops: Iterable[Gop]) -> Iterator[Step]:
    chunk = 0
    portion = 0
    opened_seconds = 0.0
    rhythm = _Rhythm()
    for gop, following in pairwise(chain(gops, [None])):
        assert gop
        if following:
            rhythm.note(gop)
        step = Step(
            gop=gop,
            following=following,
            chunk=chunk,
            closes_chunk=following is None or gop.end_seconds - opened_seconds >= CHUNK_SECONDS,
            portion=portion,
            rhythm_seconds=max(rhythm.seconds, following.length_seconds if following else 0.0),
        )
        yield step
        if step.closes_chunk:
            chunk += 1
            opened_seconds = gop.end_seconds
            if not step.continues:
                portion += 1
