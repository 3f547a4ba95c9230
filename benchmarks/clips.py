"""Indexing speed and text-to-video recall, from the same index, on a folder of short captioned clips.

The folder holds MP4 files and `captions.jsonl`, whose lines have `video`, `test_caption` and `captions`.
"""

import argparse
import tempfile
from pathlib import Path

import av
import numpy as np
from encoders import untrained
from harness import baseline_seconds, first_hits, index_figures, percent, read_lines, report

from kinodex.models import DEFAULT_MODEL
from kinodex.models.model import Model


def twelve_frame_recall(folder: Path, rows: list[dict]) -> dict:
    """The papers' protocol on the plain encoder in int8: 12 even frames, averaged or weighted by the query at 0.05."""
    model, encode, clips = Model(DEFAULT_MODEL), untrained("int8"), []
    for row in rows:
        with av.open(folder / row["video"]) as container:
            frames = [frame.to_ndarray(width=224, height=224, format="rgb24") for frame in container.decode(video=0)]
        clips.append(encode([[frames[int((i + 0.5) / 12 * len(frames))] for i in range(12)]]))
    figures = {}
    for name, pairs in query_sets(rows).items():
        queries = model.encode_texts([text for text, _ in pairs])
        for pooling, temperature in (("mean", np.inf), ("weighted", 0.05)):
            pooled = (np.exp(queries @ frames.T / temperature) @ frames for frames in clips)
            scores = np.array([(queries * p).sum(axis=1) / np.linalg.norm(p, axis=1) for p in pooled])
            found = (rows[best]["video"] == video for best, (_, video) in zip(scores.argmax(0), pairs, strict=True))
            figures[f"{name}, {pooling}"] = percent(found)
    return figures


def query_sets(rows: list[dict]) -> dict[str, list[tuple[str, str]]]:
    return {
        "R@1": [(row["test_caption"], row["video"]) for row in rows],
        "R@1 on all captions": [(caption, row["video"]) for row in rows for caption in row["captions"]],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--efforts", nargs="*", default=["fast", "balanced", "thorough"])
    parser.add_argument("--no-baseline", action="store_true")
    parser.add_argument("--baseline-every", type=int, default=1, metavar="N", help="time it on every Nth clip")
    parser.add_argument("--no-reference", action="store_true", help="skip the 12-frame protocol")
    parser.add_argument("--quick", action="store_true", help="one caption a clip")
    args = parser.parse_args()
    rows = read_lines(args.folder / "captions.jsonl")
    Model(DEFAULT_MODEL)
    baseline = None if args.no_baseline else baseline_seconds(args.folder, args.baseline_every)
    for effort in args.efforts:
        with tempfile.TemporaryDirectory() as library:
            figures = index_figures(Path(library), args.folder, effort, baseline)
            for name, pairs in list(query_sets(rows).items())[: 1 if args.quick else None]:
                hits = first_hits(Path(library), [text for text, _ in pairs], "--by", "video")
                found = (Path(hit["path"]).name == video for hit, (_, video) in zip(hits, pairs, strict=True))
                figures[name] = percent(found)
            report(**figures)
    if not args.no_reference:
        report(reference="12 frames", **twelve_frame_recall(args.folder, rows))


if __name__ == "__main__":
    main()
