"""A video's GOPs, dealt into chunks and sections. Nothing is decoded here, so every run deals them alike."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

from kinodex.media.decoding.packets import Gop

CHUNK_SECONDS = 30.0
_EARLY_SHARE = 0.9


@dataclass(frozen=True)
class Step:
    """A GOP and its place in the video."""

    gop: Gop
    following: Gop | None
    chunk: int
    closes_chunk: bool
    section: int
    """A section is a chunk that opens with a keyframe, and those that lean on it. It needs no other to be decoded."""
    longest_gop_seconds: float
    """Up to and including the following one."""

    @property
    def continues(self) -> bool:
        """Whether the following GOP cannot be decoded without this one."""
        return self.following is not None and not self.following.stands_alone

    def ends_early(self, longest_gop_seconds: float) -> bool:
        """An encoder that breaks its rhythm of keyframes has seen a cut."""
        return self.following is not None and self.gop.length_seconds < _EARLY_SHARE * longest_gop_seconds


def steps_of(gops: Iterable[Gop]) -> Iterator[Step]:
    chunk = 0
    section = 0
    opened_seconds = 0.0
    longest_seconds = 0.0
    for gop, following in pairwise(chain(gops, [None])):
        assert gop
        longest_seconds = max(longest_seconds, gop.length_seconds, following.length_seconds if following else 0.0)
        step = Step(
            gop=gop,
            following=following,
            chunk=chunk,
            closes_chunk=following is None or gop.end_seconds - opened_seconds >= CHUNK_SECONDS,
            section=section,
            longest_gop_seconds=longest_seconds,
        )
        yield step
        if step.closes_chunk:
            chunk += 1
            opened_seconds = gop.end_seconds
            if not step.continues:
                section += 1
