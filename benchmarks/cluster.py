"""Indexing through a Ray cluster of this machine alone, whose start is counted, against indexing without it.

The local run comes before and after, since a shared machine's speed drifts.
"""

import argparse
import tempfile
from pathlib import Path

from harness import kinodex, report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--address", default="local")
    args = parser.parse_args()
    seconds = {}
    for name, flags in (("before", []), ("ray", ["--ray", args.address]), ("after", [])):
        with tempfile.TemporaryDirectory() as library:
            run = kinodex(Path(library), "index", *args.folders, *flags, watch_memory=True)
        seconds[name] = run.seconds
        report(
            on=name, seconds=round(run.seconds, 1), frames=run.lines[0]["frames_encoded"], megabytes=run.peak_megabytes
        )
    report(ray_over_local=round(2 * seconds["ray"] / (seconds["before"] + seconds["after"]), 2))


if __name__ == "__main__":
    main()
