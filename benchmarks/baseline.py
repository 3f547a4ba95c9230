"""The usual way to index video: decode all of it, and embed a frame a second in float32 on ONNX Runtime.

Prints how long a folder of videos took. Exporting and loading the model are not counted.
"""

import argparse
import math
import sys
import time
from contextlib import redirect_stdout
from itertools import islice
from pathlib import Path

import av
import numpy as np
import onnxruntime
from harness import duration, report

from kinodex.models import DEFAULT_MODEL, cache, checkpoints

SIDE, BATCH = 224, 16
SUFFIXES = (".mov", ".mp4", ".mxf", ".ts", ".webm")


def load_session() -> onnxruntime.InferenceSession:
    graph = cache.cache_folder() / "baseline" / "pictures.onnx"
    if not graph.exists():
        import torch

        from kinodex.models.dual_encoder.towers import load_towers

        graph.parent.mkdir(parents=True, exist_ok=True)
        tower, _ = load_towers(checkpoints.fetch(DEFAULT_MODEL))
        example = torch.zeros(2, SIDE, SIDE, 3, dtype=torch.uint8)
        with redirect_stdout(sys.stderr):
            torch.onnx.export(tower, (example,), graph, dynamic_shapes=[{0: "batch"}])
    return onnxruntime.InferenceSession(graph)


def one_frame_a_second(path: Path, most_seconds: float):
    with av.open(path) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_type = "AUTO"
        due = 0
        for frame in container.decode(stream):
            seconds = frame.time - container.start_time / av.time_base
            if seconds >= most_seconds:
                return
            if seconds >= due:
                due += 1
                yield frame.reformat(SIDE, SIDE, "rgb24").to_ndarray()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path)
    parser.add_argument("--every", type=int, default=1, help="time every Nth file, and scale up by duration")
    parser.add_argument("--seconds", type=float, default=math.inf, help="time this much of each, and scale up")
    args = parser.parse_args()
    everything = sorted(path for path in args.videos.iterdir() if path.suffix in SUFFIXES)
    videos = everything[:: args.every]
    scale = sum(map(duration, everything)) / sum(min(duration(video), args.seconds * 1e6) for video in videos)
    session, embedded = load_session(), 0
    started = time.perf_counter()
    for video in videos:
        frames = iter(list(one_frame_a_second(video, args.seconds)))
        while batch := list(islice(frames, BATCH)):
            embedded += len(session.run(None, {"pictures": np.stack(batch)})[0])
    report(videos=len(videos), frames=embedded, seconds=round(scale * (time.perf_counter() - started), 1))


if __name__ == "__main__":
    main()
