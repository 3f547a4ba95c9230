"""Running whole commands as a user does, and measuring them."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import av
import httpx
import psutil

KINODEX = [sys.executable, "-m", "kinodex"]


@dataclass
class Run:
    seconds: float
    peak_megabytes: int
    lines: list[dict]


def measure(command: list, *, watch_memory: bool = False) -> Run:
    """Memory is the resident size of the process and all its children, added up five times a second."""
    peak = 0
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], stdout=output, stderr=errors)
        while watch_memory and process.poll() is None:
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                peak = max(peak, sum(p.memory_info().rss for p in [parent, *parent.children(recursive=True)]))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
        status = process.wait()
        seconds = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(errors.read().decode())
        return Run(seconds, peak // 10**6, [json.loads(line) for line in output])


def timed(function, *arguments, **options) -> tuple[float, object]:
    started = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - started, result


@contextmanager
def serving(library: Path) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    """A client of `kinodex serve`, and the server's process."""
    command = [*KINODEX, "serve", "--port", "0", "--library", str(library), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            address, _, token = json.loads(server.stdout.readline())["url"].partition("?token=")
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=f"{address}api/v1", headers=headers, timeout=600, trust_env=False) as client:
                yield client, psutil.Process(server.pid)
        finally:
            server.terminate()


def kinodex(library: Path, *words: object, watch_memory: bool = False) -> Run:
    return measure([*KINODEX, *words, "--library", library, "--json"], watch_memory=watch_memory)


def baseline_seconds(videos: Path, every: int = 1, seconds: float | None = None) -> float:
    command = [
        sys.executable,
        Path(__file__).with_name("baseline.py"),
        videos,
        "--every",
        every,
        "--seconds",
        seconds or "inf",
    ]
    return measure(command).lines[0]["seconds"]


def first_hits(library: Path, texts: list[str], *words: object) -> list[dict]:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as queries:
        queries.write("\n".join(texts))
        queries.flush()
        return kinodex(library, "search", "--queries", queries.name, "-k", 1, *words).lines


def index_figures(library: Path, videos: Path, effort: str, baseline: float | None) -> dict:
    run = kinodex(library, "index", videos, "--effort", effort, watch_memory=True)
    footage = run.lines[0]["footage_seconds"]
    return {
        "effort": effort,
        "seconds": round(run.seconds, 1),
        "baseline_seconds": baseline,
        "times_baseline": baseline and round(baseline / run.seconds, 1),
        "times_real_time": round(footage / run.seconds),
        "frames_encoded": run.lines[0]["frames_encoded"],
        "peak_megabytes": run.peak_megabytes,
        "megabytes_per_hour": round(sum(f.stat().st_size for f in library.rglob("*")) / 1e6 / footage * 3600, 1),
    }


def duration(video: Path) -> int:
    """In microseconds."""
    with av.open(video) as container:
        return container.duration


def read_lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def percent(outcomes) -> float:
    outcomes = list(outcomes)
    return round(100 * sum(outcomes) / len(outcomes), 1)


def report(**figures: object) -> None:
    print(json.dumps(figures), flush=True)
