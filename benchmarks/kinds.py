"""Everything of a kind: `--all`, `label`, `probability`, marks and "without", on clips whose class is in their name.

The folder holds files named as Kinetics names them: the class, an underscore, and an id of eleven characters. They are
copied under other names, so that only their pictures count. The pairs for "without" are model-written.
"""

import argparse
import random
import shutil
import tempfile
from pathlib import Path

import numpy as np
from harness import percent, report

from kinodex import Library

WITHOUT = [
    ("a person eating", "carrots", "eating carrots"),
    ("a person eating", "a hot dog", "eating hotdog"),
    ("juggling", "fire", "juggling fire"),
    ("juggling", "a soccer ball", "juggling soccer ball"),
    ("people dancing", "aerobics", "doing aerobics"),
    ("sport", "basketball", "dunking basketball"),
    ("sport", "a javelin", "javelin throw"),
    ("hands", "playing cards", "shuffling cards"),
    ("hands", "pottery", "clay pottery making"),
    ("a man", "a trombone", "playing trombone"),
]


def all_figures(library: Library, classes: dict[str, str]) -> dict:
    figures = {}
    for by in ("moment", "video"):
        counts = []
        for name in sorted(set(classes.values())):
            found = {hit.path for hit in library.search(name, all=True, by=by)}
            wanted = {path for path, its in classes.items() if its == name}
            counts.append((2 * len(found & wanted), len(found) + len(wanted)))
        twice_right, total = np.array(counts).T
        figures[f"f1_by_{by}"] = round(twice_right.sum() / total.sum(), 3)
        figures[f"mean_f1_by_{by}"] = round((twice_right / total).mean(), 3)
    return figures


def label_figures(library: Library, classes: dict[str, str]) -> dict:
    """Over twenty random halves of the classes."""
    names = sorted(set(classes.values()))
    right = []
    rightly_none = []
    for seed in range(20):
        half = random.Random(seed).sample(names, len(names) // 2)
        for file in library.label((), half):
            if classes[file.path] in half:
                right.append(file.label == classes[file.path])
            else:
                rightly_none.append(file.label is None)
    return {"right_label": percent(right), "rightly_none": percent(rightly_none)}


def reliability(outcomes: list[tuple[float, bool]]) -> dict:
    """For each fifth of the probabilities: the percentage of hits that are right, and how many there are."""
    fifths = [[is_right for probability, is_right in outcomes if min(int(5 * probability), 4) == n] for n in range(5)]
    return {f"from {n / 5}": (percent(fifth), len(fifth)) for n, fifth in enumerate(fifths) if fifth}


def average_precision(rights: list[bool]) -> float:
    return float((np.cumsum(rights) / np.arange(1, len(rights) + 1))[rights].mean())


def ranking_figures(library: Library, classes: dict[str, str]) -> dict:
    """The first right hit and the first two wrong ones are marked, and the ranking of the rest is compared."""
    outcomes = []
    precisions = []
    for name in sorted(set(classes.values())):
        hits = library.search(name, by="video", k=len(classes))
        outcomes += [(hit.probability, classes[hit.path] == name) for hit in hits]
        right = [hit for hit in hits if classes[hit.path] == name]
        wrong = [hit for hit in hits if classes[hit.path] != name][:2]
        if len(right) > 1:
            marked = {hit.path for hit in [right[0], *wrong]}
            refined = library.search(name, by="video", k=len(classes), right=right[0], wrong=wrong)
            rests = ([classes[hit.path] == name for hit in each if hit.path not in marked] for each in (hits, refined))
            precisions.append([average_precision(rest) for rest in rests])
    before, after = np.mean(precisions, axis=0).round(3)
    return {"reliability": reliability(outcomes), "map": before, "map_after_marks": after}


def without_figures(library: Library, classes: dict[str, str]) -> dict:
    pairs = [pair for pair in WITHOUT if pair[2] in classes.values()]
    figures = {"first_five_hits": 5 * len(pairs)}
    for key, wording in (("unwanted_in_plain_query", "{}"), ("unwanted_with_without", "{} without {}")):
        hits = ((name, hit) for *words, name in pairs for hit in library.search(wording.format(*words), k=5))
        figures[key] = sum(classes[hit.path] == name for name, hit in hits)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder to keep the copies and their library in, for the next run")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = (args.keep or Path(scratch)).resolve()
        (home / "v").mkdir(parents=True, exist_ok=True)
        classes = {}
        for number, file in enumerate(sorted(args.folder.glob("*.mp4"))):
            copy = home / "v" / f"{number}.mp4"
            if not copy.exists():
                shutil.copy2(file, copy)
            classes[str(copy)] = file.stem[:-12].replace("_", " ")
        with Library(home / "library") as library:
            library.index(home / "v")
            for measure in (all_figures, label_figures, ranking_figures, without_figures):
                report(**measure(library, classes))


if __name__ == "__main__":
    main()
