"""R@1 on captioned clips, before and after `--screen-text` and `--faces` are added.

The folder holds MP4 files and `captions.jsonl`, whose lines have `video` and `test_caption`.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from harness import percent, read_lines, report

from kinodex import Library


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="Use every Nth clip.")
    parser.add_argument("--indexed", type=Path, help="A library of these clips to copy, which spares encoding them.")
    arguments = parser.parse_args()
    rows = read_lines(arguments.folder / "captions.jsonl")[:: arguments.every]
    paths = [arguments.folder / row["video"] for row in rows]
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.indexed:
            shutil.copytree(arguments.indexed, scratch, dirs_exist_ok=True)
        with Library(scratch) as library:
            for asked in (False, True):
                library.index(paths, screen_text=asked, faces=asked)
                firsts = [library.search(row["test_caption"], paths, by="video", k=1)[0] for row in rows]
                right = [Path(hit.path).name == row["video"] for hit, row in zip(firsts, rows, strict=True)]
                by_text = sum("screen_text" in hit.matched for hit in firsts)
                report(with_stages=asked, clips=len(rows), recall_at_1=percent(right), firsts_with_text=by_text)


if __name__ == "__main__":
    main()
