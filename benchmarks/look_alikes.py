"""Footage that is alike but is no copy. Needs ffmpeg, and a folder of clips from different recordings.

The last three seconds of each clip are looked for among the first three, which show the same place. So is a cropped
copy of the first three, which should be found.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from harness import duration, kinodex, percent, report

CUTS = {"first": "trim=0:3", "cropped": "trim=0:3,crop=iw*0.75:ih*0.75:iw*0.05:ih*0.2", "last": "trim={end}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--keep", type=Path, help="make the cuts here, and keep them")
    args = parser.parse_args()
    clips = [p for p in sorted(args.clips.rglob("*")) if p.suffix in (".avi", ".mp4") and duration(p) >= 7e6]
    with tempfile.TemporaryDirectory() as temporary:
        scratch = args.keep or Path(temporary)
        for name, cut in CUTS.items():
            (scratch / name).mkdir(parents=True, exist_ok=True)
            for clip in clips:
                graph = f"{cut.format(end=duration(clip) / 1e6 - 3)},setpts=PTS-STARTPTS,pad=ceil(iw/2)*2:ceil(ih/2)*2"
                out = scratch / name / f"{clip.stem}.mp4"
                if not out.exists():
                    command = ["ffmpeg", "-v", "error", "-i", clip, "-vf", graph, "-an", "-preset", "veryfast", out]
                    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
        kinodex(scratch / "library", "index", scratch / "first")
        for name in ("last", "cropped"):
            lines = kinodex(scratch / "library", "copies", scratch / name).lines
            called = {Path(line["query"]).stem for line in lines if Path(line["query"]).name == Path(line["path"]).name}
            report(cut=name, clips=len(clips), percent_called_a_copy=percent(clip.stem in called for clip in clips))
        groups = kinodex(scratch / "whole", "duplicates", args.clips).lines
        report(groups_of_different_recordings=[group["paths"] for group in groups])


if __name__ == "__main__":
    main()
