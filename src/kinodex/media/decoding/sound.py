"""A file's sound, timed as a player plays it."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import av
import numpy as np
from av.audio.frame import AudioFrame

from kinodex.arrays import Floats
from kinodex.media.decoding.packets import CLOCK_JUMP_SECONDS
from kinodex.media.decoding.source import Source, open_video
from kinodex.media.types import SOUND_RATE, Ending, Sound, SoundJob

_PIECE = 600 * SOUND_RATE
# A piece ends at the quietest of its last 80 quarter seconds, so as not to cut a word.
_QUIET_STEP, _QUIET_STEPS = SOUND_RATE // 4, 80
_LEAST_GAP_SECONDS = 0.2
_LEAD_IN_SECONDS = 1.0


def read_sound(job: SoundJob, heartbeat: Callable[[], None] = lambda: None) -> Iterator[Sound | Ending]:
    with open_video(job.path) as source:
        start, held, count = round(job.seconds_done * SOUND_RATE), [], 0
        for (samples,) in timed_sound(source, job.seconds_done, SOUND_RATE, "mono", heartbeat):
            held.append(samples)
            if (count := count + len(samples)) >= _PIECE:
                whole = np.concatenate(held)
                loudness = np.abs(whole[-_QUIET_STEP * _QUIET_STEPS :]).reshape(_QUIET_STEPS, -1).mean(axis=1)
                cut = count - (_QUIET_STEPS - int(loudness.argmin())) * _QUIET_STEP + _QUIET_STEP // 2
                yield Sound(start / SOUND_RATE, whole[:cut])
                start, held, count = start + cut, [whole[cut:]], count - cut
        if count:
            yield Sound(start / SOUND_RATE, np.concatenate(held))
    yield Ending(b"", None)


def timed_sound(
    source: Source, start: float, rate: int, layout: str, heartbeat: Callable[[], None] = lambda: None
) -> Iterator[Floats]:
    """Pieces [channels, samples] that follow on from the second `start`, with silence wherever the track has a gap."""
    place, form, begun = round(start * rate), None, False
    for seconds, frame in _frames(source, start, heartbeat):
        # Broadcasts change their channels in mid-stream.
        if form != (form := (frame.format.name, frame.layout.name, frame.rate)):
            resampler = av.AudioResampler("fltp", layout, rate)
        gap = round(seconds * rate) - place
        gap = gap if not begun or abs(gap) > _LEAST_GAP_SECONDS * rate else 0
        for resampled in resampler.resample(frame):
            samples = np.nan_to_num(resampled.to_ndarray().astype(np.float32))[:, max(-gap, 0) :]
            for silent in range(gap, 0, -rate):
                yield np.zeros((len(samples), min(silent, rate)), np.float32)
            place, gap = place + max(gap, 0) + samples.shape[1], 0
            if samples.size:
                begun = True
                yield samples


def _frames(source: Source, start: float, heartbeat: Callable[[], None]) -> Iterator[tuple[float, AudioFrame]]:
    if (stream := source.sound) is None:
        return
    zero, expected = source.start_seconds, None
    with suppress(av.FFmpegError, IndexError):
        if start > _LEAD_IN_SECONDS and not source.clock_may_jump:
            source.container.seek(round((zero + start - _LEAD_IN_SECONDS) * av.time_base))
        for packet in source.container.demux(stream):
            heartbeat()
            try:
                frames = stream.decode(packet)
            except av.FFmpegError:
                continue
            for frame in frames:
                seconds = (expected or 0.0) if frame.time is None else frame.time - zero
                if source.clock_may_jump and expected is not None and not -1 < seconds - expected < CLOCK_JUMP_SECONDS:
                    zero, seconds = zero + seconds - expected, expected
                # A damaged timestamp must not ask for years of silence.
                if (
                    seconds < (source.expected_seconds or 0) + CLOCK_JUMP_SECONDS
                    or seconds < (expected or 0) + CLOCK_JUMP_SECONDS
                ):
                    expected = seconds + frame.samples / frame.rate
                    yield seconds, frame
