"""Indexing speed, and how often the first hit is the right moment, on long videos.

The folder holds `videos/` and `truth.jsonl`, whose lines have `query`, `video`, `start` and `end`.
"""

import argparse
import random
import tempfile
from pathlib import Path

import av
from harness import baseline_seconds, first_hits, index_figures, percent, read_lines, report

from kinodex import Library
from kinodex.models import DEFAULT_MODEL
from kinodex.models.model import Model


def overlap(hit: dict, truth: dict) -> float:
    shared = min(hit["end"], truth["end"]) - max(hit["start"], truth["start"])
    either = max(hit["end"], truth["end"]) - min(hit["start"], truth["start"])
    return max(shared, 0) / either if Path(hit["path"]).name == truth["video"] else 0.0


def still_figures(library: Library, videos: Path, truth: list[dict]) -> dict:
    """A random frame of each clip is the query. Its hit may stray a quarter of a second past the clip's ends."""
    rng = random.Random(0)
    inside = []
    for row in truth:
        seconds = rng.uniform(row["start"] + 0.3, row["end"] - 0.3)
        with av.open(videos / row["video"]) as container:
            container.seek(int(seconds * av.time_base))
            still = next(frame for frame in container.decode(video=0) if frame.time >= seconds).to_image()
        hit = library.search(image=still, k=1)[0]
        is_there = Path(hit.path).name == row["video"]
        inside.append(is_there and row["start"] - 0.25 <= hit.start and hit.end <= row["end"] + 0.25)
    return {"still_inside_its_clip": percent(inside)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--efforts", nargs="*", default=["balanced"])
    parser.add_argument("--no-baseline", action="store_true")
    parser.add_argument("--baseline-seconds", type=float, help="time it on this much of each file, and scale up")
    parser.add_argument("--speed-only", action="store_true")
    parser.add_argument("--captions", type=Path, help="a captions.jsonl that gives each query's other wordings")
    args = parser.parse_args()
    truth = read_lines(args.folder / "truth.jsonl")
    sets = {"right_moment": truth}
    if args.captions:
        wordings = {row["test_caption"]: row["captions"] for row in read_lines(args.captions)}
        sets["right_moment_on_all_captions"] = [t | {"query": text} for t in truth for text in wordings[t["query"]]]
    Model(DEFAULT_MODEL)
    baseline = None if args.no_baseline else baseline_seconds(args.folder / "videos", seconds=args.baseline_seconds)
    for effort in args.efforts:
        with tempfile.TemporaryDirectory() as library:
            figures = index_figures(Path(library), args.folder / "videos", effort, baseline)
            if args.speed_only:
                report(**figures)
                continue
            for name, rows in sets.items():
                hits = first_hits(Path(library), [row["query"] for row in rows])
                figures[name] = percent(overlap(hit, row) >= 0.5 for hit, row in zip(hits, rows, strict=True))
            with Library(library) as opened:
                report(**figures, **still_figures(opened, args.folder / "videos", truth))


if __name__ == "__main__":
    main()
