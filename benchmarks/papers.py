"""Whether each of the four methods pays: a Markdown table for each, with paired 95% intervals.

DATA holds `msrvtt_train.tar.gz`, `msrvtt`, `clips/msvd` and `clips/kinetics`. Models learn on the first, are chosen on
a part of it, and are tested once on `msrvtt` with all its captions. The other two show whether a gain costs elsewhere.
Everything is kept in OUT, and the same command goes on from where it was stopped. It wants a GPU.
"""

import argparse
import json
import logging
import shutil
import sys
import tarfile
import time
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import read_lines, timed

import kinodex
from kinodex.evaluation.even_frames import EvenFrames, Sampling
from kinodex.evaluation.figure_tables import change_text, figure_table, table_lines
from kinodex.evaluation.metrics import Outcome
from kinodex.evaluation.results import read_outcomes
from kinodex.models import DEFAULT_CAPTIONER, DEFAULT_MODEL
from kinodex.models.descriptors import RESNET
from kinodex.models.model import Model

METHODS = ["tempme", "narvid", "hanet", "dml"]
# A class name fits several clips, so Kinetics is scored by the name that each clip gets.
TASKS = {"msrvtt": "text_to_video", "msvd": "text_to_video", "kinetics": "video_to_text"}
YOUTUBE_ID_LENGTH = 11
TIMED_CLIPS = 16


class Trained(NamedTuple):
    method: str
    protocol: str
    settings: dict
    options: dict
    """Of `kinodex.train`."""
    base: str | None = None
    """A key of `MODELS` to start from."""


class Row(NamedTuple):
    title: str
    model: str | None
    """A key of `MODELS`, or None for the untrained one."""
    protocol: str
    pooling: str = "mean"


TUNING = {"epochs": 3, "learning_rate": 1.5e-3}
RESCORING = {"epochs": 2, "batch": 128}
ALIGNING = {"epochs": 6}
MODELS = {
    # With no steps it is the untrained model, but is shown TempMe's frames.
    "tempme-untrained": Trained("tempme", "search", {"merging": "none"}, {"epochs": 0}),
    "tempme-lora": Trained("tempme", "search", {"merging": "none", "augment": False}, TUNING),
    "tempme": Trained("tempme", "search", {"augment": False}, TUNING),
    "narvid": Trained("narvid", "search", {}, RESCORING),
    "narvid-unnarrated": Trained("narvid", "search", {"narration": False}, RESCORING),
    "narvid-tuned": Trained("narvid", "search", {"narration": False}, RESCORING, base="tempme-lora"),
    "hanet": Trained("hanet", "paper", {}, ALIGNING),
    "hanet-levels-apart": Trained("hanet", "paper", {"levels_apart": True}, ALIGNING),
    "hanet-global": Trained("hanet", "paper", {"individual": False, "local": False, "concepts": False}, ALIGNING),
}
SAME_FRAMES = Row("Untrained search on the same frames", "tempme-untrained", "paper", "search")
LORA = Row("LoRA alone", "tempme-lora", "paper", "search")
TEMPME = Row("TempMe", "tempme", "paper", "search")
ZERO_SHOT = Row("Untrained, mean of the frames", "tempme-untrained", "paper")
TUNED_SEARCH = Row("Search with LoRA alone", "tempme-lora", "search")
TUNED_RESCORER = Row("Rescorer without narration, on LoRA's towers", "narvid-tuned", "search")
SEARCH = Row("Untrained search", None, "search")
UNNARRATED = Row("Rescorer without narration", "narvid-unnarrated", "search")
NARRATED = Row("Rescorer", "narvid", "search")
GLOBAL = Row("The global level alone", "hanet-global", "paper")
# Each row, and the one that it is paired with.
TABLES = {
    "tempme": [
        (SAME_FRAMES, None),
        (LORA, SAME_FRAMES),
        (TEMPME, SAME_FRAMES),
        (TEMPME, LORA),
        (ZERO_SHOT, None),
        (Row("LoRA alone, mean of the frames", "tempme-lora", "paper"), ZERO_SHOT),
        (Row("TempMe, mean of the frames", "tempme", "paper"), ZERO_SHOT),
    ],
    "narvid": [
        (SEARCH, None),
        (UNNARRATED, SEARCH),
        (NARRATED, SEARCH),
        (NARRATED, UNNARRATED),
        (TUNED_SEARCH, SEARCH),
        (TUNED_RESCORER, SEARCH),
        (TUNED_RESCORER, TUNED_SEARCH),
    ],
    "hanet": [
        (GLOBAL, None),
        (Row("HANet", "hanet", "paper"), GLOBAL),
        (Row("HANet, each level trained apart", "hanet-levels-apart", "paper"), GLOBAL),
    ],
}


