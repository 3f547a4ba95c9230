"""What one file's sound holds that another's lacks, channel by channel."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from kinodex.arrays import Floats
from kinodex.media.comparing.job import Agreement
from kinodex.media.comparing.spans import Spans
from kinodex.media.comparing.spectrograms import BAND_EDGES_HZ, HOPS_PER_SECOND, Spectrogram

# Powers, where 1 is full scale. Under 72 dB down nothing is heard, and lossy codecs store nothing.
_SILENCE = 10**-7.2
# Nor do they keep a band that lies 25 dB under the loudest of that moment.
_MASKED = 10**-2.5
# The share of a channel that is its own, and no mix of the others. Coding alone gives up to the first. The file that is
# to hold a channel needs only the second, so that a pair on either side of one limit is not told apart.
_SURELY_OWN = 10**-2.0
_PERHAPS_OWN = 10**-3.0
# Content is compared in the bands that even a telephone keeps.
_CONTENT_BANDS = slice(1, int(np.searchsorted(BAND_EDGES_HZ, 3500)))
_SMOOTHING_HOPS = 7
_MOST_LAG_HOPS = 12
# Decibels, as a mean over those bands: at an instant, and at the median. Plain re-encodes reach 0.8 at the median.
# Lower finds quieter edits, and calls more low bit rates edited.
_CHANGED = 2.5
_REMIXED = 0.9
# At the median again. Another recording of the same room differs by more than this, by chance alone.
_UNRELATED = 1.3
# Decibels of gain. Mixing channels down or up changes the level, by an amount that each encoder chooses.
_SAME_LEVEL = 2.2
_MIXED_LEVEL = 10.0
# A band that is 15 dB weaker in one file has been cut off.
_CUT_OFF = 10**-1.5
_OPUS_LEAK = 10**-6.5
_LEAST_CORRELATION = 0.5


@dataclass(frozen=True)
class _Fit:
    """How well a signal of one file accounts for a channel of the other."""

    changed: Spans
    median_decibels: float
    gain_decibels: float
    wider_hertz: tuple[int, int] | None
    """How far the channel and the signal reach, if the channel reaches further."""

    @property
    def is_related(self) -> bool:
        return self.median_decibels < _UNRELATED


@dataclass
class SoundDifferences:
    told: list[str]
    agreement: Agreement
    median_decibels: float


def sound_lacking(
    ours: list[Spectrogram],
    theirs: list[Spectrogram],
    offset_seconds: float,
    span: tuple[float, float],
    heartbeat: Callable[[], None],
) -> SoundDifferences:
    """Within a `span` of our clock, which theirs is `offset_seconds` ahead of."""
    found = SoundDifferences(told=[], agreement="unknown", median_decibels=0.0)
    heard = [track for track in ours if _distinct_channels(track)]
    offered = [track for track in theirs if _distinct_channels(track, _PERHAPS_OWN)]
    if not offered:
        found.told += ["sound"] * bool(heard)
        return found
    for number, track in enumerate(heard, 1):
        name = f"sound on track {number}" if len(heard) > 1 else "sound"
        fits = []
        for channel in _distinct_channels(track):
            heartbeat()
            fits.append(_best_fit(track, channel, offered, offset_seconds, span))
        worst, is_mixed = max(fits, key=lambda fit: _badness(fit[0]))
        found.median_decibels = max(found.median_decibels, worst.median_decibels)
        if any(fit.is_related for fit, _ in fits):
            found.agreement = "same"
        elif found.agreement == "unknown":
            found.agreement = "other"
        if worst.median_decibels > _REMIXED:
            found.told.append(f"other {name}")
        elif worst.changed:
            found.told.append(f"other {name} {worst.changed.told()}")
        elif abs(worst.gain_decibels) > (_MIXED_LEVEL if is_mixed else _SAME_LEVEL):
            found.told.append(
                f"{name} that is {abs(worst.gain_decibels):.0f} dB {'louder' if worst.gain_decibels > 0 else 'quieter'}"
            )
        elif wider := next((fit.wider_hertz for fit, _ in fits if fit.wider_hertz), None):
            found.told.append(f"{name} up to {wider[0] / 1000:g} kHz, against {wider[1] / 1000:g}")
    ours_count = sum(len(_distinct_channels(track)) for track in heard)
    theirs_count = sum(len(_distinct_channels(track, _PERHAPS_OWN)) for track in offered)
    if ours_count > theirs_count:
        told = [line for line in found.told if line != "other sound" or found.agreement == "other"]
        found.told = [f"{ours_count} channels of sound, against {theirs_count}", *told]
    return found


def offset_by_sound(ours: list[Spectrogram], theirs: list[Spectrogram]) -> float | None:
    """How many seconds later the second file plays what the first does, if they share their first track's sound."""
    if not ours or not theirs:
        return None
    one, other = (_onsets(tracks[0].channels.sum(axis=0)) for tracks in (ours, theirs))
    size = 1 << (len(one) + len(other)).bit_length()
    spectra = np.fft.rfft(other, size, axis=0) * np.fft.rfft(one, size, axis=0).conj()
    products = np.fft.irfft(spectra.sum(axis=1), size)
    lag = int(products.argmax())
    if products[lag] < _LEAST_CORRELATION * min(np.square(one).sum(), np.square(other).sum()) or not products[lag]:
        return None
    hops = lag if lag < len(other) else lag - size
    return hops / HOPS_PER_SECOND + theirs[0].start_seconds - ours[0].start_seconds


