"""Whether each of the four methods pays: a Markdown table for each, with paired 95% intervals.

DATA holds `msrvtt_train.tar.gz`, `msrvtt`, `clips/msvd` and `clips/kinetics`. Models learn on the first, are chosen on
a part of it, and are tested once on `msrvtt` with all its captions. The other two show whether a gain costs elsewhere.
Everything is kept in OUT, and the same command goes on from where it was stopped. The defaults take
some hours on two cores.
"""

import argparse
import json
import logging
import random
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
from one_caption import narrate

import kinodex
from kinodex.evaluation.even_frames import EvenFrames, Sampling
from kinodex.evaluation.figure_tables import change_text, figure_table, table_lines
from kinodex.evaluation.metrics import Outcome
from kinodex.evaluation.results import read_outcomes
from kinodex.models import DEFAULT_CAPTIONER
from kinodex.models.descriptors import RESNET
from kinodex.models.model import Model

METHODS = ["tempme", "narvid", "narration", "hanet", "dml"]
# A class name fits several clips, so Kinetics is scored by the name that each clip gets.
TASKS = {"msrvtt": "text_to_video", "msvd": "text_to_video", "kinetics": "video_to_text"}
YOUTUBE_ID_LENGTH = 11
TIMED_CLIPS = 16
VALIDATION_VIDEOS = 200
CLIP_B32 = "laion/CLIP-ViT-B-32-laion2B-s34B-b79K"
UNTRAINED = "untrained"


class Trained(NamedTuple):
    method: str
    table: str
    """The name of its data set in OUT."""
    settings: dict
    options: dict
    """Of `kinodex.train`."""
    is_narrated: bool = False


class Row(NamedTuple):
    title: str
    model: str
    """A key of `MODELS`."""
    scoring: str
    """For TempMe, a pooling of `eval`'s. For a rescorer, one of the models whose outcomes `train` gives."""


