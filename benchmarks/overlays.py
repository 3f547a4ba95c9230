"""Footage with something laid over real clips, for the benchmarks of text on screen and of people."""

import argparse
import os
from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path

import av
from PIL import Image

HALVES = ("tuning", "held-out")


def parser_for(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("clips", type=Path, help="A folder of videos, to serve as backgrounds.")
    parser.add_argument("work", type=Path, help="Where the footage is made, and kept for the next run.")
    parser.add_argument("--model", help="The encoder, which plays no part here. A small one saves time.")
    return parser


def half_of(things: list, half: str) -> list:
    return things[HALVES.index(half) :: 2]


def clips_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in (".mp4", ".avi"))


def backgrounds(clip: Path, size: tuple[int, int], fps: int) -> Iterator[Image.Image]:
    """The clip's frames at this rate, over and over."""
    with av.open(clip) as container:
        step = max(round(container.streams.video[0].average_rate / fps), 1)
        frames = list(container.decode(video=0))[::step]
    for frame in cycle(frames):
        yield Image.fromarray(frame.to_ndarray(width=size[0], height=size[1], format="rgb24"))


def write(path: Path, frames: Iterable[Image.Image], size: tuple[int, int], fps: int, options: dict[str, str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", fps, options)
        stream.codec_context.width, stream.codec_context.height = size
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
    # Or it would look as if it were still being written.
    os.utime(path, (1e9, 1e9))


def quick_encoding(keyframe_frames: int) -> dict[str, str]:
    return {"preset": "superfast", "crf": "26", "g": str(keyframe_frames), "sc_threshold": "0"}
