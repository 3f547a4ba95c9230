"""Unedited footage: the first hit inside the right video, and whether every take is listed and every copy folded.

The folder holds `videos/` and `truth.jsonl`, whose lines have `query`, `video`, `start` and `end`.
"""

import argparse
import tempfile
from pathlib import Path

from harness import percent, read_lines, report
from moments import overlap

from kinodex import Library


def moment_figures(library: Library, videos: Path, truth: list[dict]) -> dict:
    hits = [library.search(row["query"], videos / row["video"], k=1)[0] for row in truth]
    durations = [library.video(hit.video_id).duration for hit in hits]
    found = [vars(hit) for hit in hits]
    whole = [vars(hit) | {"start": 0, "end": duration} for hit, duration in zip(hits, durations, strict=True)]
    figures = {}
    for name, answers in (("first_hit", found), ("whole_video", whole)):
        overlaps = [overlap(answer, row) for answer, row in zip(answers, truth, strict=True)]
        figures[name] = {f"IoU {least}": percent(each >= least for each in overlaps) for least in (0.3, 0.5)}
    shares = ((hit.end - hit.start) / duration for hit, duration in zip(hits, durations, strict=True))
    return figures | {"percent_of_video_covered": percent(shares)}


def listing_figures(library: Library, videos: Path, text: str, scratch: Path) -> dict:
    """Each take gets a small copy. A take should be listed with its own copy, and with nothing else."""
    takes = sorted(str(path) for path in videos.iterdir())
    copies = {
        take: library.preview(take, 0, min(library.video(take).duration, 60), scratch / f"{n}.mp4")
        for n, take in enumerate(takes)
    }
    library.index(list(copies.values()))
    hits = library.search(text, by="video", k=2 * len(takes))
    groups = [{hit.path, *hit.also_in} for hit in hits]
    return {
        "takes": len(takes),
        "listed_apart": sum(len(group.intersection(takes)) == 1 for group in groups),
        "folded_with_their_copy": sum({take, copy} in groups for take, copy in copies.items()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--no-copies", action="store_true", help="skip the part that encodes every take again")
    args = parser.parse_args()
    truth = read_lines(args.folder / "truth.jsonl")
    videos = (args.folder / "videos").resolve()
    with tempfile.TemporaryDirectory() as scratch, Library(Path(scratch) / "library") as library:
        frames = library.index(videos).frames_encoded
        report(queries=len(truth), frames_encoded=frames, **moment_figures(library, videos, truth))
        if not args.no_copies:
            report(**listing_figures(library, videos, truth[0]["query"], Path(scratch)))


if __name__ == "__main__":
    main()
