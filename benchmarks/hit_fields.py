"""What a hit's `camera` and `shot` cost in CPU time: at indexing, and in a plain search. The LIBRARY is copied."""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

from harness import report

from kinodex import Library
from kinodex.indexing.camera import judge_camera
from kinodex.search.shot_sizes import shot_sizes_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path)
    folder = parser.parse_args().library
    with (
        tempfile.TemporaryDirectory() as scratch,
        Library(shutil.copytree(folder, Path(scratch, "library"))) as library,
    ):
        store = library.store
        with store.database.writing():
            store.database.query("DELETE FROM camera_moves")
            started = time.process_time()
            judge_camera(store)
            judging_seconds = time.process_time() - started
        searcher = library._searcher()
        sizes = shot_sizes_of(searcher.model)
        rows = store.samples.spread(store.encoder, 1000)
        started = time.process_time()
        for at in range(len(rows)):
            searcher.sieve.camera.known_move(int(rows.pass_id[at]), float(rows.time_seconds[at]))
            sizes(rows.vector[at : at + 1])
        report(
            ms_per_hit=round(1000 * (time.process_time() - started) / len(rows), 3),
            judging_ms_per_sample=round(1000 * judging_seconds / len(store.samples.ids(store.encoder)), 2),
        )


if __name__ == "__main__":
    main()
