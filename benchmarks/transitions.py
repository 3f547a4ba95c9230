"""Which shots get a sample when they are joined by cuts, dissolves or dips to black, and keyframes are far apart.

Twenty clips are joined at a small size, and sampled as high-definition footage is.
"""

import argparse
import tempfile
from dataclasses import replace
from itertools import islice, product
from pathlib import Path

import av
import numpy as np
from harness import report, timed
from overlays import write
from PIL import Image

from kinodex.media.sampling.sampler import sample_video
from kinodex.media.types import EFFORTS, Framing, Job

SIZE = (384, 216)
FPS = 25
SHOTS = 20
SHOT_FRAMES = (95, 107, 119)
# The share of the shot before, and of the shot after, part of the way through.
BLENDS = {
    "dissolve": lambda way: (1 - way, way),
    "dip to black": lambda way: (max(1 - 2 * way, 0), max(2 * way - 1, 0)),
}
TRANSITIONS = [("cut", 0), ("dissolve", 12), ("dissolve", 25), ("dip to black", 25)]
KEYFRAMES = {"x264's own": {}, "every 10 s": {"g": str(10 * FPS), "sc_threshold": "0"}}
# A frame this near a shot shows almost nothing else.
SLACK_FRAMES = 4
AS_LARGE = replace(EFFORTS["balanced"], cheap_pixels_per_second=0)
FRAMING = Framing(side=224, centre_crop=False, resample=Image.Resampling.BILINEAR)


def shots_of(folder: Path, seed: int) -> list[np.ndarray]:
    needed = max(SHOT_FRAMES) + max(frames for _, frames in TRANSITIONS)
    shots = []
    for clip in np.random.default_rng(seed).permutation(sorted([*folder.rglob("*.mp4"), *folder.rglob("*.avi")])):
        with av.open(clip) as container:
            frames = [
                frame.reformat(*SIZE, "rgb24").to_ndarray() for frame in islice(container.decode(video=0), needed)
            ]
        if len(frames) == needed:
            shots.append(np.array(frames))
        if len(shots) == SHOTS:
            break
    return shots


def joined(shots: list[np.ndarray], kind: str, overlap: int) -> tuple[list[np.ndarray], list[range]]:
    """The frames, and those that show each shot alone."""
    frames = []
    alone = []
    tail = []
    for number, shot in enumerate(shots):
        length = SHOT_FRAMES[number % len(SHOT_FRAMES)]
        for at, earlier in enumerate(tail):
            fading, rising = BLENDS[kind]((at + 1) / (overlap + 1))
            frames.append((fading * earlier + rising * shot[at]).astype(np.uint8))
        alone.append(range(len(frames), len(frames) + length - len(tail)))
        frames += list(shot[len(tail) : length])
        tail = shot[length : length + overlap]
    return frames, alone


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="a folder of unrelated MP4 or AVI files, of 6 s or more")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    shots = shots_of(args.clips, args.seed)
    for (kind, overlap), (keyframes, options) in product(TRANSITIONS, KEYFRAMES.items()):
        frames, alone = joined(shots, kind, overlap)
        with tempfile.TemporaryDirectory() as scratch:
            video = Path(scratch) / "joined.mp4"
            write(video, map(Image.fromarray, frames), SIZE, FPS, {"preset": "fast"} | options)
            seconds, answers = timed(list, sample_video(Job(path=str(video), effort=AS_LARGE, framing=FRAMING)))
        sampled = [sample.time_seconds * FPS for chunk in answers[:-1] for sample in chunk.samples]
        found = [any(shot.start - SLACK_FRAMES <= at < shot.stop + SLACK_FRAMES for at in sampled) for shot in alone]
        report(
            transition=kind,
            frames=overlap,
            keyframes=keyframes,
            shots=len(found),
            shots_sampled=sum(found),
            seconds=round(seconds, 2),
        )


if __name__ == "__main__":
    main()
