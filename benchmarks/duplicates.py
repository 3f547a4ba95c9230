"""`duplicates` on a large synthetic library with planted copies.

Each video has 20 vectors: random mixtures of four real ones, from a folder of clips. Its signatures are a drifting
random pattern. A copy has noisier versions of both, and every third is an excerpt. No files exist, so none is decoded.
"""

import argparse
import io
import tempfile
from pathlib import Path

import numpy as np
from harness import kinodex, percent, report
from PIL import Image

from kinodex.files.records import FileRecord, Stamp
from kinodex.media import signatures
from kinodex.media.types import Sample, VideoInfo
from kinodex.store import Store

VECTORS, SAMPLE_SECONDS, SIGNATURES_PER_SAMPLE = 20, 0.4, 2
COPY_EVERY = 100


def unit(vectors: np.ndarray) -> np.ndarray:
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def add(store: Store, name: str, vectors: np.ndarray, cells: np.ndarray) -> None:
    frames = cells.clip(0, 255).astype(np.uint8)
    jpeg = io.BytesIO()
    Image.fromarray(frames[0]).save(jpeg, "JPEG", optimize=True)
    starts = (np.arange(len(vectors)) * SAMPLE_SECONDS).tolist()
    samples = [Sample(t, t + SAMPLE_SECONDS, t, 0, (0, 0, 1, 1), jpeg.getvalue(), 0) for t in starts]
    video_id = store.videos.add(1000, name.encode(), VideoInfo(640, 360, None, None))
    store.files.put(FileRecord(f"/made/{name}", "", "/", "/made", Stamp(1000, 1, 1, ""), video_id))
    pass_id, seconds = store.videos.begin_pass(video_id, store.encoder, 2), samples[-1].end_seconds
    store.samples.append(pass_id, samples, vectors, vectors[:, 0] * 0)
    times = np.arange(len(frames)) * SAMPLE_SECONDS / SIGNATURES_PER_SAMPLE
    packed = signatures.pack(
        times, np.broadcast_to(frames.repeat(2, 1).repeat(2, 2)[..., None], (len(times), 32, 32, 3))
    )
    store.samples.append_signatures(pass_id, 0, seconds, packed)
    store.videos.advance_pass(pass_id, seconds)
    store.videos.finish_pass(pass_id, None)


def build(folder: Path, videos: int) -> None:
    store, rng = Store(folder), np.random.default_rng(0)
    if store.files.below(["/made/0"]):
        return
    real = np.concatenate([rows.vector for rows in store.samples.pages(store.encoder, 0)])
    mean, real = real.mean(axis=0), real - real.mean(axis=0)

    def mixtures() -> np.ndarray:
        return real[rng.integers(len(real), size=(4, VECTORS))].sum(axis=0) / 2

    with store.database.writing():
        for first in range(0, videos, 1000):
            with store.database.transaction():
                for number in range(first, min(first + 1000, videos)):
                    ours, count = mixtures(), VECTORS * SIGNATURES_PER_SAMPLE
                    cells = rng.uniform(40, 215, (16, 16)) + rng.normal(0, 2, (count, 16, 16)).cumsum(axis=0)
                    add(store, str(number), unit(mean + ours), cells)
                    if number % COPY_EVERY == 0:
                        kept = slice(VECTORS // 2 if number % 3 == 0 else 0, None)
                        # A cosine of about 0.93 to the original, as a re-encoded frame has.
                        vectors = unit(mean + ours + 0.6 * mixtures())[kept]
                        noisy = (cells + rng.normal(0, 0.7, cells.shape))[kept.start * SIGNATURES_PER_SAMPLE :]
                        add(store, f"{number}-copy", vectors, noisy)
    store.database.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--videos", type=int, default=100_000)
    parser.add_argument("--library", type=Path, help="build it here, or use the one that was")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.library or Path(scratch)
        kinodex(folder, "index", args.clips)
        build(folder, args.videos)
        run = kinodex(folder, "duplicates", watch_memory=True)
    planted = {frozenset((f"/made/{n}", f"/made/{n}-copy")) for n in range(0, args.videos, COPY_EVERY)}
    found = {frozenset(group["paths"]) for group in run.lines if group["keep"].startswith("/made/")}
    report(
        videos=args.videos,
        planted=len(planted),
        percent_found=percent(pair in found for pair in planted),
        false_groups=len(found - planted),
        seconds=round(run.seconds),
        peak_megabytes=run.peak_megabytes,
    )


if __name__ == "__main__":
    main()
