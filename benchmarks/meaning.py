"""Finding a line of dialogue by a paraphrase, and what such lines cost a search for pictures.

FOLDER is as for `clips.py`. Its clips get the lines of `dialogue.tsv` as subtitles, among sentences that are put
together from parts at random. All are model-written. The settings were chosen on the first, third and so on; the rest
are held out.
"""

import argparse
import csv
import shutil
import tempfile
import time
from pathlib import Path
from random import Random

from harness import percent, read_lines, report
from speech import DID, WHAT, WHEN, WHO

from kinodex import Library

CUES_PER_CLIP = 3
CUE_SECONDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clips", type=int, default=200)
    parser.add_argument("--library", type=Path, help="One that holds the clips, to spare encoding them. It is copied.")
    args = parser.parse_args()
    rows = read_lines(args.folder / "captions.jsonl")[: args.clips]
    with Path(__file__).with_name("dialogue.tsv").open(encoding="utf-8") as file:
        pairs = list(csv.DictReader(file, delimiter="\t"))
    rng = Random(0)
    lines = [pair["line"] for pair in pairs]
    while len(lines) < CUES_PER_CLIP * len(rows):
        lines.append(" ".join(rng.choice(part.split("|")) for part in (WHO, DID, WHAT, WHEN)) + ".")
    rng.shuffle(lines)
    with tempfile.TemporaryDirectory() as scratch:
        clips = Path(scratch, "clips")
        clips.mkdir()
        for row in rows:
            shutil.copy2(args.folder / row["video"], clips)
        if args.library:
            shutil.copytree(args.library, Path(scratch, "library"))
        with Library(Path(scratch, "library")) as library:
            library.index(clips)
            before = caption_figures(library, clips, rows)
            for number, row in enumerate(rows):
                write_subtitles(clips / row["video"], lines[number :: len(rows)])
            started = time.process_time()
            library.index(clips)
            cpu_seconds = time.process_time() - started
            found = [[hit.words for hit in library.search(pair["paraphrase"], clips, k=3)] for pair in pairs]
            in_three = [pair["line"] in words for pair, words in zip(pairs, found, strict=True)]
            report(
                lines=len(lines),
                cpu_seconds_to_embed=round(cpu_seconds, 1),
                in_first_three={"tuning": percent(in_three[::2]), "held_out": percent(in_three[1::2])},
                captions_before=before,
                captions_after=caption_figures(library, clips, rows),
            )


def write_subtitles(video: Path, lines: list[str]) -> None:
    starts = range(0, CUE_SECONDS * len(lines), CUE_SECONDS)
    blocks = [
        f"00:{at:02}.000 --> 00:{at + CUE_SECONDS - 1:02}.900\n{line}\n" for at, line in zip(starts, lines, strict=True)
    ]
    video.with_suffix(".vtt").write_text("\n".join(["WEBVTT\n", *blocks]), encoding="utf-8")


def caption_figures(library: Library, clips: Path, rows: list[dict]) -> dict[str, float]:
    started = time.process_time()
    found = [[Path(hit.path).name for hit in library.search(row["test_caption"], clips, by="video")] for row in rows]
    figures = {"cpu_ms": round(1000 * (time.process_time() - started) / len(rows))}
    for depth in (1, 5):
        figures[f"R@{depth}"] = percent(row["video"] in names[:depth] for row, names in zip(rows, found, strict=True))
    return figures


if __name__ == "__main__":
    main()
