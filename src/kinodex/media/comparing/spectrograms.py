"""How loud each band of each channel is, fifty times a second. Lossy codecs keep this, though not the waveform."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import av
import numpy as np
from av.audio.frame import AudioFrame
from av.audio.stream import AudioStream

from kinodex.arrays import Floats
from kinodex.media.decoding.packets import CLOCK_JUMP_SECONDS
from kinodex.media.decoding.source import Source

HOPS_PER_SECOND = 50
BAND_EDGES_HZ = np.array(
    [50, 150, 275, 400, 575, 800, 1100, 1500, 2000, 2650, 3500, 4500, 6000, 8000, 10000, 12000, 14000, 16000, 18000,
     20000, 24000, 48000]
)  # fmt: skip
_HERTZ_PER_BIN = HOPS_PER_SECOND // 2
_BLOCK_SECONDS = 10
_WAVEFORM_HERTZ = 3500
# A gap in a track's clock that is longer than this is silence, and a shorter one is rounding.
_LEAST_GAP_SECONDS = 0.1
_LEAD_IN_SECONDS = 1.0
# ITU-R BS.775: how much of each channel goes to the left and to the right.
_HALF_POWER = 0.5**0.5
_TO_STEREO = {"FL": (1, 0), "FR": (0, 1), "LFE": (0, 0)} | {
    **dict.fromkeys(("BL", "SL"), (_HALF_POWER, 0)),
    **dict.fromkeys(("BR", "SR"), (0, _HALF_POWER)),
}


@dataclass(frozen=True)
class Spectrogram:
    """Of one track. Powers are [signals, hops, bands], where 1 is full scale."""

    start_seconds: float
    channels: Floats
    mixes: Floats
    """What a re-encode with fewer channels would hold."""
    products: Floats
    """Of each channel's waveform with each other's [channels, channels], below where codecs substitute noise."""
    spreads_bands: bool
    """Opus fills its wide upper bands evenly, and so shows sound beyond what its source had."""


def read_spectrograms(
    source: Source, start_seconds: float, end_seconds: float, heartbeat: Callable[[], None]
) -> tuple[list[Spectrogram], int]:
    """One for each track that can be decoded, and how many packets could not be."""
    streams = [stream for stream in source.container.streams.audio if stream.codec_context is not None]
    analysers = {stream.index: _Analyser(source, stream, start_seconds) for stream in streams}
    errors = 0
    if not streams:
        return [], errors
    if start_seconds > _LEAD_IN_SECONDS and not source.clock_may_jump:
        with suppress(av.FFmpegError):
            source.container.seek(round((source.start_seconds + start_seconds - _LEAD_IN_SECONDS) * av.time_base))
    try:
        for packet in source.container.demux(tuple(streams)):
            heartbeat()
            assert isinstance(packet.stream, AudioStream)
            try:
                for frame in packet.stream.decode(packet):
                    analysers[packet.stream.index].add(frame)
            except av.FFmpegError:
                # A track that was cut without being decoded starts and ends in mid-packet.
                errors += analysers[packet.stream.index].has_begun and not packet.is_corrupt and packet.size > 0
            if all(analyser.end_seconds > end_seconds for analyser in analysers.values()):
                break
    except av.FFmpegError, IndexError:
        errors += 1
    return [analyser.finish() for analyser in analysers.values() if analyser.has_begun], errors


class _Analyser:
    def __init__(self, source: Source, stream: AudioStream, start_seconds: float) -> None:
        self._is_opus = "opus" in stream.codec_context.name
        self._zero_seconds = source.start_seconds
        self._clock_may_jump = source.clock_may_jump
        self._wanted_from_seconds = start_seconds - _LEAD_IN_SECONDS
        self._resampler: av.AudioResampler | None = None
        self._queue = av.AudioFifo()
        self._form: tuple[str, int, int] | None = None
        self._held: list[Floats] = []
        self._held_since_seconds = 0.0
        self._powers: list[Floats] = []
        self.has_begun = False
        self.end_seconds = 0.0

    def add(self, frame: AudioFrame) -> None:
        seconds = self.end_seconds if frame.time is None else frame.time - self._zero_seconds
        if self._clock_may_jump and not -1 < seconds - self.end_seconds < CLOCK_JUMP_SECONDS and self.end_seconds:
            self._zero_seconds += seconds - self.end_seconds
            seconds = self.end_seconds
        if not self.has_begun:
            self.end_seconds = seconds
            if seconds < self._wanted_from_seconds:
                return
            self._begin(frame, seconds)
        gap_seconds = min(seconds - self.end_seconds, CLOCK_JUMP_SECONDS)
        if gap_seconds > _LEAST_GAP_SECONDS:
            self._hold_silence(gap_seconds)
        # Broadcasts change their channels in mid-stream.
        form = (frame.format.name, frame.layout.nb_channels, frame.rate)
        if form != self._form:
            self._empty_queue()
            self._form = form
            self._resampler = av.AudioResampler("fltp", self._layout, self._rate)
            self._queue = av.AudioFifo()
        frame.pts = None
        self._queue.write(frame)
        self.end_seconds += frame.samples / frame.rate
        if self.end_seconds - self._held_since_seconds > _BLOCK_SECONDS:
            self._empty_queue()
            self._analyse()

    def finish(self) -> Spectrogram:
        self._hold_silence(2 / HOPS_PER_SECOND)
        self._analyse()
        channels, mixes = np.split(np.concatenate(self._powers, axis=1), [len(self._products)])
        return Spectrogram(
            start_seconds=self._start_seconds,
            channels=channels,
            mixes=mixes,
            products=self._products,
            spreads_bands=self._is_opus,
        )

    def _begin(self, frame: AudioFrame, seconds: float) -> None:
        self.has_begun = True
        self._start_seconds = self._held_since_seconds = seconds
        self._layout = frame.layout
        self._rate = frame.rate if frame.rate % HOPS_PER_SECOND == 0 else 48_000
        names = [channel.name for channel in frame.layout.channels]
        self._products = np.zeros((len(names), len(names)), np.float32)
        self._mixing = _mixing(names)

    def _hold_silence(self, seconds: float) -> None:
        self._empty_queue()
        self._held.append(np.zeros((len(self._products), round(seconds * self._rate)), np.float32))
        self.end_seconds += seconds

    def _empty_queue(self) -> None:
        """Many frames at once, since each conversion costs more than decoding one."""
        if self._resampler and (frame := self._queue.read()):
            frame.pts = None
            self._held += [np.asarray(each.to_ndarray(), np.float32) for each in self._resampler.resample(frame)]

    def _analyse(self) -> None:
        hop = self._rate // HOPS_PER_SECOND
        samples = np.concatenate(self._held, axis=1)
        samples[~np.isfinite(samples)] = 0
        used = max(samples.shape[1] // hop - 1, 0) * hop
        self._held = [samples[:, used:]]
        self._held_since_seconds = self.end_seconds
        if not used:
            return
        windows = np.lib.stride_tricks.sliding_window_view(samples, 2 * hop, axis=1)[:, :used:hop]
        # Hann's window leaks little enough into high bands to show where a codec cut them off.
        spectra = np.fft.rfft(windows * (np.hanning(2 * hop) / hop).astype(np.float32)).view(np.float32)
        waveforms = spectra[:, :, : 2 * _WAVEFORM_HERTZ // _HERTZ_PER_BIN].reshape(len(spectra), -1)
        self._products += waveforms @ waveforms.T
        mixed = np.tensordot(self._mixing, spectra, axes=1)
        bands = np.searchsorted(BAND_EDGES_HZ, np.arange(hop + 1).repeat(2) * _HERTZ_PER_BIN, side="right") - 1
        members = (bands[:, None] == np.arange(len(BAND_EDGES_HZ) - 1)).astype(np.float32)
        self._powers.append(np.concatenate([np.square(spectra) @ members, np.square(mixed) @ members]))


def _mixing(names: list[str]) -> Floats:
    """[mixes, channels]: none from one channel, mono from two, and both mono and stereo from more."""
    if len(names) <= 2:
        return np.full((len(names) - 1, len(names)), 0.5, np.float32)
    stereo = np.array([_TO_STEREO.get(name, (_HALF_POWER, _HALF_POWER)) for name in names], np.float32).T
    return np.vstack([stereo.mean(axis=0), stereo])
