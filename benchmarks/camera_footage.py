"""Real people who move, under camera moves that are made up, so that the truth is known."""

import os
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

MOVES = ("static", "pan", "tilt", "zoom", "handheld")
SECONDS = 5
# Shares of the frame each second. A zoom's is that of its growth.
_SLIDING_SPEEDS = (0.025, 0.16)
_ZOOMING_SPEEDS = (0.03, 0.13)
_SHAKES = (0.004, 0.015)


def sources(data: Path, split: str) -> tuple[list[Path], list[Path]]:
    """Takes from a fixed camera, and clips whose first frames serve as backdrops. The splits share no person."""
    people = {"tuning": ("person1", "person2"), "held-out": ("person3", "person4")}[split]
    takes = [take for take in sorted((data / "moments/videos").iterdir()) if take.name.startswith(people)]
    backdrops = sorted((data / "clips/kinetics").glob("*.mp4"))
    return takes, backdrops[split == "held-out" :: 2]


def compose(
    data: Path, folder: Path, split: str, *, count: int, height: int, fps: int, gop_seconds: int
) -> dict[Path, str]:
    """`count` clips, each with its move. Half are takes, and half have a take's person crossing a still backdrop."""
    takes, backdrops = sources(data, split)
    size = height * 16 // 9 // 2 * 2, height
    truth = {}
    for number in range(count):
        rng = np.random.default_rng([number, split == "held-out"])
        move = MOVES[number % len(MOVES)]
        path = folder / f"{number:03}.mp4"
        truth[path] = move
        if path.exists():
            continue
        scene = _looped(takes[number * len(takes) // count], fps)
        if number // len(MOVES) % 2:
            scene = _crossing(scene, backdrops[rng.integers(len(backdrops))], rng)
        views = _views(move, len(scene), rng)
        _write(
            path,
            (_filmed(frame, view, size, rng) for frame, view in zip(scene, views, strict=True)),
            size,
            fps,
            gop_seconds,
        )
    return truth


@lru_cache(1)
def _looped(take: Path, fps: int) -> list[np.ndarray]:
    """Its middle, where most happens. A short one goes on backwards."""
    with av.open(take) as container:
        rate = float(container.streams.video[0].average_rate)
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    first = max((len(frames) - round(SECONDS * rate)) // 2, 0)
    there_and_back = frames[first:] + frames[::-1]
    return [there_and_back[round(number * rate / fps)] for number in range(SECONDS * fps)]


def _crossing(take: list[np.ndarray], backdrop: Path, rng: np.random.Generator) -> list[np.ndarray]:
    """An oval of the take, a fifth to two fifths of the width, walks across."""
    with av.open(backdrop) as container:
        *_, frame = islice(container.decode(video=0), 15)
    still = cv2.resize(frame.to_ndarray(format="rgb24"), (960, 540), interpolation=cv2.INTER_CUBIC)
    width = round(960 * rng.uniform(0.15, 0.3))
    height = round(540 * rng.uniform(0.45, 0.7))
    oval = np.zeros((height, width), np.uint8)
    cv2.ellipse(oval, ((width / 2, height / 2), (width, height), 0), 1, -1)
    top = (540 - height) * 2 // 3
    lefts = np.linspace(*rng.permutation([rng.uniform(0.1, 0.4), rng.uniform(0.6, 0.9)]), len(take)) * (960 - width)
    scene = []
    for frame, left in zip(take, lefts.astype(int), strict=True):
        composed = still.copy()
        person = cv2.resize(frame[:, 160:480], (width, height), interpolation=cv2.INTER_AREA)
        np.copyto(composed[top : top + height, left : left + width], person, where=oval[..., None] > 0)
        scene.append(composed)
    return scene


def _views(move: str, count: int, rng: np.random.Generator) -> np.ndarray:
    """For each frame, the view's centre (x, y) from the scene's and its side, as shares of the scene, and its roll."""
    progress = np.linspace(-0.5, 0.5, count)
    if rng.random() < 0.5:
        progress = np.sin(np.pi * progress) / 2
    progress *= rng.choice([-1, 1])
    views = np.zeros((count, 4))
    views[:, 2] = rng.uniform(0.7, 1.0)
    if move in ("pan", "tilt"):
        travel = SECONDS * np.exp(rng.uniform(*np.log(_SLIDING_SPEEDS)))
        views[:, 2] = 0.98 / (1 + travel)
        views[:, int(move == "tilt")] = progress * travel * views[:, 2]
    elif move == "zoom":
        growth = SECONDS * np.exp(rng.uniform(*np.log(_ZOOMING_SPEEDS)))
        views[:, 2] = np.exp(growth * (progress - 0.5))
        views[:, :2] = (1 - views[:, 2:3]) * rng.uniform(-0.2, 0.2, 2)
    elif move == "handheld":
        hertz = np.exp(rng.uniform(np.log(0.2), np.log(3), (8, 3, 1)))
        waves = np.sin(2 * np.pi * (hertz * np.linspace(0, SECONDS, count) + rng.random((8, 3, 1)))) / hertz**0.7
        sway = waves.sum(axis=0)
        views[:, [0, 1, 3]] = (sway / sway.std(axis=1, keepdims=True)).T * rng.uniform(*_SHAKES) * 0.8
        views[:, 2] = 0.8
    return views


def _filmed(scene: np.ndarray, view: np.ndarray, size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    x, y, side, roll = view
    whole = np.array(scene.shape[1::-1])
    turn = np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]]) * side * whole / size
    origin = whole * (0.5 + np.array([x, y])) - turn @ size / 2
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    frame = cv2.warpAffine(scene, np.column_stack([turn, origin]), size, flags=flags, borderMode=cv2.BORDER_REFLECT)
    # Exposure is never quite steady.
    return cv2.convertScaleAbs(frame, alpha=rng.normal(1, 0.003))


def _write(path: Path, frames: Iterator[np.ndarray], size: tuple[int, int], fps: int, gop_seconds: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        options = {"preset": "superfast", "crf": "24", "g": str(gop_seconds * fps), "sc_threshold": "0", "threads": "1"}
        stream = container.add_stream("libx264", fps, options)
        stream.codec_context.width, stream.codec_context.height = size
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    os.utime(path, (1e9, 1e9))
