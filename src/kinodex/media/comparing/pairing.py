"""Finds, for each frame of one file, the frame of another that shows the same instant."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from av.video.frame import VideoFrame

from kinodex.arrays import Floats

CLOSE_LOOK_SECONDS = 0.25
"""How often a pair is kept at full size. An edit that lasts twice as long is seen in two of them."""
_CAPACITY = 256


@dataclass(slots=True)
class Frame:
    seconds: float
    """On the clock that the two files are thought to share."""
    signature: Floats
    whole: VideoFrame | None
    step: float = np.inf
    """The mean squared difference from the frame before it."""
    distance: float = np.inf
    """The same from the likest frame of the other file."""
    partner_seconds: float = np.nan
    partner: VideoFrame | None = None
    farthest: float = 0.0
    """The same from the least like. Where it is no greater, nothing moves, and the partner's time means nothing."""


class Pairing:
    """Streams two files. Each frame of the leader, which has the lower rate, should have its like in the follower.

    Only the leader's close looks and their partners stay in memory at full size.
    """

    def __init__(self, reach_seconds: float, width: int) -> None:
        self._reach = reach_seconds
        self._waiting: deque[Frame] = deque()
        # Rows from `_first` on belong to the waiting frames.
        self._first = 0
        self._signatures = np.empty((2 * _CAPACITY, width), np.float32)
        self._norms, self._nearest, self._farthest = np.empty((3, 2 * _CAPACITY))
        self._next_close_look = -np.inf

    def pair(self, leader: Iterable[Frame], follower: Iterable[Frame]) -> Iterator[tuple[bool, Frame]]:
        """Every frame once its distance is known, with whether it is the leader's. Each file's stay in order."""
        ahead = iter(leader)
        upcoming = next(ahead, None)
        for frame in follower:
            while upcoming and upcoming.seconds <= frame.seconds + self._reach:
                if len(self._waiting) == _CAPACITY:
                    yield True, self._retire()
                self._admit(upcoming)
                upcoming = next(ahead, None)
            # The last one stays until the next comes, because it is still what a player shows.
            while len(self._waiting) > 1 and self._waiting[1].seconds < frame.seconds - self._reach:
                yield True, self._retire()
            self._offer(frame)
            yield False, frame
        while self._waiting:
            yield True, self._retire()
        while upcoming:
            upcoming.whole = None
            yield True, upcoming
            upcoming = next(ahead, None)

    def _admit(self, frame: Frame) -> None:
        # A keyframe is worth looking at a little early.
        early = CLOSE_LOOK_SECONDS / 2 if frame.whole is not None and frame.whole.key_frame else 0.0
        if frame.seconds + early < self._next_close_look:
            frame.whole = None
        else:
            self._next_close_look = (
                max(self._next_close_look, frame.seconds - CLOSE_LOOK_SECONDS / 4) + CLOSE_LOOK_SECONDS
            )
        if self._first >= _CAPACITY:
            for rows in (self._signatures, self._norms, self._nearest, self._farthest):
                rows[:_CAPACITY] = rows[_CAPACITY:]
            self._first -= _CAPACITY
        row = self._first + len(self._waiting)
        self._signatures[row] = frame.signature
        self._norms[row] = frame.signature @ frame.signature
        self._nearest[row] = np.inf
        self._farthest[row] = 0
        self._waiting.append(frame)

    def _offer(self, frame: Frame) -> None:
        if not self._waiting:
            return
        rows = slice(self._first, self._first + len(self._waiting))
        distances = self._norms[rows] - 2 * self._signatures[rows].dot(frame.signature)
        distances += frame.signature.dot(frame.signature)
        frame.distance = max(float(distances.min()), 0) / len(frame.signature)
        np.maximum(self._farthest[rows], distances, out=self._farthest[rows])
        for at in (distances < self._nearest[rows]).nonzero()[0].tolist():
            waiting = self._waiting[at]
            waiting.partner_seconds = frame.seconds
            if waiting.whole is not None:
                waiting.partner = frame.whole
        np.minimum(self._nearest[rows], distances, out=self._nearest[rows])

    def _retire(self) -> Frame:
        frame = self._waiting.popleft()
        frame.distance = max(float(self._nearest[self._first]), 0) / len(frame.signature)
        frame.farthest = float(self._farthest[self._first]) / len(frame.signature)
        self._first += 1
        return frame
