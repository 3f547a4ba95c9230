"""How long a search takes in a large library, in a running process and as a new one.

The library is made of random mixtures of real vectors, those of a folder of clips with a `captions.jsonl`.
"""

import argparse
import io
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import Run, kinodex, measure, percent, read_lines, report, timed
from PIL import Image

from kinodex import Library
from kinodex.files.records import FileRecord, Stamp
from kinodex.indexing.words import update_names
from kinodex.media.types import Sample, VideoInfo
from kinodex.methods.scoring import HUBNESS_WEIGHT, hubness
from kinodex.models.model import Model
from kinodex.store import Store
from kinodex.store.vectors import VectorIndex
from kinodex.store.videos import Scope

SAMPLE_SECONDS = 2.5
SAMPLES_PER_VIDEO = 48


def grow(folder: Path, hours: float) -> None:
    """Add videos whose shots each blend two runs of real samples."""
    store, rng = Store(folder), np.random.default_rng(0)
    real = np.concatenate([rows.vector for rows in store.samples.pages(store.encoder, 0)])
    bank, times = Model(store.model_name).bank, np.arange(SAMPLES_PER_VIDEO) * SAMPLE_SECONDS
    # One small thumbnail serves for all, to spare the disk.
    Image.linear_gradient("L").resize((224, 224)).convert("RGB").save(
        jpeg := io.BytesIO(), "JPEG", quality=5, optimize=True
    )
    samples = [Sample(t, t + SAMPLE_SECONDS, t, 0.5, (0, 0, 1, 1), jpeg.getvalue(), 0) for t in times.tolist()]
    with store.database.writing():
        with store.database.transaction():
            for number in range(round(hours * 3600 / SAMPLE_SECONDS / SAMPLES_PER_VIDEO)):
                runs = rng.integers(len(real) - 4, size=(2, SAMPLES_PER_VIDEO // 4, 1)) + np.arange(4)
                one, other = real[runs.reshape(2, -1)]
                vectors = one + rng.uniform(0.3, 1, (len(one), 1)).astype(np.float32) * other
                vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
                video_id = store.videos.add(1, str(number).encode(), VideoInfo(1, 1, None, None))
                store.files.put(
                    FileRecord(f"/made/{number % 100}/{number}.mp4", "", "/", "/made", Stamp(1, 1, 1, ""), video_id)
                )
                pass_id = store.videos.begin_pass(video_id, store.encoder, 2)
                store.samples.append(pass_id, samples, vectors, hubness(vectors, bank))
                store.videos.advance_pass(pass_id, samples[-1].end_seconds)
                store.videos.finish_pass(pass_id, None)
        update_names(store)
        store.update_caches()
    store.database.close()


def figures_for(folder: Path, texts: list[str]) -> dict:
    with Library(folder) as library:
        library.search("warming up")
        milliseconds = [1000 * timed(library.search, text)[0] for text in texts]
    cold = [(kinodex(folder, "search", text), measure([sys.executable, "-c", "import torch"])) for text in texts[:5]]
    return {
        "median_ms": round(statistics.median(milliseconds), 1),
        "p95_ms": round(np.percentile(milliseconds, 95), 1),
        "new_process_seconds": round(statistics.median(search.seconds for search, _ in cold), 2),
        "import_torch_seconds": round(statistics.median(torch.seconds for _, torch in cold), 2),
        "peak_megabytes": many_searches(folder, texts[:50]).peak_megabytes,
        "status_seconds": round(kinodex(folder, "status").seconds, 2),
    }


def many_searches(folder: Path, texts: list[str]) -> Run:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as queries:
        print(*texts, sep="\n", file=queries, flush=True)
        return kinodex(folder, "search", "--queries", queries.name, watch_memory=True)


def shortlist_figures(folder: Path, texts: list[str]) -> dict:
    """Against exact search, over the whole library and over a folder that holds a hundredth of it."""
    store = Store(folder)
    model, index = Model(store.model_name), VectorIndex(store.database, store.encoder)
    queries = model.directions(model.encode_sentences(texts))
    scopes = {"whole": Scope(), "filtered": Scope(("/made/0",))}
    best = {name: (np.empty((len(texts), 0)), np.empty((len(texts), 0), int)) for name in scopes}
    for rows in store.samples.pages(store.encoder, 0):
        scores = queries @ rows.vector.T - HUBNESS_WEIGHT * rows.hubness.astype(np.float32)
        for name, scope in scopes.items():
            inside = np.isin(rows.pass_id, list(index.passes(scope).values()))
            both = np.hstack([best[name][0], scores[:, inside]])
            ids = np.hstack([best[name][1], np.broadcast_to(rows.id[inside], (len(texts), inside.sum()))])
            top = np.argpartition(-both, min(10, both.shape[1] - 1), axis=1)[:, :10] if both.size else ids
            best[name] = np.take_along_axis(both, top, 1), np.take_along_axis(ids, top, 1)
    figures = {"vectors": index.size(Scope())}
    for name, scope in scopes.items():
        timings = [timed(index.nearest, query[None], 64, scope, HUBNESS_WEIGHT) for query in queries]
        found = percent(
            id in got[0][:10] for (_, got), exact in zip(timings, best[name][1], strict=True) for id in exact
        )
        figures[name] = {
            "shortlist_ms": round(1000 * statistics.median(t for t, _ in timings), 1),
            "of_exact_top_ten": found,
        }
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--library", type=Path, help="where to keep the library; one that is there is added to")
    parser.add_argument("--hours", type=float, default=100, help="695 makes a million vectors")
    args = parser.parse_args()
    texts = [row["test_caption"] for row in read_lines(args.folder / "captions.jsonl")][:200]
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.library or Path(scratch)
        kinodex(folder, "index", args.folder)
        seconds, _ = timed(grow, folder, args.hours)
        report(
            hours=args.hours,
            seconds_to_build=round(seconds),
            **figures_for(folder, texts),
            **shortlist_figures(folder, texts),
        )


if __name__ == "__main__":
    main()
