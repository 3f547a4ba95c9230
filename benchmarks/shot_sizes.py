"""How often a frame's shot size is told rightly.

The LIBRARIES hold the clips that `shot_sizes.tsv` names, from MSR-VTT, Kinetics, MSVD and UCF101. Its frames are
model-labelled, and those of no clear size were left out. `none` is a title, a slide or a screen.
"""

import argparse
import csv
from collections import Counter, defaultdict
from pathlib import Path

from harness import percent, report

from kinodex import Library
from kinodex.models.model import Model
from kinodex.search.shot_sizes import shot_sizes_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", type=Path, nargs="+")
    with Path(__file__).with_name("shot_sizes.tsv").open(encoding="utf-8") as file:
        rows = {row["video"]: row for row in csv.DictReader(file, delimiter="\t")}
    outcomes = defaultdict(list)
    for folder in parser.parse_args().libraries:
        with Library(folder) as library:
            store = library.store
            judge = shot_sizes_of(Model(library.model_name))
            for record in store.files.below():
                row = rows.get(Path(record.path).name)
                if row and record.video_id:
                    sample = store.samples.at(
                        store.videos.pass_over(record.video_id, store.encoder).id, float(row["time"])
                    )
                    outcomes[row["split"]].append((row["size"], judge(sample.vector)[0] or "none"))
    for split, pairs in outcomes.items():
        report(
            split=split,
            frames=len(pairs),
            right=percent(truth == told for truth, told in pairs),
            errors=Counter(f"{truth} as {told}" for truth, told in pairs if truth != told),
        )


if __name__ == "__main__":
    main()
