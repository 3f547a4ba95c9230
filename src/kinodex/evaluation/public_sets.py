"""The public data sets' own files. Each reader takes one file of its set, and finds the others beside it."""

import json
import pickle
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from kinodex.errors import KinodexError
from kinodex.evaluation.datasets import Captioned, CopyBenchmark, Relevance, Split, VideoCaption
from kinodex.evaluation.tables import read_rows
from kinodex.search.query import MAX_QUERY_CHARACTERS
from kinodex.text import read_text

MSRVTT_TEST = "MSRVTT_JSFUSION_test.csv"
MSRVTT_DATA = "MSRVTT_data.json"
_MSRVTT_VALIDATION_FROM = 6513
_MSRVTT_TEST_FROM = 7010
_SECONDS = r"\d+(?:\.\d*)?"
_CHARADES_LINE = re.compile(rf"(?P<video>.*?\S)\s+(?P<start>{_SECONDS})\s+(?P<end>{_SECONDS})\s*##\s*(?P<text>\S.*)")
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
        captions.append(
            VideoCaption(video=row.text("video_id"), text=row.text("sentence"), split="test", official=True)
        )
    data = test.with_name(MSRVTT_DATA)
    if data.exists():
        held_out = {caption.video for caption in captions}
        others = [caption for caption in msrvtt_full(data).captions if caption.video not in held_out]
        captions += [replace(caption, split="train") for caption in others]
    return Captioned(layout="MSR-VTT 1k-A", source=test, captions=captions)


def msrvtt_full(data: Path) -> Captioned:
    captions = [
        VideoCaption(video=entry["video_id"], text=entry["caption"], split=_msrvtt_split(entry["video_id"]))
        for entry in read_json(data)["sentences"]
    ]
    return Captioned(layout="MSR-VTT full", source=data, captions=captions)


def _msrvtt_split(video: str) -> Split:
    number = int(video.removeprefix("video"))
    if number < _MSRVTT_VALIDATION_FROM:
        return "train"
    return "validation" if number < _MSRVTT_TEST_FROM else "test"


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
            spans = tuple(
                (_DIDEMO_CHUNK_SECONDS * first, _DIDEMO_CHUNK_SECONDS * (last + 1)) for first, last in entry["times"]
            )
            text = entry["description"].strip()
            captions.append(VideoCaption(video=entry["video"], text=text, split=split, spans=spans))
    return Captioned(
        layout="DiDeMo", source=file, captions=captions, paragraphs=True, paper_frames=64, paper_span=(0, 32)
    )


def activitynet(file: Path) -> Captioned:
    captions = [
        VideoCaption(video=video, text=text.strip(), split=split, spans=((start, end),))
        for split, part in _parts(file, {"train": "train.json", "test": "val_1.json"})
        for video, entry in read_json(part).items()
        for text, (start, end) in zip(entry["sentences"], entry["timestamps"], strict=True)
    ]
    return Captioned(layout="ActivityNet Captions", source=file, captions=captions, paragraphs=True, paper_frames=64)


def is_charades_sta(text: str) -> bool:
    """Whether its first line is `VIDEO START END##sentence`."""
    return bool(_CHARADES_LINE.match(text[:1000].partition("\n")[0]))


def charades_sta(file: Path) -> Captioned:
    """Spans are taken as they are written. One that is reversed can match no hit."""
    captions = []
    for split, part in _parts(file, {"train": "charades_sta_train.txt", "test": "charades_sta_test.txt"}):
        for number, line in _lines(part):
            found = _CHARADES_LINE.fullmatch(line) if len(line) <= MAX_QUERY_CHARACTERS else None
            if not found:
                raise KinodexError(f"Line {number} of {part} should read VIDEO START END##sentence, in seconds.")
            span = float(found["start"]), float(found["end"])
            captions.append(VideoCaption(video=found["video"], text=found["text"], split=split, spans=(span,)))
    return Captioned(layout="Charades-STA", source=file, captions=captions, within_videos=True)


