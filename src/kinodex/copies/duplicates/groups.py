"""From verified overlaps to groups, each with the one video to keep. Ids are whatever the caller likes."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

GroupKind = Literal["identical", "near", "partial"]

_SPARE_SECONDS, _SPARE_SHARE = 0.7, 0.01
_LEAST_OVERLAP_SHARE, _AMPLE_OVERLAP_SECONDS = 0.2, 30.0
_MOST_OF_PICTURE = 0.75
_SHARPER = 1.5


class Quality(NamedTuple):
    seconds: float
    """Of footage that is not blank."""
    pixels: int
    bits_per_second: float


class Share(NamedTuple):
    """How much of one video another holds."""

    seconds: float
    picture: float


Shares = dict[tuple[int, int], Share]
"""By (video, the other that holds some of it). Both directions are present."""


@dataclass(frozen=True)
class Grouping:
    kind: GroupKind
    keep: int
    others: list[int]
    redundant: list[int]
    """Those of the others of which `keep` holds everything."""
    reason: str


def group(qualities: dict[int, Quality], shares: Shares) -> Iterator[Grouping]:
    """A video joins a group only by lying inside one of its members, so a chain of overlaps merges nothing."""
    contents, cropped = defaultdict(list), set()
    for (video, holder), share in shares.items():
        seconds = qualities[video].seconds
        if seconds - share.seconds <= max(_SPARE_SECONDS, _SPARE_SHARE * seconds):
            contents[holder].append(video)
    for holder, videos in contents.items():
        # A far sharper one is more likely the original, which the holder has put in a frame.
        modest = [video for video in videos if qualities[video].pixels <= _SHARPER * qualities[holder].pixels]
        cropped |= {video for video in modest if shares[holder, video].picture < _MOST_OF_PICTURE}
    excerpts = {video for holder in list(contents) for video in contents[holder] if holder not in contents[video]}

    def merit(video: int) -> tuple[bool, bool, int, float]:
        return video not in excerpts, video not in cropped, qualities[video].pixels, qualities[video].bits_per_second

    def adds_nothing(video: int, holder: int) -> bool:
        """To a holder of all its time: no picture around what they share, and no finer detail within it."""
        sharper = qualities[video].pixels > _SHARPER * qualities[holder].pixels * shares[holder, video].picture
        return shares[video, holder].picture >= _MOST_OF_PICTURE and not sharper

    head_of: dict[int, int] = {}
    for head in sorted(sorted({video for video, _ in shares}), key=merit, reverse=True):
        if head not in head_of:
            head_of[head] = head
            near, partial, redundant = _gather(head, contents, adds_nothing, head_of)
            if near:
                rivals = [qualities[video] for video in near if video not in cropped or head in cropped]
                reason = _why(qualities[head], rivals)
                yield Grouping("near", head, near, [video for video in near if video in redundant], reason)
            if partial:
                kept_whole = [video for video in partial if video in redundant]
                yield Grouping("partial", head, partial, kept_whole, "the longest: the others are excerpts of it")
    yield from _overlapping(qualities, shares, head_of)


def _gather(
    head: int, contents: dict[int, list[int]], adds_nothing: Callable[[int, int], bool], head_of: dict[int, int]
) -> tuple[list[int], list[int], set[int]]:
    near: list[int] = []
    partial: list[int] = []
    redundant, waiting = {head}, [head]
    for holder in waiting:
        for video in contents[holder]:
            if video not in head_of:
                head_of[video] = head
                waiting.append(video)
                (near if holder in contents[video] and holder not in partial else partial).append(video)
                if holder in redundant and adds_nothing(video, holder):
                    redundant.add(video)
    return near, partial, redundant


def _overlapping(qualities: dict[int, Quality], shares: Shares, head_of: dict[int, int]) -> Iterator[Grouping]:
    """A pair for each two groups that share a good part. A common jingle is not one."""
    told = set()
    for (video, other), share in sorted(shares.items(), key=lambda item: [head_of[v] != v for v in item[0]]):
        heads = frozenset((head_of[video], head_of[other]))
        enough = share.seconds >= min(_LEAST_OVERLAP_SHARE * qualities[video].seconds, _AMPLE_OVERLAP_SECONDS)
        if len(heads) == 2 and heads not in told and enough and qualities[video] <= qualities[other]:
            told.add(heads)
            yield Grouping("partial", other, [video], [], "the longer, but each has footage of its own")


def _why(best: Quality, uncropped: list[Quality]) -> str:
    if not uncropped:
        return "shows the most of the picture"
    if all(best.pixels > other.pixels for other in uncropped):
        return "the highest resolution"
    return "the highest bit rate at the highest resolution"
