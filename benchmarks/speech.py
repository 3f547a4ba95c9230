"""Transcribing, and finding what was said: clips are dubbed with unrelated, synthesised sentences.

The folder is as for `clips.py`. The sentences are model-written, and put together from parts at random.
"""

import argparse
import tempfile
from pathlib import Path
from random import Random

import numpy as np
import voices
from harness import duration, first_hits, kinodex, percent, read_lines, report

WHO = (
    "The committee|Our neighbour|My grandmother|The new manager|A local farmer|The orchestra|"
    "Her lawyer|The captain|This company|The mayor|Your doctor|The librarian"
)
DID = (
    "cancelled|finally approved|refused to discuss|quietly forgot|has delayed|"
    "will announce|complained about|paid for|wrote about|is checking"
)
WHAT = (
    "the winter budget|a second invoice|the missing letters|our travel insurance|the annual report|"
    "that strange rumour|the parking rules|an early election|the water bill|their marriage"
)
WHEN = (
    "last Tuesday|before breakfast|during the storm|without warning|"
    "after the holiday|for no reason|in a hurry|once again"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--clips", type=int, default=60)
    args = parser.parse_args()
    rows, rng, said = read_lines(args.folder / "captions.jsonl")[: args.clips], Random(0), {}
    with tempfile.TemporaryDirectory() as scratch:
        clips, library = Path(scratch, "clips"), Path(scratch, "library")
        clips.mkdir()
        for row in rows:
            seconds, sound = duration(args.folder / row["video"]) / 1e6, [voices.tune(rng.uniform(0.5, 3))]
            while (start := sum(map(len, sound)) / voices.RATE) < seconds - 5:
                sentence = " ".join(rng.choice(part.split("|")) for part in (WHO, DID, WHAT, WHEN))
                said[sentence] = row["video"], start
                sound += [voices.spoken(f"{sentence}.", rng.choice(voices.VOICES)), np.zeros(voices.RATE)]
            voices.dub(args.folder / row["video"], np.concatenate(sound), clips / row["video"])
        captions = [(caption, row["video"]) for row in rows for caption in row["captions"]]

        def visual_recall() -> float:
            hits = first_hits(library, [caption for caption, _ in captions], "--by", "video")
            return percent(Path(hit["path"]).name == video for hit, (_, video) in zip(hits, captions, strict=True))

        kinodex(library, "index", clips)
        before, run = visual_recall(), kinodex(library, "index", "--speech", watch_memory=True)
        pairs = zip(first_hits(library, list(said)), said.values(), strict=True)
        report(
            sound_seconds=round(run.lines[0]["sound_seconds"]),
            times_real_time=round(run.lines[0]["sound_seconds"] / run.seconds, 1),
            peak_megabytes=run.peak_megabytes,
            phrases=len(said),
            first_within_2_s=percent(
                Path(h["path"]).name == video and abs(h["start"] - at) <= 2 for h, (video, at) in pairs
            ),
            visual_recall_before_and_after=[before, visual_recall()],
        )


if __name__ == "__main__":
    main()
