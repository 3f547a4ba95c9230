"""Small videos with sound and other tracks, and edits of them."""

from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
from footage import repeatable, scene, settle

FPS, RATE, SIZE = 15, 44_100, (256, 192)
LAYOUTS = {1: "mono", 2: "stereo", 6: "5.1"}


@cache
def film(name="china", take=1, seconds=4, fps=FPS):
    return tuple(scene(name, take, seconds, SIZE, fps))


@cache
def music(seed=0, seconds=4):
    """Notes with overtones over hiss, which reaches the top of the spectrum."""
    rng = np.random.default_rng(seed)
    times = np.arange(RATE // 5) / RATE
    notes = [
        sum(np.sin(2 * np.pi * pitch * overtone * times) / overtone for overtone in range(1, 9)) * np.exp(-9 * times)
        for pitch in rng.uniform(150, 700, 5 * seconds)
    ]
    return (0.15 * np.concatenate(notes) + rng.normal(0, 0.004, seconds * RATE)).astype(np.float32)


def muffled(samples, hertz):
    return np.fft.irfft(np.fft.rfft(samples) * (np.fft.rfftfreq(len(samples), 1 / RATE) < hertz)).astype(np.float32)


def record(path, frames, *, fps=FPS, crf=16, sounds=(), subtitles=(), second_picture=None, **more):
    """Each of `sounds` is a track: a list of channels. `more` may hold `pix_fmt`, `sound_codec` and `tags`."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        container.metadata.update(more.get("tags", {}))
        pictures = [list(each) for each in (frames, second_picture) if each is not None]
        options = repeatable({"preset": "veryfast", "crf": str(crf)})
        videos = [container.add_stream("libx264", fps, options) for _ in pictures]
        for stream, arrays in zip(videos, pictures, strict=True):
            stream.codec_context.height, stream.codec_context.width = arrays[0].shape[:2]
            stream.codec_context.pix_fmt = more.get("pix_fmt", "yuv420p")
            stream.codec_context.thread_count = 1
        codec = more.get("sound_codec", "aac")
        audios = [container.add_stream(codec, RATE, layout=LAYOUTS[len(channels)]) for channels in sounds]
        if subtitles:
            _add_subtitles(container, path, subtitles)
        for stream, arrays in zip(videos, pictures, strict=True):
            for number, array in enumerate(arrays):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(array), "rgb24")
                frame.pts, frame.time_base = number, Fraction(1, fps)
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        for stream, channels in zip(audios, sounds, strict=True):
            frame = av.AudioFrame.from_ndarray(np.stack(channels), "fltp", LAYOUTS[len(channels)])
            frame.rate, frame.pts = RATE, 0
            container.mux([*stream.encode(frame), *stream.encode()])
    return settle(path)


def _add_subtitles(container, path, lines):
    cues = [f"{n + 1}\n00:00:0{n},000 --> 00:00:0{n},900\n{line}\n\n" for n, line in enumerate(lines)]
    (srt := path.with_suffix(".cues")).write_text("".join(cues))
    with av.open(srt, format="srt") as source:
        stream = container.add_stream_from_template(source.streams[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                container.mux(packet)
    srt.unlink()


def decoded(path):
    with av.open(path) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def remuxed(path, to, **tags):
    Path(to).parent.mkdir(parents=True, exist_ok=True)
    with av.open(path) as source, av.open(to, "w") as target:
        target.metadata.update(tags)
        streams = [target.add_stream_from_template(stream) for stream in source.streams]
        for packet in source.demux():
            if packet.size:
                packet.stream = streams[packet.stream_index]
                target.mux(packet)
    return settle(Path(to))


def scaled(frames, factor):
    size = [round(side * factor / 2) * 2 for side in frames[0].shape[1::-1]]
    return [cv2.resize(f, size, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC) for f in frames]


def _each(change, first=0, stop=None):
    def edit(frames):
        chosen = range(len(frames))[first:stop]
        return [change(frame.copy()) if number in chosen else frame for number, frame in enumerate(frames)]

    return edit


def _written(words, at, scale):
    return lambda frame: cv2.putText(frame, words, at, cv2.FONT_HERSHEY_SIMPLEX, scale, (255, 255, 255))


def _watermarked(frame):
    return cv2.addWeighted(frame, 0.65, _written("PROOF", (20, 170), 0.8)(frame.copy()), 0.35, 0)


def _face_blurred(frame):
    frame[110:150, 30:70] = cv2.GaussianBlur(frame[110:150, 30:70], (0, 0), 5)
    return frame


def _graded(gains):
    return lambda frame: (frame * np.array(gains)).clip(0, 255).astype(np.uint8)


def _grainy(frames):
    rng = np.random.default_rng(0)
    return [(f + rng.normal(0, 9, (*f.shape[:2], 1))).clip(0, 255).astype(np.uint8) for f in frames]


EDITS = {
    "mirrored": _each(lambda frame: frame[:, ::-1]),
    "reversed": lambda frames: frames[::-1],
    "slowed": lambda frames: [frames[round(number * 0.9)] for number in range(len(frames))],
    "cropped a little": _each(lambda frame: cv2.resize(frame[3:-3, 4:-4], frame.shape[1::-1])),
    "darker": _each(_graded((0.93, 0.93, 0.93))),
    "warmer": _each(_graded((1.05, 1, 0.94))),
    "a banner": _each(lambda frame: cv2.rectangle(frame, (0, 170), (256, 192), (200, 0, 0), -1)),
    "a faint watermark": _each(_watermarked),
    "a blurred face": _each(_face_blurred),
    "one subtitle": _each(_written("Good morning", (70, 180), 0.45), 20, 32),
    "another title card": _each(lambda frame: _written("Class 4A", (40, 90), 1)(frame * 0), 0, 8),
    "sharpened": _each(lambda frame: cv2.addWeighted(frame, 2, cv2.GaussianBlur(frame, (0, 0), 1.2), -1, 0)),
    "grainy": _grainy,
}
