"""Which of two files with the same picture has it better."""

from dataclasses import dataclass

import numpy as np

from kinodex.media.comparing.detail import BEYOND, COARSE, FINE, FINEST, MIDDLING, Spectra
from kinodex.media.comparing.planes import PictureFormat

MORE_DETAIL = "more detail"
PERHAPS_MORE_DETAIL = "detail that may be truer: the two are too close to tell which is the copy"
_SHARPNESS = ("a sharper picture", "a softer picture")
_GRAININESS = ("a grainy picture", "a picture without grain")

# Gaps are in decibels of middling detail. A copy that spends many bits can come out 0.1 above its source, so a lower
# clear gap would drop originals, and a higher one would keep more re-encodes.
_CLEAR_GAP = 0.15
# This is enough where something else says which is the copy too.
_LIKELY_GAP = 0.03
# An error of this many grey levels is not made by the file that spends the more bits.
_LOSSY_ERROR = 0.85
# Scaling costs the finest detail most, so between two sizes it counts too, at this weight.
_FINEST_WEIGHT = 0.12
# A loss that is this much more than the pair's random error explains was made by a filter, not by an encoder.
_FILTERED_GAP = 0.42
# A bilinear scaler's loss, with a little to spare. More would take a softened copy for a plain one.
_MOST_SCALERS_GAP = 1.5
# Of an enlargement: the least that it dulls the finest detail, and the most power that it shows beyond that.
_DULLED_GAP = 0.5
_INVENTED_POWER = 0.2
# Grey levels of noise in flat patches, and how many times the other's. Lower would keep a clean copy of noisy footage.
_GRAIN_LEVELS = 1.5
_GRAIN_FACTOR = 2.5
# Quality is also judged over each so many pairs of frames, since a file may be poor in one part only.
_PART_PAIRS = 40
# Footage whose middling detail has less than this share of the coarse's power is soft for its size, and has little but
# the encoders' noise there. Higher would judge sharp footage by its coarse detail too, which tells less.
_SOFT_SHARE = 0.07
_TINY_POWER = 1e-2


@dataclass(frozen=True)
class Gaps:
    """How many decibels more of the detail the first file has."""

    coarse: float
    middling: float
    finest: float
    middling_error: float
    """What each would be, were one file the other with all that they do not share taken out."""
    finest_error: float

    @classmethod
    def of(cls, spectra: Spectra) -> Gaps:
        power = spectra.power.mean(axis=0) + _TINY_POWER
        # Added grain is no detail. Unlike texture, it is as strong in the finest band as in any.
        grain = spectra.noise.mean(axis=0)[:, MIDDLING : FINEST + 1].min(axis=1, keepdims=True)
        clean = np.maximum(power - grain, power / 4)
        clean[:, FINEST] = power[:, FINEST]
        errors = _decibels(power[0] * power[1] / (spectra.cross_power.mean(axis=0).clip(min=0) + _TINY_POWER) ** 2)
        gaps = _decibels(clean[0] / clean[1])
        return cls(
            coarse=float(gaps[COARSE]),
            middling=float(gaps[MIDDLING]),
            finest=float(gaps[FINEST]),
            middling_error=float(errors[MIDDLING]),
            finest_error=float(errors[FINEST]),
        )


