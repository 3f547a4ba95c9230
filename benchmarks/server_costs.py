"""What the server adds: to a search, over the same one in Python; and to memory, given four of the largest PNGs."""

import argparse
import io
import statistics
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import httpx
import psutil
from harness import read_lines, report, serving, timed
from PIL import Image

from kinodex import Library

PNG_SIDE = 15_900


def search_costs(library: Library, api: httpx.Client, server: psutil.Process, texts: list[str]) -> dict:
    """The two take turns, so that whatever else the machine does weighs on both."""
    library.search("warming up")
    api.get("/search", params={"text": "warming up"})
    in_python = []
    over_http = []
    python_cpu = 0.0
    server_cpu = sum(server.cpu_times()[:2])
    for text in texts:
        before = time.process_time()
        in_python.append(timed(library.search, text)[0])
        python_cpu += time.process_time() - before
        over_http.append(timed(api.get, "/search", params={"text": text})[0])
    server_cpu = sum(server.cpu_times()[:2]) - server_cpu
    return {
        "python_ms": round(1000 * statistics.median(in_python), 1),
        "http_ms": round(1000 * statistics.median(over_http), 1),
        "python_cpu_ms": round(1000 * python_cpu / len(texts), 1),
        "server_cpu_ms": round(1000 * server_cpu / len(texts), 1),
    }


def upload_costs(api: httpx.Client, server: psutil.Process) -> dict:
    def megabytes() -> int:
        return sum(each.memory_info().rss for each in [server, *server.children(recursive=True)]) // 10**6

    png = io.BytesIO()
    Image.new("RGBA", (PNG_SIDE, PNG_SIDE), (200, 30, 30, 128)).save(png, "PNG", compress_level=1)
    readings = [megabytes()]
    with ThreadPoolExecutor(4) as clients:
        sent = [clients.submit(api.post, "/search", content=png.getvalue()) for _ in range(4)]
        while wait(sent, 0.1).not_done:
            readings.append(megabytes())
    return {
        "statuses": [each.result().status_code for each in sent],
        "megabytes_before": readings[0],
        "megabytes_at_most": max(readings),
        "megabytes_after": megabytes(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("captions", type=Path, help="JSON Lines with `test_caption`")
    parser.add_argument("--queries", type=int, default=50)
    args = parser.parse_args()
    texts = [row["test_caption"] for row in read_lines(args.captions)][: args.queries]
    with Library(args.library) as library, serving(args.library) as (api, server):
        report(**search_costs(library, api, server, texts))
        report(**upload_costs(api, server))


if __name__ == "__main__":
    main()
