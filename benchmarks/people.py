"""A person's appearances from one photograph.

Photographs are laid over real clips at many sizes, and drift there for a few seconds. Each of a person's photographs
serves in turn to name them, and its own appearance then does not count as found. A quarter of the people are
never named.
"""

import json
import random
import shutil
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from harness import percent, read_lines, report
from overlays import HALVES, backgrounds, clips_in, half_of, parser_for, quick_encoding, write
from PIL import Image

from kinodex import KinodexError, Library

SIZE = (960, 540)
FPS = 5
IN_A_VIDEO = 10
# Of a photograph, whose face is about 45% as wide.
SIDES = (90, 420)


def shown(frames: Iterator[Image.Image], photograph: Path, rng: random.Random, count: int) -> Iterator[Image.Image]:
    side = round(SIDES[0] * (SIDES[1] / SIDES[0]) ** rng.random())
    picture = Image.open(photograph).convert("RGBA").resize((side, side)).rotate(rng.uniform(-10, 10), Image.BICUBIC)
    left = rng.randint(0, SIZE[0] - side - 3 * count)
    top = rng.randint(0, SIZE[1] - side)
    for number, frame in enumerate(islice(frames, count)):
        frame.paste(picture, (left + 3 * number, top), picture)
        yield frame


def video_of(
    photographs: list[Path], clips: list[Path], rng: random.Random, truth: list[dict]
) -> Iterator[Image.Image]:
    """About every second face comes with a cut."""
    frames = None
    elapsed = 0
    for photograph in photographs:
        if frames is None or rng.random() < 0.5:
            frames = backgrounds(rng.choice(clips), SIZE, FPS)
        count = rng.randint(2 * FPS, 4 * FPS)
        yield from shown(frames, photograph, rng, count)
        span = {"start": elapsed / FPS, "end": (elapsed + count) / FPS}
        truth.append({"person": photograph.parent.name, "photograph": photograph.name} | span)
        elapsed += count


def compose(people: list[Path], clips: list[Path], folder: Path) -> None:
    rng = random.Random(folder.name)
    photographs = [photograph for person in people for photograph in sorted(person.iterdir())]
    rng.shuffle(photographs)
    truth = []
    for first in range(0, len(photographs), IN_A_VIDEO):
        rows: list[dict] = []
        frames = video_of(photographs[first : first + IN_A_VIDEO], clips, rng, rows)
        write(folder / "videos" / f"{first}.mp4", frames, SIZE, FPS, quick_encoding(rng.choice([2, 10]) * FPS))
        truth += [row | {"video": f"{first}.mp4"} for row in rows]
    (folder / "truth.jsonl").write_text("".join(json.dumps(row) + "\n" for row in truth))


def outcomes(library: Library, photograph: Path, truth: list[dict]) -> tuple[list[bool], list[bool]]:
    """Whether each appearance is found, and whether each hit is of somebody else, judged at the hit's own frame."""
    person = photograph.parent.name
    theirs = [row for row in truth if row["person"] == person]
    hits = library.search(person=f"Person {person}", k=len(truth))
    others = [row for row in theirs if row["photograph"] != photograph.name]
    found = [any(is_within(hit, row) or covers(hit, row) for hit in hits) for row in others]
    return found, [not any(is_within(hit, row) for row in theirs) for hit in hits]


def covers(hit, row: dict) -> bool:
    """Two appearances of one person in a row may be one hit."""
    return Path(hit.path).name == row["video"] and hit.start < (row["start"] + row["end"]) / 2 < hit.end


def is_within(hit, row: dict) -> bool:
    return Path(hit.path).name == row["video"] and row["start"] <= hit.time + 0.01 < row["end"]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("faces", type=Path, help="A folder for each person, each with as many photographs.")
    parser.add_argument("--half", choices=HALVES, default="held-out", help="Of the people, and of the clips.")
    arguments = parser.parse_args()
    people = half_of(sorted(arguments.faces.iterdir()), arguments.half)
    folder = arguments.work / f"people-{arguments.half}"
    if not (folder / "truth.jsonl").exists():
        compose(people, half_of(clips_in(arguments.clips), arguments.half), folder)
    truth = read_lines(folder / "truth.jsonl")
    found = []
    wrong = []
    refused = []
    with tempfile.TemporaryDirectory() as scratch:
        with Library(Path(scratch, "unnamed")) as unnamed:
            unnamed.index(folder / "videos", model=arguments.model, faces=True)
            groups = len(unnamed.people())
        for turn in zip(*(sorted(person.iterdir()) for person in people[: 3 * len(people) // 4]), strict=True):
            with Library(shutil.copytree(unnamed.folder, Path(scratch, turn[0].stem))) as library:
                for photograph in turn:
                    try:
                        library.add_person(f"Person {photograph.parent.name}", photograph)
                    except KinodexError:
                        refused.append(photograph)
                for photograph in set(turn) - set(refused):
                    its_found, its_wrong = outcomes(library, photograph, truth)
                    found += its_found
                    wrong += its_wrong
    report(
        people=len(people),
        groups=groups,
        appearances=len(found),
        found=percent(found),
        hits_of_somebody_else=percent(wrong),
        photographs_refused=len(refused),
    )


if __name__ == "__main__":
    main()
