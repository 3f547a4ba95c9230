"""The sound of a clip: every track and every channel, as AAC."""

from collections.abc import Iterator
from fractions import Fraction

import av
import numpy as np
from av.audio.layout import AudioLayout
from av.audio.stream import AudioStream
from av.container import OutputContainer
from av.packet import Packet
from av.stream import Disposition

from kinodex.media.decoding.sound import timed_sound
from kinodex.media.decoding.source import Source

_RATE = 48_000
_BITS_A_CHANNEL = 128_000
_PREVIEW_BITS = 96_000
# AAC's own arrangements. Those with a bass channel keep nothing above 120 Hz in it, so only surround sound gets them.
_FULL_BAND_LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "4.0", 5: "5.0"}
_SURROUND_LAYOUTS = {"5.1": "5.1", "5.1(side)": "5.1", "7.1": "7.1"}


class ClipSound:
    """One of a source's sound tracks, added to a clip."""

    def __init__(self, source: Source, track: int, clip: OutputContainer, *, plays: bool, preview: bool) -> None:
        """`plays` marks the track for players to choose."""
        self._source = source
        self._track = track
        original = source.sound_tracks[track]
        self._layout = original.codec_context.layout
        if preview or not self._layout.nb_channels:
            self._layout = AudioLayout("mono" if self._layout.nb_channels == 1 else "stereo")
        self._streams: list[AudioStream] = []
        for layout in _carried_as(self._layout):
            bit_rate = _PREVIEW_BITS if preview else _BITS_A_CHANNEL * max(AudioLayout(layout).nb_channels, 2)
            stream = clip.add_stream("aac", _RATE, layout=layout, bit_rate=bit_rate)
            stream.metadata.update(language=original.language or "und")
            self._streams.append(stream)
        if plays:
            self._streams[0].disposition = Disposition.default

    def packets(self, start: float, seconds: float) -> Iterator[Packet]:
        wanted = round(seconds * _RATE)
        written = 0
        for samples in timed_sound(self._source, start, _RATE, self._layout, track=self._track):
            kept = samples[:, : wanted - written]
            for stream, channels in zip(self._streams, np.split(kept, len(self._streams)), strict=True):
                layout = stream.codec_context.layout.name
                frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(channels), "fltp", layout)
                frame.sample_rate = _RATE
                frame.time_base = Fraction(1, _RATE)
                frame.pts = written
                yield from stream.encode(frame)
            written += kept.shape[1]
            if written >= wanted:
                break
        for stream in self._streams:
            yield from stream.encode(None)


def _carried_as(layout: AudioLayout) -> list[str]:
    """The layouts of the clip's tracks. Channels keep their order, and are never mixed."""
    whole = _SURROUND_LAYOUTS.get(layout.name) or _FULL_BAND_LAYOUTS.get(layout.nb_channels)
    return [whole] if whole else ["mono"] * layout.nb_channels
