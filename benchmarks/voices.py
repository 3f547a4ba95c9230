"""Videos with synthesised speech, by Piper's public-domain voices."""

import os
from functools import cache
from pathlib import Path

import av
import numpy as np
from huggingface_hub import hf_hub_download
from piper_tts import PiperVoice

from kinodex.models.downloads import bound_timeouts

RATE = 22_050
VOICES = ("ljspeech", "john")


@cache
def _voice(name: str) -> PiperVoice:
    bound_timeouts()
    model, config = (
        hf_hub_download("rhasspy/piper-voices", f"en/en_US/{name}/medium/en_US-{name}-medium.onnx{ending}")
        for ending in ("", ".json")
    )
    return PiperVoice.load(model, config)


def spoken(text: str, voice: str = VOICES[0]) -> np.ndarray:
    return 0.6 * np.concatenate([chunk.audio_float_array for chunk in _voice(voice).synthesize(text)])


def tune(seconds: float) -> np.ndarray:
    """Plucked chords."""
    times = np.arange(RATE // 2) / RATE
    roots = 220 * 2 ** (np.random.default_rng(0).choice([0, 3, 5, 7, 10], round(2 * seconds)) / 12)
    chords = [sum(np.sin(2 * np.pi * root * step * times) for step in (1, 1.5, 2, 3)) for root in roots]
    return np.concatenate([0.1 * chord * np.exp(-4 * times) for chord in chords]).astype(np.float32)


def dub(video: Path, sound: np.ndarray, target: Path) -> Path:
    """The video's own packets, with this sound."""
    with av.open(video) as source, av.open(target, "w") as dubbed:
        pictures = dubbed.add_stream_from_template(source.streams.video[0])
        track = dubbed.add_stream("aac", RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(sound.astype(np.float32)[None], "fltp", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        packets = [*track.encode(frame), *track.encode(None)]
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = pictures
                packets.append(packet)
        dubbed.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    os.utime(target, (1e9, 1e9))
    return target
