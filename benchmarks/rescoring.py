"""What a trained rescorer adds to a search's time, and the three prompts' captions compared.

It needs the models and the workspace that `methods.py` leaves in OUT.
"""

import argparse
import io
import shutil
import statistics
import tempfile
from pathlib import Path

import numpy as np
from harness import kinodex, percent, read_lines, report, timed
from PIL import Image

from kinodex import Library
from kinodex.models import DEFAULT_CAPTIONER, DEFAULT_MODEL, PROMPTS
from kinodex.models.model import Model


def compare_prompts(library: Library, folder: Path, rows: list[dict]) -> None:
    """One frame of each clip is captioned. R@1 is by that caption alone, and by the frame with a tenth of it added."""
    from kinodex.models.captioner import Captioner

    model = Model(DEFAULT_MODEL)
    steps = [library.profile(library.video(folder / row["video"]).id) for row in rows]
    ids = [max(its, key=lambda step: step.end - step.start).thumbnail_id for its in steps]
    images = [Image.open(io.BytesIO(library.thumbnail(at))) for at in ids]
    queries = model.encode_texts([text for row in rows for text in row["captions"]])
    right = [number for number, row in enumerate(rows) for _ in row["captions"]]
    frames = queries @ library.store.samples.with_ids(np.array(ids)).vector.T
    for prompt in PROMPTS:
        seconds, texts = timed(Captioner(DEFAULT_CAPTIONER, prompt), images)
        vectors = model.encode_texts(texts)
        captions = queries @ vectors.T - (model.bank @ vectors.T).mean(axis=0)
        views = {"caption": captions, "frame": frames, "both": frames + captions / 10}
        recalls = {name: percent(scores.argmax(axis=1) == right) for name, scores in views.items()}
        report(prompt=prompt, seconds_a_caption=round(seconds / len(images), 2), distinct=len(set(texts)), **recalls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    rows = read_lines(args.folder / "captions.jsonl")
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(next((args.out / "workspace").glob("library-*")), Path(scratch, "library"))
        for model in (args.out / "narvid", args.out / "hanet", DEFAULT_MODEL):
            with Library(folder) as library:
                library.index([], model=model)
                library.search("warming up")
                each = [1000 * timed(library.search, row["test_caption"], by="video")[0] for row in rows[:40]]
            cold = kinodex(folder, "search", "a dog").seconds
            report(
                model=Path(model).name,
                median_ms=round(statistics.median(each)),
                most_ms=round(max(each)),
                new_process_seconds=round(cold, 2),
            )
        with Library(folder) as library:
            compare_prompts(library, args.folder, rows[:48])


if __name__ == "__main__":
    main()
