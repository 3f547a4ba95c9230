"""Cuts between keyframes. The anchor after one is coded almost wholly from itself, so it decodes alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from av.video.frame import VideoFrame

from kinodex.arrays import Pixels
from kinodex.media.decoding.lone_packets import LonePacketDecoder, is_blown_out, missing_share
from kinodex.media.decoding.packets import Gop
from kinodex.media.sampling import gaps
from kinodex.media.sampling.chunks import DecodedFrame
from kinodex.media.signatures import same_scene

# A try costs about two frames. The most prominent eight anchors in ten seconds hold over nine cuts in ten.
_TRIES_PER_SECOND = 0.8
_LEAST_PROMINENCE = 0.05
# Where the encoder puts keyframes on cuts, only those that it passed over are left to find.
_LEAST_PROMINENCE_BETWEEN_CUTS = 0.5
# With more missing than this, a picture is smeared. Brisk movement leaves as much, so the packet must stand out too.
_MOST_MISSING_IN_A_PICTURE = 0.12
_MOST_MISSING_AT_A_CUT = 0.45
_PROMINENCE_OF_A_SMEARED_CUT = 0.6
_ALL_MISSING = 0.999
_SWELLS_PER_SECOND = 0.3
_MOST_MISSING_IN_A_DISSOLVE = 0.5


@dataclass(frozen=True)
class HiddenCut:
    seconds: float
    frame: DecodedFrame | None
    """Approximate, or None if it is too damaged to use."""

    def leads_to(self, later: DecodedFrame) -> bool:
        return self.frame is None or same_scene(self.frame.signature, later.signature)


class CutFinder:
    def __init__(
        self,
        decoder: LonePacketDecoder,
        signature: Callable[[VideoFrame], Pixels],
        convert: Callable[[float, VideoFrame], DecodedFrame],
    ) -> None:
        self._decoder = decoder
        self._signature = signature
        self._convert = convert

    def cuts(self, gop: Gop, opening: Pixels, *, keyframes_on_cuts: bool) -> list[HiddenCut]:
        prominences = gaps.prominences(gop)
        least = _LEAST_PROMINENCE_BETWEEN_CUTS if keyframes_on_cuts else _LEAST_PROMINENCE
        best = np.argsort(-prominences)[: math.ceil(_TRIES_PER_SECOND * gop.length_seconds)]
        cuts = []
        shown = opening
        for place in sorted(best[prominences[best] > least].tolist()):
            before, anchor = gop.anchors[place : place + 2]
            frame = self._decoded_alone(gop, anchor, before)
            if frame is None:
                continue
            signature = self._signature(frame)
            if same_scene(shown, signature):
                continue
            missing = missing_share(signature)
            is_smeared_cut = missing <= _MOST_MISSING_AT_A_CUT and prominences[place] > _PROMINENCE_OF_A_SMEARED_CUT
            is_blown = is_blown_out(signature)
            if missing <= _MOST_MISSING_IN_A_PICTURE and not is_blown:
                cuts.append(HiddenCut(gaps.cut_before(gop, anchor), self._convert(gop.seconds[anchor], frame)))
                shown = signature
            elif is_blown or is_smeared_cut:
                cuts.append(HiddenCut(gaps.cut_before(gop, anchor), None))
        return cuts

    def has_dissolve(self, gop: Gop) -> bool:
        """Throughout one, anchors are coded mostly from themselves. After a cut, only the first is."""
        tried = gaps.swells(gop)[: math.ceil(_SWELLS_PER_SECOND * gop.length_seconds)]
        return any(all(self._stands_mostly_alone(gop, anchor) for anchor in pair) for pair in tried)

    def _stands_mostly_alone(self, gop: Gop, anchor: int) -> bool:
        frame = self._decoder.frame(gop.packets[anchor])
        return frame is not None and missing_share(self._signature(frame)) <= _MOST_MISSING_IN_A_DISSOLVE

    def _decoded_alone(self, gop: Gop, anchor: int, before: int) -> VideoFrame | None:
        frame = self._decoder.frame(gop.packets[anchor])
        if frame is None or missing_share(self._signature(frame)) > _ALL_MISSING:
            return self._decoder.frame(gop.packets[anchor], after=gop.packets[before])
        return frame
