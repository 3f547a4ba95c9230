"""The usual way to index video: decode all of it, and embed a frame a second in float32 on ONNX Runtime.

Prints how long a folder of videos took. Exporting and loading the model are not counted.
"""

import argparse
import math
import sys
from contextlib import redirect_stdout
from itertools import batched
from pathlib import Path

import av
import numpy as np
import onnxruntime
from harness import duration, report, timed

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


def videos_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.suffix in SUFFIXES)


def seconds_to_embed(encode, everything: list[Path], every: int, most_seconds: float = math.inf) -> float:
    """Timed on the start of some of the videos, and scaled by duration. `encode` is given each one's frames."""
    videos = everything[::every]
    scale = sum(map(duration, everything)) / sum(min(duration(video), most_seconds * 1e6) for video in videos)
    seconds, _ = timed(lambda: [encode(list(one_frame_a_second(video, most_seconds))) for video in videos])
    return scale * seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path)
    parser.add_argument("--every", type=int, default=1, help="time every Nth file, and scale up by duration")
    parser.add_argument("--seconds", type=float, default=math.inf, help="time this much of each, and scale up")
    args = parser.parse_args()
    session = load_session()

    def encode(frames: list[np.ndarray]) -> None:
        for batch in batched(frames, BATCH, strict=False):
            session.run(None, {"pictures": np.stack(batch)})

    report(seconds=round(seconds_to_embed(encode, videos_in(args.videos), args.every, args.seconds), 1))


if __name__ == "__main__":
    main()
