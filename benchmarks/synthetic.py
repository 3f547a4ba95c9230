"""Clips of plain shapes whose captions differ only in the direction of motion, or only in who does what.

Each set has `captions.jsonl`, with a split, and with the `opposite` of each caption.
"""

import argparse
import json
import os
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path

import av
import numpy as np
from harness import KINODEX, measure, percent, read_lines, report
from PIL import Image, ImageDraw

import kinodex

SIDE = 128
RATE = 2
ACTORS = {"red ball": ("red", 32), "blue box": ("blue", 4), "green triangle": ("green", 3)}
# The first and last frames, joined at half the depth.
PAIRS = ["frames=2", "joining_layers=[6]", "augment=0", "tune_text=0"]
SPLITS = ["train"] * 4 + ["validation", "test"]


def motion(rng: np.random.Generator, count: int) -> Iterator[tuple[str, str, str, list]]:
    """Each clip comes with its own reverse, so no mean of frames can tell the two apart."""
    for number in range(count // 2):
        actor = rng.choice(list(ACTORS))
        height = rng.uniform(0.3, 0.7)
        reach = rng.uniform(0.2, 0.3)
        frames = [[(actor, x, height)] for x in np.linspace(0.5 - reach, 0.5 + reach, 4)]
        captions = ["a shape moves to the right", "a shape moves to the left"]
        yield SPLITS[number % len(SPLITS)], *captions, frames
        yield SPLITS[number % len(SPLITS)], *captions[::-1], frames[::-1]


def roles(rng: np.random.Generator, count: int) -> Iterator[tuple[str, str, str, list]]:
    """Both actors are in every frame, and either may start on either side."""
    scenes = [(*pair, *act) for pair in permutations(ACTORS, 2) for act in (("jumps over", -1), ("crawls under", 1))]
    for number in range(count):
        agent, patient, verb, towards = scenes[number % len(scenes)]
        centre = rng.uniform(0.45, 0.55, 2)
        way = rng.choice((-1, 1))
        turns = np.linspace(0.15, 0.85, 5) * np.pi
        path = centre + 0.33 * np.stack([way * np.cos(turns), towards * np.sin(turns)], axis=1)
        frames = [[(patient, *centre), (agent, *place)] for place in path]
        split = SPLITS[number // len(scenes) % len(SPLITS)]
        yield split, f"the {agent} {verb} the {patient}", f"the {patient} {verb} the {agent}", frames


def make(kind, folder: Path, count: int) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    rows = []
    for number, (split, caption, opposite, frames) in enumerate(kind(rng, count)):
        rows.append({"video": f"{number}.mp4", "caption": caption, "opposite": opposite, "split": split})
        paper = tuple(np.random.default_rng(number // 2).integers(215, 256, 3).tolist())
        with av.open(folder / rows[-1]["video"], "w") as container:
            stream = container.add_stream("libx264", RATE, {"preset": "ultrafast"}, width=SIDE, height=SIDE)
            for actors in frames:
                image = Image.new("RGB", (SIDE, SIDE), paper)
                for actor, x, y in actors:
                    colour, corners = ACTORS[actor]
                    ImageDraw.Draw(image).regular_polygon((x * SIDE, y * SIDE, SIDE * 0.17), corners, fill=colour)
                container.mux(stream.encode(av.VideoFrame.from_image(image)))
            container.mux(stream.encode())
        os.utime(folder / rows[-1]["video"], (1e9, 1e9))
    (folder / "captions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def accuracy(folder: Path, model: Path | str, library: Path) -> float:
    """The share of test clips for which `describe --captions` puts the caption strictly above its opposite."""
    rows = [row for row in read_lines(folder / "captions.jsonl") if row["split"] == "test"]
    with kinodex.Library(library) as opened:
        opened.index([folder / row["video"] for row in rows], model=model)
        ranked = [opened.rank_captions(folder / row["video"], [row["opposite"], row["caption"]]) for row in rows]
    return percent(best.caption == row["caption"] for (best, _), row in zip(ranked, rows, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    runs = {
        "tempme": (
            motion,
            240,
            ["--epochs", 8, "--batch", 8, "--check-every", 20, *(f"--set={each}" for each in PAIRS)],
        ),
        "hanet": (roles, 288, ["--epochs", 25, "--batch", 24, "--learning-rate", 1e-3, "--set", "hidden=128"]),
    }
    parser.add_argument("--only", nargs="*", default=list(runs), choices=runs)
    args = parser.parse_args()
    for method in args.only:
        kind, count, options = runs[method]
        clips = make(kind, args.out / kind.__name__, count)
        model = args.out / method
        places = ["--out", model, "--workspace", args.out / "workspace", "--json"]
        run = measure([*KINODEX, "train", method, clips, *options, *places])
        untrained = accuracy(clips, "google/siglip2-base-patch16-224", args.out / f"plain-{method}")
        trained = accuracy(clips, model, args.out / f"library-{method}")
        report(method=method, task=kind.__name__, seconds=round(run.seconds), untrained=untrained, trained=trained)


if __name__ == "__main__":
    main()
