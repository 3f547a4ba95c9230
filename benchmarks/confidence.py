"""How often the first hit is `confident`, for what a library holds and what it lacks, at three sizes; and how often
hits of each `probability` are right.

The folder holds MP4 files and `captions.jsonl`. A clip is of a kind if four of its captions name that, and is not if
none do.
The absent queries are model-labelled: each names something that no caption of the folder mentions, which is checked,
though a frame may still show it.
"""

import argparse
import re
import tempfile
from pathlib import Path

from harness import percent, read_lines, report
from kinds import reliability
from queries import SAMPLE_SECONDS, grow

from kinodex import Library

ABSENT = {
    "giraffe": "a giraffe drinks at a waterhole",
    "ostrich": "an ostrich runs across a plain",
    "hippo": "a hippo yawns in a muddy river",
    "jellyfish": "jellyfish drift through dark water",
    "hedgehog": "a hedgehog curls into a ball",
    "walrus": "a walrus lies on the ice",
    "toucan": "a toucan perches in the rainforest",
    "sloth": "a sloth hangs from a branch",
    "bulldozer": "a bulldozer pushes a heap of rubble",
    "zeppelin": "a zeppelin floats above a harbour",
    "rickshaw": "a rickshaw weaves through traffic",
    "snowmobile": "a snowmobile crosses a frozen lake",
    "typewriter": "an old man types on a typewriter",
    "banjo": "a woman plays the banjo on a porch",
    "tuba": "a boy practises the tuba",
    "cactus": "a cactus flowers in the desert",
    "geyser": "a geyser erupts before tourists",
    "glacier": "ice breaks off a glacier into the sea",
    "stonehenge": "the sun rises over stonehenge",
    "vineyard": "workers pick grapes in a vineyard",
    "beehive": "a keeper lifts a frame from a beehive",
    "anvil": "sparks fly from an anvil",
    "croquet": "ladies play croquet on a lawn",
    "rodeo": "a cowboy is thrown at a rodeo",
    "carousel": "children ride a carousel",
}


KINDS = (
    "a car,singing,cartoon,news,dancing,cooking,minecraft,a baby,kitchen,football,guitar,fashion,soccer,beach,a dog,"
    "truck,spongebob,classroom,a cat,a gun,wrestling,basketball,baseball,a boat,makeup,a bird,a horse,food,stage,tennis"
).split(",")


def probability_figures(library: Library, rows: list[dict]) -> dict:
    captions = {row["video"]: row["captions"] for row in rows}
    for_kinds = []
    for kind in KINDS:
        named = re.compile(rf"\b{kind.removeprefix('a ')}s?\b")
        for hit in library.search(kind, by="video", k=100):
            mentions = sum(bool(named.search(caption)) for caption in captions[Path(hit.path).name])
            if mentions == 0 or mentions >= 4:
                for_kinds.append((hit.probability, mentions > 0))
    for_captions = [
        (hit.probability, Path(hit.path).name == row["video"])
        for row in rows
        for hit in library.search(row["test_caption"], by="video")
    ]
    return {"kinds": reliability(for_kinds), "captions": reliability(for_captions)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--library", type=Path, help="an index of the folder to start from; it is added to")
    args = parser.parse_args()
    rows = read_lines(args.folder / "captions.jsonl")
    said = " ".join(caption for row in rows for caption in row["captions"])
    absent = {word: sentence for word, sentence in ABSENT.items() if word not in said}

    def measure(clips: int, parts: list[list[dict]]) -> None:
        def rate(texts_of) -> float:
            scopes = [[args.folder / row["video"] for row in part] if clips < len(rows) else [] for part in parts]
            hits = (
                library.search(text, scope, k=1)[0]
                for part, scope in zip(parts, scopes, strict=True)
                for text in texts_of(part)
            )
            return percent(hit.confident for hit in hits)

        present = rate(lambda part: [row["test_caption"] for row in part])
        report(
            clips=clips,
            present=present,
            absent_words=rate(lambda _: absent),
            absent_sentences=rate(lambda _: absent.values()),
        )

    with tempfile.TemporaryDirectory() as scratch, Library(args.library or scratch) as library:
        library.index(args.folder)
        report(**probability_figures(library, rows))
        measure(50, [rows[first : first + 50] for first in range(0, len(rows), 50)])
        measure(len(rows), [rows])
        grow(library.folder, 50_000 * 4.5 * SAMPLE_SECONDS / 3600)
        measure(50_000, [rows])


if __name__ == "__main__":
    main()
