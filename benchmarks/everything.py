"""Every feature through the command line, Python and HTTP, on a small input and on one ten times its size.

Inputs are made in OUT from a folder of short clips with a `captions.jsonl`. A line gives seconds and megabytes for both
sizes, and how many times longer the large one took. Memory is the command's peak, or what the process holds after.
"""

import argparse
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path
from time import sleep

import av
import httpx
import numpy as np
import psutil
import voices
from harness import kinodex as command
from harness import read_lines, report, serving, timed
from PIL import Image, ImageDraw

import kinodex

SIZES = (1, 10)
CLIPS = 12
QUERY = "a man is cooking in a kitchen"
SMALL_NARVID = {"narration": 0, "temporal_layers": 1}


def encode(target: Path, frames: Iterable[av.VideoFrame], rate: int, codec: str = "libx264", **options: str) -> Path:
    with av.open(target, "w") as container:
        stream = container.add_stream(codec, rate, {"preset": "ultrafast", "g": str(2 * rate)} | options)
        for number, frame in enumerate(frames):
            if number == 0:
                stream.codec_context.width = frame.width
                stream.codec_context.height = frame.height
            frame.pts, frame.time_base, frame.pict_type = number, Fraction(1, rate), 0
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    os.utime(target, (1e9, 1e9))
    return target


def repeated(video: Path, times: int, target: Path) -> Path:
    """Without encoding again."""
    with av.open(video) as source, av.open(target, "w") as longer:
        stream, length = longer.add_stream_from_template(source.streams.video[0]), source.streams.video[0].duration
        for turn in range(times):
            source.seek(0)
            for packet in (packet for packet in source.demux(video=0) if packet.size):
                packet.pts, packet.dts, packet.stream = packet.pts + turn * length, packet.dts + turn * length, stream
                longer.mux(packet)
    os.utime(target, (1e9, 1e9))
    return target


def pictures(clips: Iterable[Path]) -> Iterator[Image.Image]:
    for clip in clips:
        with av.open(clip) as container:
            yield from (frame.to_image() for frame in container.decode(video=0))


def screen(seconds: int) -> Iterator[av.VideoFrame]:
    """Someone types a line a second, and clears the screen now and then."""
    for number in range(10 * seconds):
        if number % 150 == 0:
            image = Image.new("RGB", (1920, 1080), "white")
        if number % 10 == 0:
            ImageDraw.Draw(image).text(
                (60, 40 + number % 150 * 6), f"total += price({number}) * 17", "black", font_size=36
            )
            frame = av.VideoFrame.from_image(image).reformat(format="yuv420p")
        yield frame