def _distinct_channels(track: Spectrogram, least_own: float = _SURELY_OWN) -> list[int]:
    """Those that are not silent, nor a mix of those before them, as mono is when it is stored as stereo."""
    distinct = []
    own = track.products.astype(float)
    for channel, powers in enumerate(track.channels):
        is_heard = powers.max(initial=0) > _SILENCE * least_own / _PERHAPS_OWN
        if is_heard and own[channel, channel] > least_own * track.products[channel, channel]:
            distinct.append(channel)
            own = own - np.outer(own[channel], own[channel]) / own[channel, channel]
    return distinct


def _best_fit(
    track: Spectrogram, channel: int, offered: list[Spectrogram], offset_seconds: float, span: tuple[float, float]
) -> tuple[_Fit, bool]:
    """With whether the track that gave it has another number of channels."""
    first = max(round((span[0] - track.start_seconds) * HOPS_PER_SECOND), 0)
    stop = round(min((span[1] - track.start_seconds) * HOPS_PER_SECOND, track.channels.shape[1]))
    ours = track.channels[channel, first : max(stop, first)]
    start_seconds = track.start_seconds + first / HOPS_PER_SECOND

    def fits() -> Iterator[tuple[_Fit, bool]]:
        for other in offered:
            at = round((start_seconds + offset_seconds - other.start_seconds) * HOPS_PER_SECOND)
            for signal in (*other.channels, *other.mixes):
                yield (
                    _fit(ours, signal, at, start_seconds, spreads_bands=track.spreads_bands),
                    len(other.channels) != len(track.channels),
                )

    return min(fits(), key=lambda fit: _badness(fit[0]))


def _badness(fit: _Fit) -> tuple[bool, bool, bool, float]:
    return fit.median_decibels > _REMIXED, bool(fit.changed), bool(fit.wider_hertz), fit.median_decibels


def _fit(ours: Floats, signal: Floats, at: int, start_seconds: float, *, spreads_bands: bool) -> _Fit:
    """Our first hop is thought to be the signal's hop `at`."""
    if len(ours) < _SMOOTHING_HOPS:
        return _Fit(changed=Spans(), median_decibels=0.0, gain_decibels=0.0, wider_hertz=None)
    around = _hops(signal, at - _MOST_LAG_HOPS, len(ours) + 2 * _MOST_LAG_HOPS)
    lag = int(cv2.matchTemplate(_onsets(around), _onsets(ours), cv2.TM_CCORR).argmax())
    theirs = around[lag : lag + len(ours)]
    one, other = (cv2.blur(powers[:, _CONTENT_BANDS], (1, _SMOOTHING_HOPS)) for powers in (ours, theirs))
    both_heard = np.minimum(one, other) > np.maximum(_MASKED * 10 * one.max(axis=1, keepdims=True), _SILENCE)
    gain = float(np.median(one[both_heard] / other[both_heard])) if both_heard.any() else 1.0
    other = other * gain
    # Low bit rates smear a sharp sound into the quiet on either side of it.
    loudest = cv2.dilate(np.minimum(one, other).max(axis=1, keepdims=True), np.ones((2 * _SMOOTHING_HOPS, 1), np.uint8))
    floor = np.maximum(_MASKED * loudest, _SILENCE * max(gain, 1))
    decibels = np.abs(10 * np.log10((one + floor) / (other + floor))).mean(axis=1)
    heard = one.max(axis=1) > _SILENCE
    # Where the other has no sound at all, ours is more of it rather than another.
    shared = heard & (other.max(axis=1) > _SILENCE)
    median = float(np.median(decibels[shared])) if shared.any() else np.inf if heard.any() else 0.0
    # Noise that a decoder makes up differs by chance, but not for long.
    lasting = cv2.morphologyEx(decibels, cv2.MORPH_OPEN, np.ones((_SMOOTHING_HOPS + 2, 1), np.uint8)).ravel()
    changed = np.flatnonzero(lasting > _CHANGED + median)
    return _Fit(
        changed=Spans.of(start_seconds + changed / HOPS_PER_SECOND, 1 / HOPS_PER_SECOND),
        median_decibels=median,
        gain_decibels=10 * float(np.log10(gain)),
        wider_hertz=_wider(ours, theirs * gain, spreads_bands=spreads_bands),
    )


def _wider(ours: Floats, theirs: Floats, *, spreads_bands: bool) -> tuple[int, int] | None:
    # Not the mean, which a click at a cut or a clipped peak would decide.
    one, other = (np.sort(powers[::3], axis=0)[len(powers) * 4 // 15] for powers in (ours, theirs))
    if spreads_bands:
        other = np.max([other, np.roll(other, 1), np.roll(other, 2)], axis=0).clip(min=_OPUS_LEAK * other.max())
    lost = np.flatnonzero((one > _SILENCE / 30) & (other < _CUT_OFF * one))
    lost = lost[lost >= _CONTENT_BANDS.stop - 1]
    return (int(BAND_EDGES_HZ[lost[-1] + 1]), int(BAND_EDGES_HZ[lost[0]])) if len(lost) else None


def _hops(powers: Floats, first: int, count: int) -> Floats:
    """With silence wherever the track has none."""
    taken = np.zeros((count, powers.shape[1]), np.float32)
    held = powers[max(first, 0) : max(first + count, 0)]
    taken[max(-first, 0) :][: len(held)] = held
    return taken


def _onsets(powers: Floats) -> Floats:
    """Changes of level, which line up more sharply than levels do."""
    levels = np.log(powers[:, _CONTENT_BANDS] + _SILENCE, dtype=np.float32)
    return (levels - cv2.blur(levels, (1, _SMOOTHING_HOPS))).clip(-2, 2)
