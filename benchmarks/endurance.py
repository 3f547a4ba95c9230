"""Kills, rescans, source code, proxies and very long videos.

Needs one MP4 file of a few minutes, which is repeated to make longer ones. For `proxies` it should be 1080p or more.
"""

import argparse
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

import av
from harness import KINODEX, kinodex, report

QUERIES = ["a person talks", "a cartoon", "food on a table", "a sports match", "a car"]


def repeat(source: Path, minutes: float, out: Path) -> Path:
    """The same packets again and again, without encoding."""
    out.parent.mkdir(exist_ok=True)
    with av.open(out, "w") as writer:
        stream = None
        offset = 0
        tick = 0
        while offset * tick < minutes * 60:
            with av.open(source) as reader:
                video = reader.streams.video[0]
                stream = stream or writer.add_stream_from_template(video)
                tick = video.time_base
                for packet in reader.demux(video):
                    if packet.size and (packet.dts + offset) * tick < minutes * 60:
                        packet.pts += offset
                        packet.dts += offset
                        packet.stream = stream
                        writer.mux(packet)
                offset += video.duration
    os.utime(out, (0, 0))
    return out


def answers(library: Path) -> list:
    hits = [hit for query in QUERIES for hit in kinodex(library, "search", query, "-k", 20).lines]
    return [(hit["path"], hit["start"], hit["end"], hit["score"]) for hit in hits] + kinodex(library, "status").lines


def kills(source: Path, scratch: Path) -> None:
    videos = scratch / "videos"
    rng = random.Random(0)
    landed = 0
    for minutes in (0.2, 1, 6, 12):
        repeat(source, minutes, videos / f"{minutes}.mp4")
    calm = kinodex(scratch / "calm", "index", videos)
    # On any machine, most kills must come after start-up and before the end.
    start_up = kinodex(scratch / "start", "index", videos / "0.2.mp4").seconds
    latest = start_up + calm.seconds / 20
    for _ in range(50):
        command = [*KINODEX, "index", videos, "--library", scratch / "killed"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as indexer:
            time.sleep(rng.uniform(0.1, latest))
            landed += indexer.poll() is None
            indexer.kill()
    left = kinodex(scratch / "killed", "index", videos).lines[0]["footage_seconds"]
    report(
        kills=landed, footage_seconds_left=round(left), same=answers(scratch / "calm") == answers(scratch / "killed")
    )


def rescan(source: Path, scratch: Path) -> None:
    data = repeat(source, 0.002, scratch / "tiny.mp4")
    for number in range(10_000):
        folder = scratch / "many" / str(number % 100)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.mp4").hardlink_to(data)
    first = kinodex(scratch / "library", "index", scratch / "many")
    before = cpu_seconds()
    second = kinodex(scratch / "library", "index", scratch / "many")
    report(
        unchanged=second.lines[0]["unchanged"],
        first_seconds=round(first.seconds, 1),
        seconds=round(second.seconds, 2),
        cpu_seconds=round(cpu_seconds() - before, 2),
    )


def code(_source: Path, scratch: Path) -> None:
    """TypeScript shares its extension with transport streams."""
    for count in (5_000, 20_000):
        for number in range(count):
            folder = scratch / str(count) / str(number % 100)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.ts").write_text("export {};\n")
        run = kinodex(scratch / f"library{count}", "index", scratch / str(count))
        report(passed_over=run.lines[0]["passed_over"][".ts"], seconds=round(run.seconds, 2))


def proxies(source: Path, scratch: Path) -> None:
    original = repeat(source, 1, scratch / "card" / "GX010001.MP4")
    for has_proxy in (False, True):
        if has_proxy:
            shrink(original, original.with_name("GL010001.LRV"))
        before = cpu_seconds()
        run = kinodex(scratch / f"library-{has_proxy}", "index", original.parent)
        report(
            proxies=run.lines[0]["proxies"],
            frames=run.lines[0]["frames_encoded"],
            cpu_seconds=round(cpu_seconds() - before, 1),
        )


def shrink(source: Path, out: Path) -> None:
    """To 240 lines with a keyframe every half second, as a GoPro's proxy has."""
    with av.open(source) as reader, av.open(out, "w", "mp4") as writer:
        video = reader.streams.video[0]
        stream = writer.add_stream("libx264", video.average_rate, {"preset": "veryfast", "g": "15"})
        stream.codec_context.height = 240
        stream.codec_context.width = round(120 * video.codec_context.width / video.codec_context.height) * 2
        stream.time_base = video.time_base
        for frame in reader.decode(video):
            frame.pict_type = av.video.frame.PictureType.NONE
            writer.mux(stream.encode(frame))
        writer.mux(stream.encode())
    os.utime(out, (0, 0))


def cpu_seconds() -> float:
    """Of the commands that have ended, with their workers."""
    times = os.times()
    return times.children_user + times.children_system


def length(source: Path, scratch: Path) -> None:
    for minutes in (18, 180):
        video = repeat(source, minutes, scratch / "long.mp4")
        run = kinodex(scratch / f"library{minutes}", "index", video, watch_memory=True)
        report(minutes=minutes, seconds=round(run.seconds, 1), peak_megabytes=run.peak_megabytes)


def main() -> None:
    trials = {trial.__name__: trial for trial in (kills, rescan, code, proxies, length)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--trials", nargs="*", choices=trials, default=list(trials))
    args = parser.parse_args()
    for name in args.trials:
        with tempfile.TemporaryDirectory() as scratch:
            trials[name](args.video, Path(scratch))


if __name__ == "__main__":
    main()
