"""Indexing on a GPU, beside plain transformers in half precision on the same GPU at a frame a second.

Loading is timed apart on both sides, since it is most of a short run.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from baseline import SIDE, one_frame_a_second, seconds_to_embed, videos_in
from harness import duration, report, timed
from transformers import AutoModel

import kinodex
from kinodex.models import DEFAULT_MODEL, cache, checkpoints
from kinodex.models.dual_encoder import gpu
from kinodex.models.model import Model

BATCH = 128
TIMED_FRAMES = 4096


def plain_encoder(name: str, device: str):
    tower = AutoModel.from_pretrained(checkpoints.fetch(name), dtype=torch.float16).vision_model.to(device)

    @torch.inference_mode()
    def encode(frames: list[np.ndarray]) -> np.ndarray:
        batches = torch.from_numpy(np.stack(frames)).split(BATCH)
        pixels = (batch.to(device).permute(0, 3, 1, 2).half() / 127.5 - 1 for batch in batches)
        return torch.cat([tower(pixel_values=each).pooler_output for each in pixels]).float().cpu().numpy()

    return encode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a SigLIP checkpoint")
    parser.add_argument("--every", type=int, default=1, help="time the baseline on every Nth file, and scale up")
    args = parser.parse_args()
    device = gpu.accelerator() or parser.error("There is no GPU.")
    cache.prepare(args.model)
    videos = [videos_in(folder) for folder in args.folders]
    frames = [frame for video in videos[0][:10] for frame in one_frame_a_second(video, 20)]
    frames = list(np.resize(frames, (TIMED_FRAMES, SIDE, SIDE, 3)))

    encoders = {}
    for side, load in (
        ("plain", partial(plain_encoder, args.model, device)),
        ("kinodex", lambda: Model(args.model).encode_pictures),
    ):
        loading, encode = timed(load)
        warming, _ = timed(encode, frames[:BATCH])
        seconds = min(timed(encode, frames)[0] for _ in range(3))
        report(encoder=side, load_seconds=round(loading + warming, 1), frames_a_second=round(len(frames) / seconds))
        encoders[side] = encode

    for folder, its_videos in zip(args.folders, videos, strict=True):
        baseline = seconds_to_embed(encoders["plain"], its_videos, args.every)
        with tempfile.TemporaryDirectory() as place, kinodex.Library(place) as library:
            library.index(its_videos[:2], model=args.model)
            seconds, done = timed(library.index, folder)
        whole = seconds * sum(map(duration, its_videos)) / sum(map(duration, its_videos[2:]))
        report(
            folder=folder.name,
            seconds=round(whole, 1),
            baseline_seconds=round(baseline, 1),
            times_baseline=round(baseline / whole, 1),
            times_real_time=round(done.footage_seconds / seconds),
        )


if __name__ == "__main__":
    main()
