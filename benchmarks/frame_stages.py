"""What `--screen-text` and `--faces` cost, apart and together, when added to a library of a folder of videos."""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from harness import kinodex, report

CHOICES = (["--screen-text"], ["--faces"], ["--screen-text", "--faces"])


def processor_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def timed_index(library: Path, *words: object) -> tuple[dict, float, float]:
    before = processor_seconds()
    run = kinodex(library, "index", *words)
    return run.lines[0], run.seconds, processor_seconds() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path)
    parser.add_argument("--model", help="The encoder, which only the plain run uses.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(scratch, "plain")
        model = ["--model", arguments.model] if arguments.model else []
        line, plain_seconds, used = timed_index(plain, arguments.videos, *model)
        footage = line["footage_seconds"]
        report(options=[], footage_seconds=round(footage), seconds=round(plain_seconds, 1), cpu_seconds=round(used, 1))
        for number, options in enumerate(CHOICES):
            _, seconds, used = timed_index(
                shutil.copytree(plain, Path(scratch, str(number))), arguments.videos, *options
            )
            report(
                options=options,
                seconds=round(seconds, 1),
                cpu_seconds=round(used, 1),
                times_real_time=round(footage / seconds, 1),
                times_real_time_with_indexing=round(footage / (seconds + plain_seconds), 1),
            )


if __name__ == "__main__":
    main()