def lsmdc(file: Path) -> Captioned:
    names: dict[Split, str] = {
        "train": "LSMDC16_annos_training.csv",
        "validation": "LSMDC16_annos_val.csv",
        "test": "LSMDC16_challenge_1000_publictect.csv",
    }
    captions = []
    for split, part in _parts(file, names):
        for number, line in _lines(part):
            cells = line.split("\t")
            if len(cells) != 6:
                raise KinodexError(f"Line {number} of {part} should hold a clip, four times and a sentence, with tabs.")
            captions.append(VideoCaption(video=cells[0], text=cells[5], split=split))
    return Captioned(layout="LSMDC", source=file, captions=captions)


def cc_web_video(file: Path) -> CopyBenchmark:
    data = read_pickle(file)
    name_of = {number: name for name, number in data["index"].items()}
    tasks: dict[str, dict[str, Relevance]] = defaultdict(dict)
    for at, query in enumerate(name_of.get(query, query) for query in data["queries"]):
        labels = {name_of[video]: label for video, label in data["ground_truth"][at].items() if video in name_of}
        right = {video for video, label in labels.items() if label in ("E", "S", "V", "M", "L")}
        excluded = {name_of[video] for video in data["excluded"][at] if video in name_of}
        for cleaning, ignored in (("", set()), ("_cleaned", excluded)):
            tasks[f"cc_web{cleaning}"][query] = Relevance(right=right, ignored=ignored, among=set(labels))
            tasks[f"cc_web{cleaning}_whole_gallery"][query] = Relevance(right, ignored)
    return CopyBenchmark(layout="CC_WEB_VIDEO", source=file, gallery=list(data["index"]), tasks=tasks)


def fivr(file: Path) -> CopyBenchmark:
    data = read_json(file)
    kinds = {"dsvr": ("ND", "DS"), "csvr": ("ND", "DS", "CS"), "isvr": ("ND", "DS", "CS", "IS")}
    tasks = {
        task: {
            query: Relevance(right={video for label in labels for video in found.get(label, [])}, ignored={query})
            for query, found in data.items()
        }
        for task, labels in kinds.items()
    }
    listed = file.with_name("youtube_ids.txt")
    if listed.exists():
        gallery = [line for _, line in _lines(listed)]
    else:
        gallery = [video for found in data.values() for videos in found.values() for video in videos]
    return CopyBenchmark(layout="FIVR-200K", source=file, gallery=gallery, tasks=tasks)


def vcdb(folder: Path) -> CopyBenchmark:
    """From its `annotation` folder, in which a line is two files and the times of the segment that they share."""
    right: dict[str, set[str]] = defaultdict(set)
    for file in sorted(folder.glob("*.txt")):
        for number, line in _lines(file):
            cells = line.split(",")
            if len(cells) != 6:
                raise KinodexError(f"Line {number} of {file} should hold two files and four times, with commas.")
            right[cells[0]].add(cells[1])
            right[cells[1]].add(cells[0])
    queries = {query: Relevance(right=copies, ignored={query}) for query, copies in right.items()}
    return CopyBenchmark(layout="VCDB", source=folder, gallery=list(right), tasks={"vcdb": queries})


def _listed(layout: str, file: Path, texts: dict[str, list[str]]) -> Captioned:
    """Split by the lists beside the file, if there are any."""
    lists = {split: file.with_name(f"{short}_list.txt") for split, short in _SHORT_NAMES.items()}
    split_of = {line: split for split, listed in lists.items() if listed.exists() for _, line in _lines(listed)}
    captions = []
    for video, its_texts in texts.items():
        split = split_of.get(video, split_of.get(video.removesuffix(".avi")))
        if split or not split_of:
            captions += [VideoCaption(video=video, text=text, split=split) for text in its_texts]
    return Captioned(layout=layout, source=file, captions=captions)


def _parts(file: Path, names: dict[Split, str]) -> list[tuple[Split, Path]]:
    """Each split's file, where it is there. A file of another name is the test split."""
    parts = {split: file.with_name(name) for split, name in names.items()}
    if file not in parts.values():
        parts["test"] = file
    return [(split, part) for split, part in parts.items() if part.exists()]


def _lines(file: Path) -> list[tuple[int, str]]:
    return [(number, line.strip()) for number, line in enumerate(read_text(file).split("\n"), 1) if line.strip()]
