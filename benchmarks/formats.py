"""Indexing speed on the kinds of file that cameras, sites and screen recorders make. Needs ffmpeg.

Each kind is made once in OUT, from an edited 1080p video and an unedited take, and is then timed beside the baseline.
A short piece is encoded and repeated, so that even the slow encoders give enough footage to outweigh start-up.
"""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import baseline_seconds, index_figures, report

from kinodex.models import DEFAULT_MODEL
from kinodex.models.model import Model

NOISY_1080P = "scale=1920:1080,setsar=1,noise=alls=3:allf=t"
# A page that is typed on, and another every five seconds.
SCREEN = "fps=1/5,scale=1920:1080,fps=30,drawbox=200:900:1500:60:white:fill,drawtext=text=%{n}:x=220:y=910:fontsize=36"
X264 = "-c:v libx264 -preset medium"
# Name: whether it is made from the take, the piece's seconds, its repeats, the ending, and FFmpeg's options.
KINDS = {
    "hevc_4k_10_bit": (
        True,
        4,
        30,
        "mov",
        "-vf scale=3840:2160,noise=alls=3:allf=t -pix_fmt yuv420p10le -c:v libx265 -preset ultrafast -b:v 40M"
        " -x265-params keyint=30:scenecut=0:open-gop=0:log-level=0",
    ),
    "vp9": (False, 16, 8, "webm", "-c:v libvpx-vp9 -b:v 2500k -g 160 -deadline realtime -cpu-used 7"),
    "av1": (False, 16, 8, "mp4", "-c:v libsvtav1 -preset 12 -b:v 2M -g 160"),
    "prores": (False, 10, 12, "mov", "-c:v prores -profile:v 2"),
    "xavc_i": (False, 10, 12, "mp4", "-c:v libx264 -preset superfast -pix_fmt yuv422p10le -g 1 -b:v 100M"),
    "mpeg2": (False, 30, 4, "ts", "-c:v mpeg2video -b:v 15M -g 15 -bf 2 -flags +ildct+ilme -top 1"),
    "screen": (False, 25, 12, "mp4", f"-vf {SCREEN} -c:v libx264 -preset veryfast"),
    "fixed_camera": (True, 25, 12, "mp4", f"-vf {NOISY_1080P} {X264} -sc_threshold 0"),
}


def make(source: Path, folder: Path, kind: str) -> None:
    _, seconds, repeats, ending, options = KINDS[kind]
    ffmpeg = ["ffmpeg", "-nostdin", "-v", "error"]
    with tempfile.TemporaryDirectory() as scratch:
        piece = Path(scratch, "piece.mkv")
        subprocess.run([*ffmpeg, "-i", source, "-t", str(seconds), "-an", *options.split(), piece], check=True)
        whole = Path(scratch, f"{kind}.{ending}")
        subprocess.run([*ffmpeg, "-stream_loop", str(repeats - 1), "-i", piece, "-c", "copy", whole], check=True)
        folder.mkdir(parents=True)
        shutil.move(whole, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("edit", type=Path, help="an edited 1080p video of 30 s or more")
    parser.add_argument("take", type=Path, help="25 s or more from a fixed camera")
    parser.add_argument("out", type=Path)
    parser.add_argument("--kinds", nargs="*", choices=KINDS, default=list(KINDS))
    parser.add_argument("--make-only", action="store_true")
    parser.add_argument("--baseline-seconds", type=float, help="time it on this much of each file, and scale up")
    args = parser.parse_args()
    for kind in args.kinds:
        if not (args.out / kind).exists():
            make(args.take if KINDS[kind][0] else args.edit, args.out / kind, kind)
    if args.make_only:
        return
    Model(DEFAULT_MODEL)
    for kind in args.kinds:
        baseline = baseline_seconds(args.out / kind, seconds=args.baseline_seconds)
        with tempfile.TemporaryDirectory() as library:
            report(kind=kind, **index_figures(Path(library), args.out / kind, "balanced", baseline))


if __name__ == "__main__":
    main()
