"""Sound tracks cut into pieces of some minutes, all at the same places."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from kinodex.arrays import Floats
from kinodex.media.types import SOUND_RATE, Sound

AUDIBLE_PEAK = 0.003
"""-50 dB, which is above the hiss of an input with nothing plugged in."""
# The tracks share these samples, so that memory does not grow with their number.
_HELD = 600 * SOUND_RATE
_SHORTEST_PIECE = 60 * SOUND_RATE
# A piece ends at the quietest of 80 quarter seconds, so as not to cut a word.
_QUIET_STEP = SOUND_RATE // 4
_QUIET_STEPS = 80
# Tracks are not stored quite in step, so the last seconds of the one that is ahead are left for the next piece.
_AHEAD = 2 * SOUND_RATE
# A voice with less than this share of a second's energy could not be made out.
_LEAST_OWN_ENERGY = 0.02


class _Buffer:
    def __init__(self, track: int, start: int) -> None:
        self._track = track
        self._parts = [np.zeros(0, np.float32)]
        self.start = start
        self.count = 0

    def add(self, samples: Floats) -> None:
        self._parts.append(samples)
        self.count += len(samples)

    def quiet_place(self) -> int:
        last = self._joined()[:-_AHEAD][-_QUIET_STEP * _QUIET_STEPS :]
        step = int(np.abs(last).reshape(_QUIET_STEPS, -1).mean(axis=1).argmin())
        return self.start + self.count - _AHEAD - len(last) + step * _QUIET_STEP + _QUIET_STEP // 2

    def take_until(self, place: int) -> Sound:
        taken, rest = np.split(self._joined(), [max(place - self.start, 0)])
        piece = Sound(start_seconds=self.start / SOUND_RATE, samples=taken, track=self._track)
        self._parts = [rest.copy()]
        self.start += len(taken)
        self.count = len(rest)
        return piece

    def _joined(self) -> Floats:
        self._parts = [np.concatenate(self._parts)]
        return self._parts[0]


def in_pieces(timed: Iterable[tuple[int, Floats]], tracks: int, start_seconds: float) -> Iterator[Sound]:
    """From each track's samples [1, count] as they come. A further track that adds nothing is given as silence."""
    buffers = [_Buffer(track, round(start_seconds * SOUND_RATE)) for track in range(tracks)]
    length = max(_HELD // tracks, _SHORTEST_PIECE)
    for track, (samples,) in timed:
        buffers[track].add(samples)
        if buffers[track].count >= length:
            yield from _cut(buffers, buffers[track].quiet_place())
    yield from _cut(buffers, max(buffer.start + buffer.count for buffer in buffers))


def _cut(buffers: Sequence[_Buffer], place: int) -> Iterator[Sound]:
    earlier: list[Sound] = []
    for buffer in buffers:
        piece = buffer.take_until(place)
        if not len(piece.samples):
            continue
        is_faint = np.abs(piece.samples).max() < AUDIBLE_PEAK
        if piece.track and (is_faint or any(_repeats(piece, other) for other in earlier)):
            yield replace(piece, samples=np.zeros_like(piece.samples))
        else:
            earlier.append(piece)
            yield piece


def _repeats(piece: Sound, other: Sound) -> bool:
    """Whether each of its seconds is the other's, louder or softer. Cameras record one microphone twice, for safety."""
    if piece.start_seconds != other.start_seconds or len(piece.samples) > len(other.samples):
        return False
    own = piece.samples
    theirs = other.samples[: len(own)]
    seconds = np.arange(0, len(own), SOUND_RATE)
    energy = np.add.reduceat(own * own, seconds)
    explained = np.add.reduceat(own * theirs, seconds) ** 2 / np.add.reduceat(theirs * theirs, seconds).clip(min=1e-9)
    is_faint = np.maximum.reduceat(np.abs(own), seconds) < AUDIBLE_PEAK
    return bool((is_faint | (explained >= (1 - _LEAST_OWN_ENERGY) * energy)).all())