@dataclass(frozen=True, kw_only=True)
class Quality:
    spectra: Spectra
    formats: tuple[PictureFormat, PictureFormat]
    bytes_per_frame: tuple[float, float]
    error_levels: float

    def filtering(self) -> tuple[str, str] | None:
        """What to call each, if one has been sharpened, softened or given grain. Nothing tells which one it was."""
        gaps = Gaps.of(self.spectra)
        if abs(gaps.middling) > _FILTERED_GAP + 1.5 * gaps.middling_error and not self._is_scalers_loss(gaps):
            return _SHARPNESS if gaps.middling > 0 else _SHARPNESS[::-1]
        if self._has_added_grain(0):
            return _GRAININESS
        return _GRAININESS[::-1] if self._has_added_grain(1) else None

    def margin(self, file: int, spectra: Spectra | None = None) -> float:
        """By how many decibels a file's detail is the truer."""
        spectra = spectra or self.spectra
        # Between keyframes a poor source grows soft, and a better codec's copy of it can stay sharper than it is.
        parts = [spectra, spectra[spectra.is_keyframe]] if spectra.is_keyframe.any() else [spectra]
        margins = [self._telling_gap(Gaps.of(part)) for part in parts]
        margin = float(np.mean(margins))
        if margins[0] * margins[-1] < 0:
            # Where the two disagree nothing is clear, and a few keyframes cannot overturn all the frames together.
            is_overturned = margin * margins[0] < 0 and abs(margins[0]) > _CLEAR_GAP
            margin = 0.0 if is_overturned else float(np.clip(margin, -0.1, 0.1))
        return -margin if file else margin

    def advantage(self, file: int, *, other_is_source: bool) -> str | None:
        """What a file has of detail that the other lacks, or may lack.

        `other_is_source` says that the other holds footage or sound that it could not have been given from this one.
        """
        margin = self.margin(file)
        if self._is_proved_poorer(file):
            return "more detail in part of it" if self._is_better_in_part(file) else None
        if margin > _CLEAR_GAP or (self._is_larger(file) and not self._looks_enlarged(file)):
            return MORE_DETAIL
        spends_more = self.bytes_per_frame[file] > self.bytes_per_frame[1 - file]
        if other_is_source and not (margin > _LIKELY_GAP and spends_more) and not self._is_larger(file):
            return None
        return MORE_DETAIL if self._is_proved_poorer(1 - file) else PERHAPS_MORE_DETAIL

    def _is_proved_poorer(self, file: int) -> bool:
        loss = -self.margin(file)
        if self._is_larger(file) and self._is_larger(1 - file):
            return loss > 2 * _CLEAR_GAP
        if self._is_larger(file):
            return loss > _CLEAR_GAP and self._looks_enlarged(file)
        if self._is_larger(1 - file):
            return loss > _LIKELY_GAP
        if self.bytes_per_frame[file] > self.bytes_per_frame[1 - file]:
            # Encoders that keep texture for the eye give back some of their error as detail.
            return loss > max(_CLEAR_GAP, 0.3 * Gaps.of(self.spectra).middling_error)
        return loss > (_LIKELY_GAP if self.error_levels > _LOSSY_ERROR else _CLEAR_GAP)

    def _telling_gap(self, gaps: Gaps) -> float:
        shared = self.spectra.cross_power.mean(axis=0)
        if shared[MIDDLING] < _SOFT_SHARE * shared[COARSE]:
            # Coarse detail loses about half as much.
            return 2 * gaps.coarse
        return gaps.middling + (_FINEST_WEIGHT * gaps.finest if self._sizes_differ else 0.0)

    def _is_scalers_loss(self, gaps: Gaps) -> bool:
        """A cheap scaler softens the smaller file, the finest detail by far the most. Sharpening a larger does not."""
        sharper = int(gaps.middling < 0)
        middling = abs(gaps.middling) - gaps.middling_error
        finest = (-gaps.finest if sharper else gaps.finest) + gaps.finest_error
        return self._is_larger(sharper) and middling < _MOST_SCALERS_GAP and finest > 3 * middling

    def _has_added_grain(self, file: int) -> bool:
        noise = np.sqrt(self.spectra.noise.mean(axis=0))
        if self.margin(file) < 0:
            # An encoder takes grain away, so the poorer file has no business with even a little more of it.
            return bool(1.5 * noise[file, FINE] > max(_GRAIN_LEVELS, _GRAIN_FACTOR * noise[1 - file, FINE]))
        return bool(noise[file, FINEST] > max(_GRAIN_LEVELS, _GRAIN_FACTOR * noise[1 - file, FINEST]))

    def _is_better_in_part(self, file: int) -> bool:
        starts = range(0, len(self.spectra.power) - _PART_PAIRS // 2, _PART_PAIRS)
        parts = (self.spectra[start : start + _PART_PAIRS] for start in starts)
        return any(self.margin(file, part) > max(2 * _CLEAR_GAP, Gaps.of(part).middling_error / 2) for part in parts)

    def _looks_enlarged(self, file: int) -> bool:
        gaps = Gaps.of(self.spectra)
        power = self.spectra.power.mean(axis=0)[file]
        dulled = (gaps.finest if file else -gaps.finest) - gaps.finest_error
        return dulled > _DULLED_GAP and power[BEYOND] < _INVENTED_POWER * power[FINEST]

    def _is_larger(self, file: int) -> bool:
        """Along either side, and not just by the line or two that make a size even."""
        return any(
            ours > theirs + 2 for ours, theirs in zip(self.formats[file].size, self.formats[1 - file].size, strict=True)
        )

    @property
    def _sizes_differ(self) -> bool:
        return self._is_larger(0) or self._is_larger(1)


def format_advantages(ours: PictureFormat, theirs: PictureFormat) -> list[str]:
    """What a way of storing pictures can hold that another cannot. It is taken to be used."""
    found = sorted(ours.features - theirs.features)
    if ours.is_hdr and not theirs.is_hdr:
        found.append("high dynamic range")
    if ours.bits > max(theirs.bits, 8):
        found.append(f"{ours.bits} bits a sample, against {theirs.bits}")
    if ours.chroma_pixels > theirs.chroma_pixels and ours.chroma_share > theirs.chroma_share:
        found.append("finer colour")
    return found


def _decibels(ratio: np.ndarray) -> np.ndarray:
    return 10 * np.log10(ratio)