# A training video has about four frames.
FRAMES = {"frames": 4, "augment": False, "captions": 10}
TUNING = {"epochs": 1, "batch": 32, "learning_rate": 1.5e-3}
RESCORING = {"epochs": 1, "batch": 128}
NARRATING = {"epochs": 4, "batch": 128}
ALIGNING = {"epochs": 2, "batch": 64, "learning_rate": 1e-3}
NARROW = {"hidden": 256}
ONLY_GLOBAL = {"individual": False, "local": False, "concepts": False}
MODELS = {
    "tempme-lora": Trained("tempme", "tuning", FRAMES | {"merging": "none"}, TUNING),
    "tempme": Trained("tempme", "tuning", FRAMES, TUNING),
    "narvid-unnarrated": Trained("narvid", "rescoring", {"narration": False}, RESCORING),
    "narvid-few": Trained("narvid", "narrated", {}, NARRATING, is_narrated=True),
    "narvid-few-unnarrated": Trained("narvid", "narrated", {"narration": False}, NARRATING),
    "hanet": Trained("hanet", "rescoring", NARROW, ALIGNING),
    "hanet-global": Trained("hanet", "rescoring", NARROW | ONLY_GLOBAL, ALIGNING),
}
SAME_FRAMES = Row("Untrained search on the same frames", UNTRAINED, "search")
LORA = Row("LoRA alone", "tempme-lora", "search")
TEMPME = Row("TempMe", "tempme", "search")
ZERO_SHOT = Row("Untrained, mean of the frames", UNTRAINED, "mean")
SEARCH = Row("Untrained search", "narvid-unnarrated", "untrained")
UNNARRATED = Row("Rescorer without narration", "narvid-unnarrated", "trained")
FEW_UNNARRATED = Row("Rescorer without narration", "narvid-few-unnarrated", "trained")
NARRATED = Row("Rescorer with narration", "narvid-few", "trained")
GLOBAL = Row("The global level alone", "hanet-global", "trained alone")
# Each row, and the one that it is paired with.
TABLES = {
    "tempme": [
        (SAME_FRAMES, None),
        (LORA, SAME_FRAMES),
        (TEMPME, SAME_FRAMES),
        (TEMPME, LORA),
        (ZERO_SHOT, None),
        (Row("LoRA alone, mean of the frames", "tempme-lora", "mean"), ZERO_SHOT),
        (Row("TempMe, mean of the frames", "tempme", "mean"), ZERO_SHOT),
    ],
    "narvid": [(SEARCH, None), (UNNARRATED, SEARCH)],
    "narration": [(FEW_UNNARRATED, SEARCH), (NARRATED, SEARCH), (NARRATED, FEW_UNNARRATED)],
    "hanet": [
        (GLOBAL, None),
        (Row("HANet", "hanet", "trained alone"), GLOBAL),
        (Row("HANet as a rescorer", "hanet", "trained"), Row("Untrained search", "hanet", "untrained")),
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
        learnt = self._rows(self.training, args.captions, split="train")
        random.Random(0).shuffle(learnt)
        held_out = min(VALIDATION_VIDEOS, len(learnt) // 4)
        validation = [row | {"split": "validation"} for row in learnt[:held_out]]
        learnt = learnt[held_out:]
        # `train` must have a test split, but TempMe's is left to `eval`, which pools the frames in both ways.
        token_test = [row | {"split": "test"} for row in learnt[-2:]]
        tables = {
            "rescoring": learnt + validation + self.test,
            "narrated": learnt[: args.narrated_videos] + validation + self.test,
            "tuning": learnt[:-2][: args.tuning_videos] + validation + token_test,
            "msrvtt": self.test,
            "msvd": self._rows(data / "clips/msvd"),
            "kinetics": self._thinned(named),
        }
        for name, rows in tables.items():
            table = self.out / f"{name}.jsonl"
            if not table.exists():
                table.write_text("".join(json.dumps(row) + "\n" for row in rows))

    def model(self, name: str) -> str:
        if name == UNTRAINED:
            return self.args.model
        folder = self.out / "models" / name
        kept = folder.with_suffix(".json")
        if not kept.exists():
            run = MODELS[name]
            table = self.out / f"{run.table}.jsonl"
            settings = run.settings | ({"narration_file": self._narration(table)} if run.is_narrated else {})
            self._train(run.method, table, folder, run.options, model=self.args.model, settings=settings)
        return str(folder)

    def outcome(self, row: Row, data_set: str) -> Outcome:
        model = self.model(row.model)
        if row.model == UNTRAINED or MODELS[row.model].method == "tempme":
            return self._evaluated(model, data_set, protocol="paper", pooling=row.scoring, frames=FRAMES["frames"])
        if data_set == "msrvtt":
            by_model = json.loads(Path(model).with_suffix(".json").read_text())["outcomes"]
            return next(Outcome(**each) for each in by_model[row.scoring] if each["task"] == TASKS[data_set])
        return self._evaluated(model if row.scoring == "trained" else self.args.model, data_set, protocol="search")

    def table(self, method: str) -> list[str]:
        rows = [["Model", "R@1", "R@5", "R@10", "Against", "Change in R@1", "On MSVD", "On Kinetics' class names"]]
        for row, baseline in TABLES[method]:
            figures = self.outcome(row, "msrvtt").figures()
            changes = [self._change(row, baseline, name) for name in TASKS]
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
        folder = self.out / "models/dml"
        kept = folder.with_suffix(".json")
        if not kept.exists():
            self._train("dml", self.training, folder, {"epochs": 4}, model=self.args.backbone)
        figures = json.loads(kept.read_text())["figures"]
        return [*figure_table(figures, "markdown", "Change"), "", f"{figures[0]['queries']:,} queries."]

    def _change(self, row: Row, baseline: Row | None, data_set: str) -> str:
        if baseline is None:
            return ""
        # Search never serves a rescorer alone, and the other sets are not narrated.
        if data_set != "msrvtt" and (row.scoring == "trained alone" or MODELS[row.model].is_narrated):
            return ""
        return change_text(self.outcome(row, data_set).against(self.outcome(baseline, data_set))["R@1"])

    def _narration(self, table: Path) -> str:
        file = self.out / "narration.json"
        videos = [row["video"] for row in read_lines(table)]
        narrate(videos, file, self.args.captioner, **self._places("narration"))
        return str(file)

    def _places(self, name: str) -> dict:
        """A library that holds only the videos under test is searched faster."""
        return {"workspace": self.out / "workspaces" / name, "on_progress": self._report}

    def _train(self, method: str, data_set: Path, folder: Path, options: dict, **more: object) -> None:
        """Keeps what `train` returns beside the model. One that lacks it is trained again."""
        if (folder / "config.json").exists():
            shutil.rmtree(folder)
        shortened = options | {"epochs": min(options["epochs"], self.args.most_epochs)}
        training = kinodex.train(method, data_set, out=folder, **shortened, **more, **self._places("training"))
        folder.with_suffix(".json").write_text(json.dumps(asdict(training)))

    def _evaluated(self, model: str, data_set: str, **options: object) -> Outcome:
        folder = self.out / "runs" / data_set / "-".join(map(str, [Path(model).name, *options.values()]))
        # It is the last file that `eval` writes.
        if not (folder / "missing.txt").exists():
            options |= {"all_captions": True, "out": folder} | self._places(data_set)
            kinodex.evaluate(self.out / f"{data_set}.jsonl", model=model, **options)
        return read_outcomes(folder)[TASKS[data_set]]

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

    def _rows(self, folder: Path, most: int | None = None, **more: str) -> list[dict]:
        """With `most` captions each."""
        rows = self._thinned(read_lines(folder / "captions.jsonl"))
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
    parser.add_argument("--model", default=CLIP_B32)
    parser.add_argument("--backbone", default=RESNET, help="DML's")
    parser.add_argument("--captioner", default=DEFAULT_CAPTIONER)
    parser.add_argument("--captions", type=int, default=10, help="of each training video")
    parser.add_argument("--tuning-videos", type=int, default=2048, help="that TempMe learns from")
    parser.add_argument("--narrated-videos", type=int, default=500, help="that the narrated rescorer learns from")
    parser.add_argument("--most-epochs", type=int, default=100, help="for a trial")
    parser.add_argument("--most-videos", type=int, help="of each set, for a trial")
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
