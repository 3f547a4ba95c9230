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
from kinodex.media.decoding.source import Source, open_video
from kinodex.media.types import SOUND_RATE, Ending, Sound, SoundJob

_PIECE = 600 * SOUND_RATE
# A piece ends at the quietest of its last 80 quarter seconds, so as not to cut a word.
_QUIET_STEP = SOUND_RATE // 4
_QUIET_STEPS = 80
_LEAST_GAP_SECONDS = 0.2
_LEAD_IN_SECONDS = 1.0
# -50 dB, which is above the hiss of an input with nothing plugged in.
_AUDIBLE_PEAK = 0.003
# How long the usual track may stay silent after another is heard, and still be chosen.
_PATIENCE_SECONDS = 60.0


def read_sound(job: SoundJob, heartbeat: Callable[[], None] = lambda: None) -> Iterator[Sound | Ending]:
    index = audible_track(job.path, heartbeat=heartbeat)
    with open_video(job.path) as source:
        start = round(job.seconds_done * SOUND_RATE)
        held: list[Floats] = []
        count = 0
        for (samples,) in timed_sound(source, job.seconds_done, SOUND_RATE, "mono", heartbeat, track=index):
            held.append(samples)
            count += len(samples)
            if count >= _PIECE:
                whole = np.concatenate(held)
                cut = _quietest_near_the_end(whole)
                yield Sound(start / SOUND_RATE, whole[:cut])
                start += cut
                count -= cut
                held = [whole[cut:]]
        if count:
            yield Sound(start / SOUND_RATE, np.concatenate(held))
    yield Ending(b"", None)


def _quietest_near_the_end(samples: Floats) -> int:
    loudness = np.abs(samples[-_QUIET_STEP * _QUIET_STEPS :]).reshape(_QUIET_STEPS, -1).mean(axis=1)
    return len(samples) - (_QUIET_STEPS - int(loudness.argmin())) * _QUIET_STEP + _QUIET_STEP // 2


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
            if seconds > end or peaks[usual] > _AUDIBLE_PEAK:
                break
            if seconds >= start:
                peaks[position] = max(peaks[position], _peak(frame))
            if peaks[position] > _AUDIBLE_PEAK:
                end = min(end, seconds + _PATIENCE_SECONDS)
    return usual if peaks[usual] > _AUDIBLE_PEAK or not peaks.any() else int(peaks.argmax())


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
    position = round(start * rate)
    resampled_form = None
    begun = False
    for _, seconds, frame in _frames(source, [stream], start, heartbeat):
        # Broadcasts change their channels in mid-stream.
        form = (frame.format.name, frame.layout.name, frame.rate)
        if form != resampled_form:
            resampler = av.AudioResampler("fltp", layout, rate)
            resampled_form = form
        gap = round(seconds * rate) - position
        if begun and abs(gap) <= _LEAST_GAP_SECONDS * rate:
            gap = 0
        for resampled in resampler.resample(frame):
            samples = np.nan_to_num(resampled.to_ndarray().astype(np.float32))[:, max(-gap, 0) :]
            for silent in range(gap, 0, -rate):
                yield np.zeros((len(samples), min(silent, rate)), np.float32)
            position += max(gap, 0) + samples.shape[1]
            gap = 0
            if samples.size:
                begun = True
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
        for packet in source.container.demux(streams):
            heartbeat()
            position = positions[packet.stream.index]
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