class Runs:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.out = args.out.resolve()
        self._reported = 0.0
        self.training = self._unpacked()
        data = args.data.resolve()
        self.test = self._rows(data / "msrvtt", split="test")
        kinetics = sorted((data / "clips/kinetics").glob("*.mp4"))
        names = [path.stem[: -YOUTUBE_ID_LENGTH - 1].replace("_", " ") for path in kinetics]
        named = [{"video": str(path), "captions": [name]} for path, name in zip(kinetics, names, strict=True)]
        tables = {
            "msrvtt": self._rows(self.training, split="train") + self.test,
            "msvd": self._rows(data / "clips/msvd"),
            "kinetics": self._thinned(named),
        }
        for name, rows in tables.items():
            table = self.out / f"{name}.jsonl"
            if not table.exists():
                table.write_text("".join(json.dumps(row) + "\n" for row in rows))

    def model(self, name: str | None) -> str:
        if name is None:
            return self.args.model
        folder = self.out / "models" / name
        if not (folder / "config.json").exists():
            run = MODELS[name]
            captioner = {"captioner": self.args.captioner} if run.method == "narvid" else {}
            kinodex.train(
                run.method,
                self.out / "msrvtt.jsonl",
                out=folder,
                model=self.model(run.base),
                protocol=run.protocol,
                settings=run.settings | captioner,
                **self._shortened(run.options),
                **self._places("training"),
            )
        return str(folder)

    def outcome(self, row: Row, data_set: str) -> Outcome:
        folder = self.out / "runs" / data_set / f"{row.model or 'untrained'}-{row.protocol}-{row.pooling}"
        # It is the last file that `eval` writes.
        if not (folder / "missing.txt").exists():
            options = {"protocol": row.protocol, "pooling": row.pooling, "all_captions": True, "out": folder}
            options |= self._places(data_set)
            kinodex.evaluate(self.out / f"{data_set}.jsonl", model=self.model(row.model), **options)
        return read_outcomes(folder)[TASKS[data_set]]

    def table(self, method: str) -> list[str]:
        rows = [["Model", "R@1", "R@5", "R@10", "Against", "Change in R@1", "On MSVD", "On Kinetics' class names"]]
        for row, baseline in TABLES[method]:
            figures = self.outcome(row, "msrvtt").figures()
            changes = [
                change_text(self.outcome(row, name).against(self.outcome(baseline, name))["R@1"]) if baseline else ""
                for name in TASKS
            ]
            recalls = [f"{figures[name]:.1f}" for name in ("R@1", "R@5", "R@10")]
            rows.append([row.title, *recalls, baseline.title if baseline else "", *changes])
        counts = f"{figures['queries']:,} captions of {figures['gallery']:,} clips."
        return [*table_lines(rows, "markdown"), "", counts]

    def speed(self) -> str:
        """Of the two picture towers as `index` runs them, timed in turns so that the machine's drift evens out."""
        lora, merged = (Model(self.model(name)) for name in ("tempme-lora", "tempme"))
        with closing(EvenFrames(self._places("msrvtt")["workspace"], self._report)) as even:
            whole = [(row["video"], None) for row in self.test[:TIMED_CLIPS]]
            clips = [np.load(file) for file in even.files(whole, Sampling(12, fills=True), lora.framing)]
        # The first turn loads them.
        _, *turns = [[timed(model.encode_clips, clips)[0] for model in (lora, merged)] for _ in range(6)]
        ratios = [plain / quick for plain, quick in turns]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f} over five turns"
        return f"TempMe's tower is {np.median(ratios):.2f} times as fast as with LoRA alone ({spread})."

    def dml_table(self) -> list[str]:
        """A sixth of the training videos are held out, each with three copies under kinds of edit that are too."""
        kept = self.out / "dml.json"
        if not kept.exists():
            folder = self.out / "models/dml"
            if (folder / "config.json").exists():
                shutil.rmtree(folder)
            options = {"model": self.args.backbone, "out": folder} | self._shortened({"epochs": 4})
            training = kinodex.train("dml", self.training, **options, **self._places("training"))
            kept.write_text(json.dumps(asdict(training)))
        figures = json.loads(kept.read_text())["figures"]
        return [*figure_table(figures, "markdown", "Change"), "", f"{figures[0]['queries']:,} queries."]

    def _places(self, name: str) -> dict:
        """A library that holds only the videos under test is searched faster."""
        return {"workspace": self.out / "workspaces" / name, "on_progress": self._report}

    def _shortened(self, options: dict) -> dict:
        return options | {"epochs": min(options["epochs"], self.args.most_epochs)}

    def _unpacked(self) -> Path:
        folder = self.out / "msrvtt_train"
        if not folder.exists():
            draft = self.out / "unpacking"
            with tarfile.open(self.args.data / "msrvtt_train.tar.gz") as archive:
                archive.extractall(draft, filter="data")
            rows = read_lines(draft / folder.name / "captions.jsonl")
            for video in {row["video"] for row in rows} - {row["video"] for row in self._thinned(rows)}:
                (draft / folder.name / video).unlink()
            (draft / folder.name).rename(folder)
            draft.rmdir()
        return folder

    def _rows(self, folder: Path, **more: str) -> list[dict]:
        rows = self._thinned(read_lines(folder / "captions.jsonl"))
        most = self.args.most_captions
        return [{"video": str(folder / row["video"]), "captions": row["captions"][:most]} | more for row in rows]

    def _thinned(self, rows: list[dict]) -> list[dict]:
        step = max(len(rows) // (self.args.most_videos or len(rows)), 1)
        return rows[::step][: self.args.most_videos]

    def _report(self, what: str, done: int, total: int) -> None:
        if time.monotonic() - self._reported > 30:
            self._reported = time.monotonic()
            print(f"{what}: {done:,} of {total:,}", file=sys.stderr, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", nargs="+", default=METHODS, choices=METHODS)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--backbone", default=RESNET, help="DML's")
    parser.add_argument("--captioner", default=DEFAULT_CAPTIONER)
    parser.add_argument("--most-epochs", type=int, default=100, help="for a trial")
    parser.add_argument("--most-videos", type=int, help="of each set, for a trial")
    parser.add_argument("--most-captions", type=int, help="of each video, for a trial")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    args.out.mkdir(parents=True, exist_ok=True)
    options = {name: value for name, value in vars(args).items() if name not in ("data", "out", "only")}
    earlier = args.out / "options.json"
    if earlier.exists() and json.loads(earlier.read_text()) != options:
        sys.exit(f"{args.out} holds runs with other options. Repeat those of {earlier}, or give a new folder.")
    earlier.write_text(json.dumps(options))
    runs = Runs(args)
    for method in args.only:
        lines = runs.dml_table() if method == "dml" else runs.table(method)
        if method == "tempme":
            lines.append(runs.speed())
        print(f"### {method}", "", *lines, "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
