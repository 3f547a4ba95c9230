"""Decoding one packet without those that it refers to. The result is approximate, and only good to search by."""

import av
import numpy as np
from av.packet import Packet
from av.video.frame import VideoFrame

from kinodex.arrays import Pixels
from kinodex.media.decoding.decoder import software_codec
from kinodex.media.decoding.source import Source
from kinodex.media.types import MAX_FRAME_PIXELS

# VP9 and AV1 carry their entropy coder's state from frame to frame, so no packet of theirs can be read alone.
_CODECS = ("h264", "hevc")
_OPTIONS = {
    "flags": "+output_corrupt",
    "flags2": "+showall+fast",
    "skip_loop_filter": "all",
    "max_pixels": str(MAX_FRAME_PIXELS),
}
# Weighted prediction makes it lighter or darker. Black and white are more likely part of the picture.
_GREYS = (32, 224)
_GREY_LEVELS = 6
# It can be tinted too, and is then told from a wall or the sky only by its extent.
_MOST_EVEN_SHARE = 0.4
# A white slide passes for blown out too, which costs only the decoding of its first seconds.
_LEAST_BLOWN_OUT_SHARE = 0.5


def decodes_alone(source: Source) -> bool:
    return source.stream.name in _CODECS


def missing_share(signature: Pixels) -> float:
    """How much of such a frame was predicted from other frames. FFmpeg puts an even grey in their place."""
    is_neutral = np.ptp(signature, axis=-1) <= _GREY_LEVELS
    counts = np.bincount(signature[..., 1][is_neutral], minlength=256)
    within_reach = np.convolve(counts, np.ones(_GREY_LEVELS + 1), "same")
    grey_share = within_reach[slice(*_GREYS)].max() / is_neutral.size
    usual = np.median(signature, axis=(0, 1))
    even_share = (np.abs(signature - usual).max(axis=-1) <= _GREY_LEVELS).mean()
    is_tinted = even_share > _MOST_EVEN_SHARE and _GREYS[0] < usual[1] < _GREYS[1]
    return float(max(grey_share, even_share) if is_tinted else grey_share)


def is_blown_out(signature: Pixels) -> bool:
    """Early in a fade, a frame is predicted as a multiple of a dark one. That multiple of the grey is white."""
    return bool((signature[..., 1] >= _GREYS[1]).mean() >= _LEAST_BLOWN_OUT_SHARE)


class LonePacketDecoder:
    def __init__(self, source: Source) -> None:
        self._codec = software_codec(source)
        self._codec.thread_count = 1
        self._codec.options = dict(_OPTIONS)

    def frame(self, packet: Packet, *, after: Packet | None = None) -> VideoFrame | None:
        """`after` is decoded first. Where its frame number wraps, H.264 makes up no reference for a lone packet."""
        frames = []
        for each in (after, packet, None) if after else (packet, None):
            try:
                frames += self._codec.decode(each)
            except av.FFmpegError:
                continue
        self._codec.flush_buffers()
        return next((frame for frame in frames if frame.pts == packet.pts), None)
