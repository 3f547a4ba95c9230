"""A file's sound, timed as a player plays it."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import av
import numpy as np
from av.audio.frame import AudioFrame
from av.audio.layout import AudioLayout
from av.audio.stream import AudioStream

from kinodex.arrays import Floats
from kinodex.media.decoding.packets import CLOCK_JUMP_SECONDS
from kinodex.media.decoding.sound_pieces import AUDIBLE_PEAK, in_pieces
from kinodex.media.decoding.source import Source, open_video
from kinodex.media.types import SOUND_RATE, Ending, Sound, SoundJob

_LEAST_GAP_SECONDS = 0.2
_LEAD_IN_SECONDS = 1.0
# How long the usual track may stay silent after another is heard, and still be chosen.
_PATIENCE_SECONDS = 60.0


def read_sound(job: SoundJob, heartbeat: Callable[[], None] = lambda: None) -> Iterator[Sound | Ending]:
    """One reading serves all the job's tracks. The pieces of one time come in the order of their tracks."""
    first = audible_track(job.path, heartbeat=heartbeat)
    with open_video(job.path) as source:
        streams = sorted(source.sound_tracks, key=lambda stream: stream.index != source.sound_tracks[first].index)
        if min(job.tracks) < len(streams):
            # Those before a wanted track are read too, to see whether it only repeats one of them.
            streams = streams[: max(job.tracks) + 1]
            timed = timed_tracks(source, streams, job.seconds_done, SOUND_RATE, "mono", heartbeat)
            pieces = in_pieces(timed, len(streams), job.seconds_done)
            yield from (piece for piece in pieces if piece.track in job.tracks)
    yield Ending(b"", None)


def audible_track(
    path: str, start: float = 0.0, end: float = math.inf, heartbeat: Callable[[], None] = lambda: None
) -> int:
    """Which of `Source.sound_tracks` to hear: a player's choice, unless that is silent and another is not.

    Cameras record a track for each input, whether or not a microphone is plugged into it.
    """
    with open_video(path) as source:
        tracks = source.sound_tracks
        if source.sound is None or len(tracks) == 1:
            return 0
        usual = tracks.index(source.sound)
        peaks = np.zeros(len(tracks))
        for position, seconds, frame in _frames(source, tracks, start, heartbeat):
            if seconds > end or peaks[usual] > AUDIBLE_PEAK:
                break
            if seconds >= start:
                peaks[position] = max(peaks[position], _peak(frame))
            if peaks[position] > AUDIBLE_PEAK:
                end = min(end, seconds + _PATIENCE_SECONDS)
    return usual if peaks[usual] > AUDIBLE_PEAK or not peaks.any() else int(peaks.argmax())


def _peak(frame: AudioFrame) -> float:
    samples = frame.to_ndarray()
    full_scale = 2.0 ** (8 * samples.itemsize - 1) if samples.dtype.kind in "iu" else 1.0
    silence = full_scale if samples.dtype.kind == "u" else 0.0
    return float(np.abs(np.nan_to_num(samples - silence)).max(initial=0)) / full_scale


def timed_sound(
    source: Source,
    start: float,
    rate: int,
    layout: str | AudioLayout,
    heartbeat: Callable[[], None] = lambda: None,
    *,
    track: int | None = None,
) -> Iterator[Floats]:
    """Pieces [channels, samples] that follow on from the second `start`, with silence wherever the track has a gap.

    `track` counts among `Source.sound_tracks`. Without it, a player's choice is read.
    """
    if source.sound is None:
        return
    stream = source.sound if track is None else source.sound_tracks[track]
    for _, samples in timed_tracks(source, [stream], start, rate, layout, heartbeat):
        yield samples


def timed_tracks(
    source: Source,
    streams: Sequence[AudioStream],
    start: float,
    rate: int,
    layout: str | AudioLayout,
    heartbeat: Callable[[], None],
) -> Iterator[tuple[int, Floats]]:
    """`timed_sound` for several tracks in one reading. Each piece comes with its track's place among `streams`."""
    timelines = [_Timeline(start, rate, layout) for _ in streams]
    for position, seconds, frame in _frames(source, streams, start, heartbeat):
        for samples in timelines[position].add(seconds, frame):
            yield position, samples


class _Timeline:
    """Lays one track's frames end to end, resampled."""

    def __init__(self, start: float, rate: int, layout: str | AudioLayout) -> None:
        self._rate = rate
        self._layout = layout
        self._position = round(start * rate)
        self._form: tuple[str, str, int] | None = None
        self._begun = False

    def add(self, seconds: float, frame: AudioFrame) -> Iterator[Floats]:
        rate = self._rate
        # Broadcasts change their channels in mid-stream.
        form = (frame.format.name, frame.layout.name, frame.rate)
        if form != self._form:
            self._resampler = av.AudioResampler("fltp", self._layout, rate)
            self._form = form
        gap = round(seconds * rate) - self._position
        if self._begun and abs(gap) <= _LEAST_GAP_SECONDS * rate:
            gap = 0
        for resampled in self._resampler.resample(frame):
            samples = np.nan_to_num(resampled.to_ndarray().astype(np.float32))[:, max(-gap, 0) :]
            for silent in range(gap, 0, -rate):
                yield np.zeros((len(samples), min(silent, rate)), np.float32)
            self._position += max(gap, 0) + samples.shape[1]
            gap = 0
            if samples.size:
                self._begun = True
                yield samples


def _frames(
    source: Source, streams: Sequence[AudioStream], start: float, heartbeat: Callable[[], None]
) -> Iterator[tuple[int, float, AudioFrame]]:
    """Each with its place among `streams`, and its time."""
    positions = {stream.index: position for position, stream in enumerate(streams)}
    clocks = [_SoundClock(source) for _ in streams]
    with suppress(av.FFmpegError, IndexError):
        if start > _LEAD_IN_SECONDS and not source.clock_may_jump:
            source.container.seek(round((source.start_seconds + start - _LEAD_IN_SECONDS) * av.time_base))
        for packet in source.container.demux(tuple(streams)):
            heartbeat()
            position = positions[packet.stream_index]
            try:
                frames = streams[position].decode(packet)
            except av.FFmpegError:
                continue
            for frame in frames:
                seconds = clocks[position].time_of(frame)
                if seconds is not None:
                    yield position, seconds, frame


class _SoundClock:
    """A player's times for one track's frames, in order."""

    def __init__(self, source: Source) -> None:
        self._zero = source.start_seconds
        self._may_jump = source.clock_may_jump
        self._stated_seconds = source.expected_seconds or 0.0
        self._expected: float | None = None

    def time_of(self, frame: AudioFrame) -> float | None:
        expected = self._expected or 0.0
        seconds = expected if frame.time is None else frame.time - self._zero
        if self._may_jump and self._expected is not None and not -1 < seconds - expected < CLOCK_JUMP_SECONDS:
            self._zero += seconds - expected
            seconds = expected
        # A damaged timestamp must not ask for years of silence.
        if seconds >= max(self._stated_seconds, expected) + CLOCK_JUMP_SECONDS:
            return None
        self._expected = seconds + frame.samples / frame.rate
        return seconds
