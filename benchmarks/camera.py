"""How often the camera's move is told rightly: by a plain hit's `camera`, and by the filter, which may decode.

DATA holds `moments/videos`, takes from a fixed camera, and `clips/kinetics`. The takes count too, as static.
"""

import argparse
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

import camera_footage
from harness import percent, report

from kinodex import Library


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=["tuning", "held-out"], default="held-out")
    parser.add_argument("--clips", type=int, default=50)
    parser.add_argument("--height", type=int, default=720)
    parser.add_argument("--fps", type=int, default=15)
    parser.add_argument("--gop", type=int, default=2, help="Seconds between keyframes.")
    parser.add_argument("--keep", type=Path, help="A folder for the clips, so that another run need not make them.")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Library(Path(scratch, "library")) as library:
        folder = (args.keep or Path(scratch, "clips")).resolve()
        truth = camera_footage.compose(
            args.data, folder, args.split, count=args.clips, height=args.height, fps=args.fps, gop_seconds=args.gop
        )
        for take in camera_footage.sources(args.data, args.split)[0]:
            truth[Path(shutil.copy2(take, folder))] = "static"
        library.index(list(truth))
        plain = {path: library.search("a person", path, k=1)[0].camera for path in truth}
        started = time.perf_counter()
        filtered = {path: set() for path in truth}
        for move in camera_footage.MOVES:
            for hit in library.search(camera=move, all=True):
                for path in (hit.path, *hit.also_in):
                    filtered[Path(path)].add(move)
        report(
            clips=len(truth),
            plain_right=percent(plain[path] == move for path, move in truth.items()),
            plain_null=percent(move is None for move in plain.values()),
            filter_right=percent(filtered[path] == {move} for path, move in truth.items()),
            filter_seconds=round(time.perf_counter() - started, 1),
            plain_errors=Counter(f"{move} as {plain[path]}" for path, move in truth.items() if plain[path] != move),
            filter_errors={
                path.name: [move, *filtered[path]] for path, move in truth.items() if filtered[path] != {move}
            },
        )


if __name__ == "__main__":
    main()