def make(source: Path, out: Path) -> None:
    rows, as_frame = read_lines(source / "captions.jsonl")[::-1], av.VideoFrame.from_image
    clips = [source / row["video"] for row in rows]
    out.mkdir(parents=True)
    large = (as_frame(p).reformat(3840, 2160, "yuv420p") for p in islice(pictures(clips), 0, 200, 25))
    four_k = encode(
        out / "4k.mp4", (f for f in large for _ in range(12)), 24, "libx265", **{"x265-params": "log-level=0"}
    )
    typing = encode(out / "screen.mp4", screen(30), 10, g="100")
    for size in SIZES:
        folder = out / str(size)
        for name in ("clips", "tiny"):
            (folder / name).mkdir(parents=True)
        for clip in clips[: CLIPS * size]:
            shutil.copy2(clip, folder / "clips")
        (folder / "clips/captions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows[: CLIPS * size]))
        (folder / "labels.txt").write_text("\n".join(text for row in rows[: 2 * size] for text in row["captions"]))
        for number, picture in enumerate(islice(cycle(pictures(clips[:50])), 200 * size)):
            encode(
                folder / f"tiny/{number}.mp4", [as_frame(picture.resize((96, 64)))] * 4, 8, crf=str(20 + number // 1500)
            )
        repeated(four_k, 2 * size, folder / "4k.mp4")
        repeated(typing, size, folder / "screen.mp4")
        encode(folder / "long.mp4", map(as_frame, islice(pictures(clips), 360 * size)), 3)
        short = encode(folder / "query.mp4", map(as_frame, islice(pictures(clips), 18 * size)), 3)
        voices.dub(
            short,
            np.resize(voices.spoken("We will meet again after the holiday."), 6 * size * voices.RATE),
            folder / "talk.mp4",
        )


@dataclass
class Case:
    """One size of input, with its clips indexed and served."""

    size: int
    folder: Path
    library: kinodex.Library
    api: httpx.Client
    server: psutil.Process
    made: int = 0

    def new(self, ending: str = "") -> Path:
        self.made += 1
        return self.folder / "scratch" / f"{self.made}{ending}"

    def cli(self, *words: object, library: Path | None = None):
        return command(library or self.library.folder, *words, watch_memory=True)

    def hits(self) -> list:
        return self.library.search(QUERY, k=2 * self.size)

    def index(self, name: str, **options: bool) -> None:
        with kinodex.Library(self.new()) as library:
            library.index(self.folder / name, **options)

    def merge(self) -> None:
        with kinodex.Library(self.new()) as library:
            library.merge(self.library.folder)

    def job(self, name: str, **options: bool) -> httpx.Response:
        with serving(self.new()) as (api, _):
            reply = api.post("/jobs", json={"paths": [str(self.folder / name)], **options})
            while reply.json()["state"] == "running":
                sleep(0.05)
                reply = api.get("/jobs/1")
        assert reply.json()["state"] == "done", reply.text
        return reply

    def export(self, kind: str) -> httpx.Response:
        return self.api.post("/export", json={"moments": list(map(vars, self.hits())), "format": kind})


def indexing(name: str, **options: bool) -> dict[str, Callable[[Case], object]]:
    return {
        "cli": lambda c: c.cli(
            "index", c.folder / name, *(f"--{flag.replace('_', '-')}" for flag in options), library=c.new()
        ),
        "python": lambda c: c.index(name, **options),
        "http": lambda c: c.job(name, **options),
    }


def exporting(kind: str) -> dict[str, Callable[[Case], object]]:
    ending = "" if kind == "clips" else f".{kind}"
    return {
        "cli": lambda c: c.cli("search", QUERY, "-k", 2 * c.size, "--export", c.new(ending)),
        "python": lambda c: c.library.export(c.hits(), c.new(ending)),
        "http": lambda c: c.export(kind),
    }


def searching(*words: str, **options: object) -> dict[str, Callable[[Case], object]]:
    return {
        "cli": lambda c: c.cli("search", QUERY, *words),
        "python": lambda c: c.library.search(QUERY, **options),
        "http": lambda c: c.api.get("/search", params={"text": QUERY, **options}),
    }


def first_video(case: Case):
    return case.library.video(1)


FEATURES: dict[str, dict[str, Callable[[Case], object]]] = {
    "index clips": indexing("clips"),
    "index tiny clips": indexing("tiny"),
    "index 4K HEVC": indexing("4k.mp4"),
    "index a screen recording": indexing("screen.mp4"),
    "index one long file": indexing("long.mp4"),
    "index --speech": indexing("talk.mp4", speech=True),
    "index --narrate": indexing("query.mp4", narrate=True),
    "index --screen-text": indexing("query.mp4", screen_text=True),
    "index --faces": indexing("query.mp4", faces=True),
    "search --all": searching("--all", all=True),
    "search --camera": searching("--camera", "pan", camera="pan"),
    "search --shot": searching("--shot", "wide", shot="wide"),
    "search": searching(),
    "search --explain": searching("--explain", explain=True),
    "search --clip": {
        "cli": lambda c: c.cli("search", "--clip", c.folder / "query.mp4"),
        "python": lambda c: c.library.search(clip=c.folder / "query.mp4"),
        "http": lambda c: c.api.post("/search", content=(c.folder / "query.mp4").read_bytes()),
    },
    "copies": {
        "cli": lambda c: c.cli("copies", c.folder / "query.mp4"),
        "python": lambda c: c.library.copies(c.folder / "query.mp4"),
        "http": lambda c: c.api.post("/copies", content=(c.folder / "query.mp4").read_bytes()),
    },
    "duplicates": {
        "cli": lambda c: c.cli("duplicates"),
        "python": lambda c: c.library.duplicates(),
        "http": lambda c: c.api.get("/duplicates"),
    },
    "describe --captions": {
        "cli": lambda c: c.cli("describe", first_video(c).path, "--captions", c.folder / "labels.txt"),
        "python": lambda c: c.library.rank_captions(
            first_video(c).path, (c.folder / "labels.txt").read_text().split("\n")
        ),
        "http": lambda c: c.api.post(
            "/describe", json={"video_id": 1, "captions": (c.folder / "labels.txt").read_text().split("\n")}
        ),
    },
    "status": {
        "cli": lambda c: c.cli("status"),
        "python": lambda c: c.library.status(),
        "http": lambda c: c.api.get("/status"),
    },
    **{f"export {kind}": exporting(kind) for kind in ("clips", "xml", "jpg", "parquet")},
    # The API offers none of these.
    "merge": {"cli": lambda c: c.cli("merge", c.library.folder, library=c.new()), "python": Case.merge},
    "eval": {
        "cli": lambda c: c.cli("eval", c.folder / "clips", "--workspace", c.folder / "scratch/space"),
        "python": lambda c: kinodex.evaluate(c.folder / "clips", workspace=c.new()),
    },
    "train": {
        "cli": lambda c: c.cli(
            *("train", "narvid", c.folder / "clips", "--workspace", c.folder / "scratch/space", "--out", c.new()),
            *("--epochs", 1, *(f"--set={name}={value}" for name, value in SMALL_NARVID.items())),
        ),
        "python": lambda c: kinodex.train(
            "narvid",
            c.folder / "clips",
            workspace=c.folder / "scratch/space",
            out=c.new(),
            epochs=1,
            settings=SMALL_NARVID,
        ),
    },
}


def measure_on(case: Case, interface: str, work: Callable[[Case], object]) -> tuple[float, int]:
    seconds, result = timed(work, case)
    if interface == "cli":
        return result.seconds, result.peak_megabytes
    if interface == "http":
        result.raise_for_status()
    return seconds, (case.server if interface == "http" else psutil.Process()).memory_info().rss // 10**6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", nargs="*", default=list(FEATURES), choices=FEATURES)
    args = parser.parse_args()
    if not args.out.exists():
        make(args.folder, args.out)
    with ExitStack() as stack:
        cases = []
        for size in SIZES:
            folder = args.out.resolve() / str(size)
            shutil.rmtree(folder / "scratch", ignore_errors=True)
            (folder / "scratch").mkdir()
            library = stack.enter_context(kinodex.Library(folder / "library"))
            library.index(folder / "clips")
            library.search("warming up")
            cases.append(Case(size, folder, library, *stack.enter_context(serving(library.folder))))
            cases[-1].api.get("/search", params={"q": "warming up"})
        for feature in args.only:
            for interface, work in FEATURES[feature].items():
                seconds, megabytes = zip(*(measure_on(case, interface, work) for case in cases), strict=True)
                times = round(seconds[1] / seconds[0], 1)
                report(
                    feature=feature,
                    by=interface,
                    seconds=[round(s, 3) for s in seconds],
                    times=times,
                    megabytes=megabytes,
                )


if __name__ == "__main__":
    main()
