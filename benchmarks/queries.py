"""How long a search takes in a large library, in a running process and as a new one.

The library is made of random mixtures of real vectors, those of a folder of clips with a `captions.jsonl`.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import kinodex, measure, percent, read_lines, report

from kinodex import Library
from kinodex.encoders.model import Model
from kinodex.media.types import Sample, VideoInfo
from kinodex.methods.scoring import hubness
from kinodex.store import Store, compressed
from kinodex.store.files import FileRecord, Stamp

SAMPLE_SECONDS = 2.5
SAMPLES_PER_VIDEO = 48


def grow(folder: Path, hours: float) -> None:
    """Add videos whose shots each blend two runs of real samples."""
    store, rng = Store(folder), np.random.default_rng(0)
    real = np.concatenate([rows.vector for rows in store.samples.pages(store.encoder, 0)])
    bank, times = Model(store.model_name).bank, np.arange(SAMPLES_PER_VIDEO) * SAMPLE_SECONDS
    samples = [Sample(t, t + SAMPLE_SECONDS, t, 0.5, (0, 0, 1, 1), b"", 0) for t in times.tolist()]
    with store.database.writing():
        with store.database.transaction():
            for number in range(round(hours * 3600 / SAMPLE_SECONDS / SAMPLES_PER_VIDEO)):
                runs = rng.integers(len(real) - 4, size=(2, SAMPLES_PER_VIDEO // 4, 1)) + np.arange(4)
                one, other = real[runs.reshape(2, -1)]
                vectors = one + rng.uniform(0.3, 1, (len(one), 1)).astype(np.float32) * other
                vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
                video_id = store.videos.add(1, str(number).encode(), VideoInfo(1, 1, None, None))
                store.files.put(FileRecord(f"/made/{number}.mp4", "", "/", "/made", Stamp(1, 1, 1, ""), video_id))
                pass_id = store.videos.begin_pass(video_id, store.encoder, 2)
                store.samples.append(pass_id, samples, vectors, hubness(vectors, bank))
        store.update_caches()
    store.database.close()


def timed_searches(folder: Path, texts: list[str]) -> tuple[list[float], list[list]]:
    milliseconds, results = [], []
    with Library(folder) as library:
        library.search("warming up")
        for text in texts:
            started = time.perf_counter()
            results.append(library.search(text))
            milliseconds.append(1000 * (time.perf_counter() - started))
    return milliseconds, results


def figures_for(folder: Path, texts: list[str]) -> dict:
    milliseconds, _ = timed_searches(folder, texts)
    cold = [(kinodex(folder, "search", text), measure([sys.executable, "-c", "import torch"])) for text in texts[:9]]
    return {
        "median_ms": round(statistics.median(milliseconds), 1),
        "p95_ms": round(np.percentile(milliseconds, 95), 1),
        "new_process_seconds": round(statistics.median(search.seconds for search, _ in cold), 2),
        "import_torch_seconds": round(statistics.median(torch.seconds for _, torch in cold), 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--library", type=Path, help="an index of the folder to start from; it is added to")
    parser.add_argument("--hours", type=float, default=100)
    args = parser.parse_args()
    texts = [row["test_caption"] for row in read_lines(args.folder / "captions.jsonl")][:200]
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.library or Path(scratch)
        kinodex(folder, "index", args.folder)
        report(library="the clips", **figures_for(folder, texts))
        grow(folder, args.hours)
        figures, (_, approximate) = figures_for(folder, texts), timed_searches(folder, texts)
        compressed.usable_here = lambda: False
        pairs = zip(approximate, timed_searches(folder, texts)[1], strict=True)
        same = percent(hit.thumbnail_id in {h.thumbnail_id for h in got} for got, exact in pairs for hit in exact)
        report(library=f"{args.hours:g} hours more", **figures, same_top_ten_as_exact=same)


if __name__ == "__main__":
    main()
