"""Kills, rescans and very long videos. Needs one MP4 file of a few minutes, which is repeated to make longer ones."""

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
        stream, offset, tick = None, 0, 0
        while offset * tick < minutes * 60:
            with av.open(source) as reader:
                video = reader.streams.video[0]
                stream, tick = stream or writer.add_stream_from_template(video), video.time_base
                for packet in reader.demux(video):
                    if packet.size and (packet.dts + offset) * tick < minutes * 60:
                        packet.pts, packet.dts, packet.stream = packet.pts + offset, packet.dts + offset, stream
                        writer.mux(packet)
                offset += video.duration
    os.utime(out, (0, 0))
    return out


def answers(library: Path) -> list:
    hits = [hit for query in QUERIES for hit in kinodex(library, "search", query, "-k", 20).lines]
    return [(hit["path"], hit["start"], hit["end"], hit["score"]) for hit in hits] + kinodex(library, "status").lines


def kills(source: Path, scratch: Path) -> None:
    videos, rng, landed = scratch / "videos", random.Random(0), 0
    for minutes in (0.2, 1, 6, 12):
        repeat(source, minutes, videos / f"{minutes}.mp4")
    kinodex(scratch / "calm", "index", videos)
    for _ in range(50):
        command = [*KINODEX, "index", videos, "--library", scratch / "killed"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as indexer:
            time.sleep(rng.uniform(0.1, 3.5))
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
    first, second = (kinodex(scratch / "library", "index", scratch / "many") for _ in range(2))
    report(
        unchanged=second.lines[0]["unchanged"], first_seconds=round(first.seconds, 1), seconds=round(second.seconds, 2)
    )


def length(source: Path, scratch: Path) -> None:
    for minutes in (18, 180):
        video = repeat(source, minutes, scratch / "long.mp4")
        run = kinodex(scratch / f"library{minutes}", "index", video, watch_memory=True)
        report(minutes=minutes, seconds=round(run.seconds, 1), peak_megabytes=run.peak_megabytes)


def main() -> None:
    trials = {trial.__name__: trial for trial in (kills, rescan, length)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--trials", nargs="*", choices=trials, default=list(trials))
    args = parser.parse_args()
    for name in args.trials:
        with tempfile.TemporaryDirectory() as scratch:
            trials[name](args.video, Path(scratch))


if __name__ == "__main__":
    main()
