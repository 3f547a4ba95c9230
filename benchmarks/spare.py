"""What `duplicates` drops, among re-encodes and edits of real clips. Needs ffmpeg.

Each clip gets a few of the re-encodes, which should be dropped, and a few of the edits, which must not be. Neither may
any original. A second run is timed beside the first.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path

from harness import kinodex, percent, report, timed

from kinodex import Library

EVEN = "scale=trunc(iw/2)*2:trunc(ih/2)*2"
HALF = "scale=trunc(iw/4)*2:trunc(ih/4)*2"
H264 = "-c:v libx264 -preset veryfast -pix_fmt yuv420p"
REENCODES = {
    "crf23.mp4": f"-vf {EVEN} {H264} -crf 23",
    "half.mp4": f"-vf {HALF} {H264} -crf 28 -ac 1 -b:a 48k",
    "crf28.mp4": f"-vf {EVEN} {H264} -crf 28 -b:a 64k",
    "hevc.mkv": f"-vf {EVEN} -c:v libx265 -preset ultrafast -crf 28 -x265-params log-level=none -c:a libopus -b:a 48k",
    "smaller.mp4": f"-vf scale=-2:trunc(ih*3/8)*2:flags=lanczos {H264} -crf 23 -c:a copy",
    "crf32.ts": f"-vf {EVEN} {H264} -crf 32 -an",
    "mpeg4.avi": f"-vf {EVEN} -c:v mpeg4 -q:v 8 -c:a libmp3lame -b:a 64k",
    "excerpt.mp4": f"-ss 1 -t 3 -vf {EVEN} {H264} -crf 26",
    "vp9.webm": f"-vf {EVEN} -c:v libvpx-vp9 -deadline realtime -cpu-used 8 -crf 40 -b:v 0 -c:a libopus -b:a 48k",
    "fps15.mp4": f"-vf {EVEN},fps=15 {H264} -crf 26",
    "small.mp4": f"-vf scale=320:180 {H264} -crf 28",
}
# These add nothing, and may be dropped. What matters is that their original is not.
BLOATED = {
    "crf12.mp4": f"-vf {EVEN} {H264} -crf 12",
    "enlarged.mp4": f"-vf scale=iw*2:ih*2 {H264} -crf 16",
    "mjpeg.mov": "-c:v mjpeg -q:v 3 -c:a pcm_s16le",
    "crf18.mp4": f"-vf {EVEN} {H264} -crf 18",
    "lanczos.mp4": f"-vf scale=trunc(iw*3/4)*2:trunc(ih*3/4)*2:flags=lanczos {H264} -crf 12",
    "mpeg4_q2.avi": f"-vf {EVEN} -c:v mpeg4 -q:v 2 -c:a pcm_s16le",
}
PATCH = "split[a][b];[b]crop=iw/5:ih/4:iw*0.4:ih*0.25,{}[c];[a][c]overlay=W*0.4:H*0.25"
EDITS = {
    "watermark": "drawtext=text=SAMPLE:fontsize=h/12:fontcolor=white@0.3:x=w*0.6:y=h*0.8",
    "logo": "drawbox=x=iw*0.9:y=ih*0.04:w=iw/24:h=iw/24:c=orange:t=fill",
    "one_subtitle": "drawtext=text=Good morning:fontsize=h/20:fontcolor=white:borderw=1:x=w/3:y=h*0.88:"
    "enable='between(t,2,3)'",
    "timecode": "drawtext=text='%{pts}':fontsize=h/28:fontcolor=white:x=8:y=8",
    "blurred_face": PATCH.format("gblur=sigma=5"),
    "mosaic": PATCH.format("pixelize=8:8"),
    "crop_3": "crop=iw*0.97:ih*0.97",
    "crop_edge": "crop=iw-6:ih:0:0",
    "bright": "eq=brightness=0.03",
    "contrast": "eq=contrast=1.1",
    "saturated": "eq=saturation=1.25",
    "warm": "colorbalance=rm=0.05:bm=-0.05",
    "vignette": "vignette=PI/8",
    "slowed": "setpts=PTS*1.04",
    "sharpened": "unsharp",
    "grain": "noise=alls=10:allf=t",
    "fade": "fade=in:d=1",
    "flash": "drawbox=c=white:t=fill:enable='between(t,2,2.5)'",
    "tilt": "rotate=0.01",
}
LONG_AGO = time.time() - 86400


def make(clips: list[Path], folder: Path) -> None:
    reencodes = cycle(REENCODES.items())
    bloated = cycle(BLOATED.items())
    edits = cycle(EDITS.items())
    qualities = cycle((14, 26))
    for clip in clips:
        home = folder / clip.stem
        outputs = {f"reencode {name}": options.split() for name, options in islice(reencodes, 3)}
        outputs |= {f"bloated {name}": options.split() for name, options in islice(bloated, 1)}
        for name, graph in islice(edits, 3):
            options = f"{H264} -crf {next(qualities)} -c:a copy"
            outputs[f"edit {name}.mp4"] = ["-vf", f"{graph},{EVEN}", *options.split()]
        if home.exists():
            continue
        home.mkdir(parents=True)
        shutil.copyfile(clip, home / f"original{clip.suffix}")
        words = [word for name, options in outputs.items() for word in (*options, "-threads", "1", home / name)]
        # AVI holds MP3, which an MP4 cannot always take as it is.
        words = ["aac" if word == "copy" and clip.suffix == ".avi" else word for word in words]
        subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-i", clip, *words], check=True)
        for file in home.iterdir():
            os.utime(file, (LONG_AGO, LONG_AGO))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take only every so many clips")
    parser.add_argument("--keep", type=Path, help="make the files and their index here, and keep them")
    parser.add_argument("--make-only", action="store_true")
    args = parser.parse_args()
    clips = [path for path in sorted(args.clips.rglob("*")) if path.suffix in (".avi", ".mp4")][:: args.every]
    with tempfile.TemporaryDirectory() as temporary:
        scratch = (args.keep or Path(temporary)).resolve()
        make(clips, scratch / "videos")
        if args.make_only:
            return
        kinodex(scratch / "library", "index", scratch / "videos")
        with Library(shutil.copytree(scratch / "library", Path(temporary) / "fresh")) as library:
            first_seconds, groups = timed(library.duplicates)
            second_seconds, _ = timed(library.duplicates)
        dropped = {Path(path) for group in groups for path in group.drop}
        outcomes = defaultdict(lambda: defaultdict(list))
        for file in sorted((scratch / "videos").glob("*/*")):
            role, _, name = file.stem.partition(" ")
            outcomes[role][name].append(file in dropped)
    for role, by_name in outcomes.items():
        every = [outcome for some in by_name.values() for outcome in some]
        counts = {name: f"{sum(some)}/{len(some)}" for name, some in by_name.items()}
        report(files=role, count=len(every), percent_dropped=percent(every), dropped=counts)
    report(first_run_seconds=round(first_seconds, 1), second_run_seconds=round(second_seconds, 2))


if __name__ == "__main__":
    main()
