"""Small videos with several sound tracks, as cameras record them."""

import av
import footage
import numpy as np

RATE = 48_000


def tone(hertz, seconds=2):
    return 0.4 * np.sin(2 * np.pi * hertz * np.arange(seconds * RATE) / RATE)


def with_sound(path, pictures, rate, tracks, *, timecode=None, layouts=None):
    """Each of `tracks` is [channels, samples]. Without `layouts`, the channels have no stated places."""

    def prepare(container, video):
        video.metadata.update({"timecode": timecode} if timecode else {})
        names = layouts or [{1: "mono", 2: "stereo"}.get(len(each), f"{len(each)} channels") for each in tracks]
        streams = [container.add_stream("pcm_s16le", RATE, layout=name) for name in names]
        pending.extend(zip(streams, tracks, strict=True))

    def adjust(frame):
        for stream, track in pending:
            piece = np.asarray(track)[:, round(frame.pts * RATE / rate) : round((frame.pts + 1) * RATE / rate)]
            sound = av.AudioFrame.from_ndarray(
                (piece.T * 32767).astype(np.int16).reshape(1, -1), "s16", stream.codec_context.layout.name
            )
            sound.sample_rate = RATE
            sound.pts = round(frame.pts * RATE / rate)
            stream.container.mux(stream.encode(sound))

    pending = []
    return footage.write(path, pictures, rate, options={"g": "12"}, prepare=prepare, adjust=adjust)


def pitches(path):
    """For each track, the loudest frequency of each channel, which is 0 for silence."""
    with av.open(str(path)) as container:
        count = len(container.streams.audio)
    found = []
    for track in range(count):
        with av.open(str(path)) as container:
            frames = list(container.decode(audio=track))
        # PyAV is given packed samples, since it cannot index eight planes or more.
        packed = av.AudioResampler("flt", frames[0].layout, RATE)
        flat = np.concatenate([each.to_ndarray()[0] for frame in frames for each in packed.resample(frame)])
        spectra = np.abs(np.fft.rfft(flat.reshape(-1, frames[0].layout.nb_channels)[:RATE].T, RATE))
        found.append([int(each.argmax()) if each.max() > 1000 else 0 for each in spectra])
    return found
