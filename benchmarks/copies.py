"""Copy detection beside vPDQ, on edited excerpts of known references.

The folder holds `references/`, `queries/` and `truth.jsonl`, whose lines have `query`, `edit` and `reference` (null for
no copy), and for copies `start`, `end`, `query_start` and `query_end`.
"""

import argparse
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from harness import duration, kinodex, read_lines, report

from kinodex import Library

PDQ_BITS, PDQ_QUALITY, PDQ_SECONDS_PER_HASH = 31, 50, 0.2


def iou(match: dict, truth: dict, side: str) -> float:
    starts, ends = ([row[f"{side}{edge}"] for row in (match, truth)] for edge in ("start", "end"))
    return max(min(ends) - max(starts), 0) / (max(ends) - min(starts))


def figures(truth: list[dict], matches: list[dict]) -> dict:
    """Each pair of a query and a video counts once, by its best match. Ties rank the wrong pair first."""
    wanted = {(row["query"], row["reference"]): row for row in truth if row["reference"]}
    best = {(Path(m["query"]).name, Path(m["path"]).name): m for m in sorted(matches, key=lambda m: m["score"])}
    right = np.array([pair in wanted for pair in sorted(best, key=lambda pair: (-best[pair]["score"], pair in wanted))])
    claimed = {pair for pair, match in best.items() if match["is_copy"]}
    found, by_edit = claimed & wanted.keys(), defaultdict(list)
    for pair, row in wanted.items():
        by_edit[row["edit"]].append(pair in found)
    spans = [min(iou(best[p], wanted[p], side) for side in ("", "query_")) for p in found if "start" in best[p]]
    return {
        "micro_ap": round((right * right.cumsum() / np.arange(1, len(right) + 1)).sum() / len(wanted), 3),
        "recall": round(len(found) / len(wanted), 3),
        "precision": round(len(found) / max(len(claimed), 1), 3),
        "span_iou": round(statistics.mean(spans), 3) if spans else None,
        "edits_below_full_recall": {edit: round(np.mean(hits), 2) for edit, hits in by_edit.items() if not all(hits)},
    }


def vpdq_matches(queries: list[Path], library: list[Path]) -> list[dict]:
    """A copy is any pair of good frames within 31 bits, and pairs rank by their nearest frames."""
    import vpdq

    def signs(video: Path) -> np.ndarray:
        hashes = vpdq.computeHash(str(video), seconds_per_hash=PDQ_SECONDS_PER_HASH)
        data = b"".join(bytes.fromhex(frame.hex) for frame in hashes if frame.quality >= PDQ_QUALITY)
        return np.unpackbits(np.frombuffer(data, np.uint8)).reshape(-1, 256) * np.float32(2) - 1

    known, matches = {video: signs(video) for video in library}, []
    for query in queries:
        ours = signs(query)
        for video, theirs in known.items():
            bits = (256 - (ours @ theirs.T).max(initial=-256)) / 2
            matches.append({"query": query, "path": video, "score": -bits, "is_copy": bits <= PDQ_BITS})
    return matches


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("distractors", type=Path, help="unrelated MP4 files to index as well")
    parser.add_argument("--library", type=Path, help="keep the index here, to spare making it again")
    parser.add_argument("--shortlist", help="a model from `kinodex train dml`")
    parser.add_argument("--no-vpdq", action="store_true")
    args = parser.parse_args()
    truth, queries = read_lines(args.folder / "truth.jsonl"), sorted((args.folder / "queries").iterdir())
    with tempfile.TemporaryDirectory() as scratch, Library(args.library or scratch) as library:
        indexing = kinodex(library.folder, "index", args.folder / "references", args.distractors)
        run = kinodex(
            library.folder, "copies", *queries, "--all", *["--shortlist", args.shortlist] * bool(args.shortlist)
        )
        seconds = []
        for query in [queries[0], *sorted(queries, key=duration)[-20:]]:
            started = time.perf_counter()
            library.copies(query, shortlist=args.shortlist)
            seconds.append(time.perf_counter() - started)
    timing = {"median": round(statistics.median(seconds[1:]), 2), "most": round(max(seconds[1:]), 2)}
    report(
        system="kinodex",
        **figures(truth, run.lines),
        seconds=round(indexing.seconds + run.seconds),
        longest_queries=timing,
    )
    if not args.no_vpdq:
        started = time.perf_counter()
        matches = vpdq_matches(queries, [*(args.folder / "references").iterdir(), *args.distractors.glob("*.mp4")])
        report(system="vPDQ", **figures(truth, matches), seconds=round(time.perf_counter() - started))


if __name__ == "__main__":
    main()
