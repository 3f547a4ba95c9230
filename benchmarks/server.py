"""The server on a library that `queries.py --library` has grown: searches, the page, and 16 clients during indexing."""

import argparse
import shutil
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import httpx
from harness import read_lines, report, serving, timed
from playwright.sync_api import sync_playwright

ENTER_TO_GRID = """async (text) => {
  const grid = document.getElementById("hits"), form = document.getElementById("query");
  const changed = new Promise((resolve) => new MutationObserver(resolve).observe(grid, { childList: true }));
  form.elements.q.value = text;
  const started = performance.now();
  form.requestSubmit();
  await changed;
  await Promise.all([...grid.querySelectorAll("img")].map((image) => image.decode()));
  await new Promise(requestAnimationFrame);
  return performance.now() - started;
}"""


def page_milliseconds(url: str, texts: list[str]) -> dict:
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        opening, _ = timed(lambda: (page.goto(url), page.wait_for_selector("#search.idle")))
        each = []
        for text in texts:
            page.wait_for_timeout(600)
            each.append(page.evaluate(ENTER_TO_GRID, text))
    return {"page_opens_ms": round(1000 * opening), "enter_to_grid_ms": round(statistics.median(each))}


def under_load(api: httpx.Client, server, texts: list[str], folder: Path, seconds: float) -> dict:
    job, deadline = api.post("/jobs", json={"paths": [str(folder.resolve())]}).json(), time.monotonic() + seconds

    def client(number: int) -> list[int]:
        statuses = []
        for text in cycle(texts[number::16]):
            if time.monotonic() > deadline:
                break
            statuses.append((reply := api.get("/search", params={"q": text})).status_code)
            for hit in reply.json().get("hits", [])[:3]:
                statuses.append(api.get(f"/thumbnails/{hit['thumbnail_id']}").status_code)
        return statuses

    with ThreadPoolExecutor(16) as clients:
        running, megabytes = [clients.submit(client, number) for number in range(16)], []
        for _ in range(6):
            time.sleep(seconds / 6)
            megabytes.append(server.memory_info().rss // 10**6)
        statuses = [status for done in running for status in done.result()]
    job = api.get(f"/jobs/{job['id']}").json()
    errors = sum(status != 200 for status in statuses)
    return {
        "requests": len(statuses),
        "errors": errors,
        "megabytes": megabytes,
        "job": [job["state"], job["report"]["indexed"]],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    parser.add_argument("captions", type=Path, help="JSON Lines with `test_caption`")
    parser.add_argument("--index", type=Path, help="new videos to index under load")
    args = parser.parse_args()
    texts = [row["test_caption"] for row in read_lines(args.captions)]
    with serving(args.library) as (api, server):
        api.get("/search", params={"q": "warming up"})
        seconds = [timed(api.get, "/search", params={"q": text})[0] for text in texts[:100]]
        figures = {
            "search_ms": round(1000 * statistics.median(seconds), 1),
            "status_ms": round(1000 * timed(api.get, "/status")[0]),
        }
        token = api.headers["Authorization"].removeprefix("Bearer ")
        report(**figures, **page_milliseconds(str(api.base_url.join(f"/?token={token}")), texts[100:112]))
        if args.index:
            report(**under_load(api, server, texts, args.index, 60))


if __name__ == "__main__":
    main()
