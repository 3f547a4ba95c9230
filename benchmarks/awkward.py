"""Checks a folder of one video stored in many ways.

`expected.tsv` gives each `file` and what is `expected` of it: `same as reference`, `refuse: ...` or `partial: N s`.
`queries.tsv` gives each `query` and the `start` and `end` of its moment.
"""

import argparse
import csv
import tempfile
from collections import Counter
from pathlib import Path

from harness import kinodex, report

from kinodex import Library

TOLERANCE_SECONDS = 0.15


def table(path: Path) -> list[dict]:
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def is_right(library: Library, status: dict, expected: str, queries: list[dict]) -> bool:
    if expected.startswith("refuse"):
        return status["state"] in ("skipped", "failed") and bool(status["reason"])
    if expected.startswith("partial"):
        return status["state"] == "partial" and abs(status["duration"] - float(expected.split()[1])) < TOLERANCE_SECONDS
    hits = [library.search(query["query"], status["path"], k=1)[0] for query in queries]
    return status["state"] == "indexed" and all(
        max(abs(hit.start - float(q["start"])), abs(hit.end - float(q["end"]))) < TOLERANCE_SECONDS
        for hit, q in zip(hits, queries, strict=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    rows, queries = table(folder / "expected.tsv"), table(folder / "queries.tsv")
    with tempfile.TemporaryDirectory() as scratch, Library(scratch) as library:
        passed_over = kinodex(library.folder, "index", folder).lines[0]["passed_over"]
        statuses = {Path(line["path"]).name: line for line in kinodex(library.folder, "status").lines}
        # A file that is passed over has no status, and is only counted by its extension.
        unlisted = [row["file"] for row in rows if row["file"] not in statuses]
        suffixes = Counter(Path(name).suffix for name in unlisted)
        for name in unlisted:
            is_counted = suffixes[Path(name).suffix] == passed_over.get(Path(name).suffix)
            statuses[name] = {"state": "skipped" if is_counted else "lost", "reason": "passed over"}
        wrong = [row["file"] for row in rows if not is_right(library, statuses[row["file"]], row["expected"], queries)]
    report(right=len(rows) - len(wrong), of=len(rows), wrong=wrong)


if __name__ == "__main__":
    main()
