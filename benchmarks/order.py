"""How often "A, then B" puts first the video that shows that order, among videos of both orders. Needs ffmpeg.

The folder holds MP4 files and `captions.jsonl`, whose lines have `video` and `test_caption`.
"""

import argparse
import os
import random
import subprocess
import tempfile
from pathlib import Path

from harness import percent, read_lines, report

from kinodex import Library

SECONDS = 6


def join(first: Path, second: Path, target: Path) -> None:
    parts = "".join(f"[{n}:v]scale=320:240,setsar=1,fps=3,trim=duration={SECONDS}[v{n}];" for n in range(2))
    inputs = ["-i", first, "-i", second, "-filter_complex", f"{parts}[v0][v1]concat"]
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *inputs, "-an", "-preset", "veryfast", target], check=True)
    # A file that has only just changed is taken to be still being written.
    os.utime(target, (0, 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pairs", type=int, default=25)
    parser.add_argument("--keep", type=Path, help="a folder to keep the videos and their library in, for the next run")
    args = parser.parse_args()
    rows = random.Random(0).sample(read_lines(args.folder / "captions.jsonl"), 2 * args.pairs)
    pairs = [order for one, other in zip(rows[::2], rows[1::2], strict=True) for order in ((one, other), (other, one))]
    with tempfile.TemporaryDirectory() as scratch:
        home = (args.keep or Path(scratch)).resolve()
        (home / "v").mkdir(parents=True, exist_ok=True)
        paths = [home / "v" / f"{number}.mp4" for number in range(len(pairs))]
        for (first, second), path in zip(pairs, paths, strict=True):
            if not path.exists():
                join(args.folder / first["video"], args.folder / second["video"], path)
        with Library(home / "library") as library:
            library.index(home / "v")
            firsts = []
            ahead = []
            spanning = []
            for number, (first, second) in enumerate(pairs):
                text = f"{first['test_caption']}, then {second['test_caption']}"
                right = str(paths[number])
                hit = library.search(text, k=1)[0]
                firsts.append(hit.path == right)
                ahead.append(library.search(text, [right, paths[number ^ 1]], k=1)[0].path == right)
                if hit.path == right:
                    spanning.append(hit.start < SECONDS - 1 and hit.end > SECONDS + 1)
        report(
            videos=len(paths), first=percent(firsts), ahead_of_its_reverse=percent(ahead), spans_both=percent(spanning)
        )


if __name__ == "__main__":
    main()
