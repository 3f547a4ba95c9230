"""The public data sets' own files. Each reader takes one file of its set, and finds the others beside it."""

import json
import pickle
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from kinodex.errors import KinodexError
from kinodex.evaluation.datasets import Caption, Captioned, Copies, Relevance, Split
from kinodex.evaluation.tables import read_rows
from kinodex.text import read_text

MSRVTT_TEST, MSRVTT_DATA = "MSRVTT_JSFUSION_test.csv", "MSRVTT_data.json"
_MSRVTT_VALIDATION_FROM, _MSRVTT_TEST_FROM = 6513, 7010
_DIDEMO_CHUNK_SECONDS = 5
_SHORT_NAMES: dict[Split, str] = {"train": "train", "validation": "val", "test": "test"}


def read_json(file: Path) -> Any:
    try:
        return json.loads(read_text(file))
    except json.JSONDecodeError as error:
        raise KinodexError(f"Line {error.lineno} of {file} is not JSON: {error.msg}.") from error


def read_pickle(file: Path) -> Any:
    class DataOnly(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if name == "set" and module in ("builtins", "__builtin__"):
                return set
            raise pickle.UnpicklingError(f"it would run {module}.{name}")

    try:
        with file.open("rb") as opened:
            return DataOnly(opened, encoding="utf-8").load()
    except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
        raise KinodexError(f"Cannot read {file}: {error}. Only plain data is read from a pickle.") from error


def msrvtt_1ka(test: Path) -> Captioned:
    captions = []
    for row in read_rows(test, [("video_id",), ("sentence",)]):
        if not (row.cells.get("video_id") and row.cells.get("sentence")):
            raise KinodexError(f"{row.place} lacks its video_id or its sentence.")
        captions.append(Caption(row.cells["video_id"], row.cells["sentence"], "test", official=True))
    if (data := test.with_name(MSRVTT_DATA)).exists():
        held_out = {caption.video for caption in captions}
        captions += [replace(c, split="train") for c in msrvtt_full(data).captions if c.video not in held_out]
    return Captioned("MSR-VTT 1k-A", test, captions)


def msrvtt_full(data: Path) -> Captioned:
    captions = []
    for entry in read_json(data)["sentences"]:
        number = int(entry["video_id"].removeprefix("video"))
        split = list(_SHORT_NAMES)[(number >= _MSRVTT_VALIDATION_FROM) + (number >= _MSRVTT_TEST_FROM)]
        captions.append(Caption(entry["video_id"], entry["caption"], split))
    return Captioned("MSR-VTT full", data, captions)


def msvd(file: Path) -> Captioned:
    if file.suffix == ".json":
        texts = {entry["id"]: entry["caption"] for entry in read_json(file)}
    else:
        texts = {video: list(map(" ".join, captions)) for video, captions in read_pickle(file).items()}
    return _listed("MSVD", file, texts)


def vatex(file: Path) -> Captioned:
    data = read_json(file)
    entries = data.items() if isinstance(data, dict) else ((entry["videoID"], entry) for entry in data)
    return _listed("VATEX", file, {video: entry["enCap"] for video, entry in entries})


def didemo(file: Path) -> Captioned:
    captions = []
    for split, part in _parts(file, {split: f"{short}_data.json" for split, short in _SHORT_NAMES.items()}):
        for entry in read_json(part):
            spans = tuple((_DIDEMO_CHUNK_SECONDS * a, _DIDEMO_CHUNK_SECONDS * (b + 1)) for a, b in entry["times"])
            captions.append(Caption(entry["video"], entry["description"].strip(), split, spans))
    return Captioned("DiDeMo", file, captions, paragraphs=True, paper_frames=64, paper_span=(0, 32))


def activitynet(file: Path) -> Captioned:
    captions = [
        Caption(video, text.strip(), split, ((start, end),))
        for split, part in _parts(file, {"train": "train.json", "test": "val_1.json"})
        for video, entry in read_json(part).items()
        for text, (start, end) in zip(entry["sentences"], entry["timestamps"], strict=True)
    ]
    return Captioned("ActivityNet Captions", file, captions, paragraphs=True, paper_frames=64)


def lsmdc(file: Path) -> Captioned:
    names: dict[Split, str] = {
        "train": "LSMDC16_annos_training.csv",
        "validation": "LSMDC16_annos_val.csv",
        "test": "LSMDC16_challenge_1000_publictect.csv",
    }
    captions = []
    for split, part in _parts(file, names):
        for number, line in _lines(part):
            if len(cells := line.split("\t")) != 6:
                raise KinodexError(f"Line {number} of {part} should hold a clip, four times and a sentence, with tabs.")
            captions.append(Caption(cells[0], cells[5], split))
    return Captioned("LSMDC", file, captions)


def cc_web_video(file: Path) -> Copies:
    data = read_pickle(file)
    name_of = {number: name for name, number in data["index"].items()}
    tasks: dict[str, dict[str, Relevance]] = defaultdict(dict)
    for at, query in enumerate(name_of.get(query, query) for query in data["queries"]):
        labels = {name_of[video]: label for video, label in data["ground_truth"][at].items() if video in name_of}
        right = {video for video, label in labels.items() if label in ("E", "S", "V", "M", "L")}
        excluded = {name_of[video] for video in data["excluded"][at] if video in name_of}
        for cleaning, ignored in (("", set()), ("_cleaned", excluded)):
            tasks[f"cc_web{cleaning}"][query] = Relevance(right, ignored, set(labels))
            tasks[f"cc_web{cleaning}_whole_gallery"][query] = Relevance(right, ignored)
    return Copies("CC_WEB_VIDEO", file, list(data["index"]), tasks)


def fivr(file: Path) -> Copies:
    data, listed = read_json(file), file.with_name("youtube_ids.txt")
    kinds = {"dsvr": ("ND", "DS"), "csvr": ("ND", "DS", "CS"), "isvr": ("ND", "DS", "CS", "IS")}
    tasks = {
        task: {
            query: Relevance({v for label in labels for v in found.get(label, [])}, {query})
            for query, found in data.items()
        }
        for task, labels in kinds.items()
    }
    labelled = [video for found in data.values() for videos in found.values() for video in videos]
    return Copies("FIVR-200K", file, [line for _, line in _lines(listed)] if listed.exists() else labelled, tasks)


def vcdb(folder: Path) -> Copies:
    """From its `annotation` folder, in which a line is two files and the times of the stretch that they share."""
    right: dict[str, set[str]] = defaultdict(set)
    for file in sorted(folder.glob("*.txt")):
        for number, line in _lines(file):
            if len(cells := line.split(",")) != 6:
                raise KinodexError(f"Line {number} of {file} should hold two files and four times, with commas.")
            right[cells[0]].add(cells[1])
            right[cells[1]].add(cells[0])
    return Copies(
        "VCDB", folder, list(right), {"vcdb": {query: Relevance(each, {query}) for query, each in right.items()}}
    )


def _listed(layout: str, file: Path, texts: dict[str, list[str]]) -> Captioned:
    """Split by the lists beside the file, if there are any."""
    lists = {split: file.with_name(f"{short}_list.txt") for split, short in _SHORT_NAMES.items()}
    split_of = {line: split for split, listed in lists.items() if listed.exists() for _, line in _lines(listed)}
    captions = [
        Caption(video, text, split)
        for video, captions in texts.items()
        if (split := split_of.get(video, split_of.get(video.removesuffix(".avi")))) or not split_of
        for text in captions
    ]
    return Captioned(layout, file, captions)


def _parts(file: Path, names: dict[Split, str]) -> list[tuple[Split, Path]]:
    """Each split's file, where it is there. A file of another name is the test split."""
    parts = {split: file.with_name(name) for split, name in names.items()}
    if file not in parts.values():
        parts["test"] = file
    return [(split, part) for split, part in parts.items() if part.exists()]


def _lines(file: Path) -> list[tuple[int, str]]:
    return [(number, line.strip()) for number, line in enumerate(read_text(file).split("\n"), 1) if line.strip()]
